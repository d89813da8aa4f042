// From the runs and the previous output to the changes of one round.
import { DeriveError } from '../../errors';
import { compareText } from '../../json';
import { Namespace } from '../../kube/core';
import { redact } from '../../kube/secrets/redact';
import { listed } from '../../listing';
import { groupBy } from '../../maps';
import { CONTROL_FILE, isManifest, MARKER_FILE, PATCHES_PREFIX } from '../../output/layout';
import { ALL_SOURCES } from '../../output/provenance';
import { controlText, readControl } from '../../output/records/control';
import { markerChange } from '../../output/records/marker';
import { isForOtherShard, spareBudgetPaths } from '../../output/shards';
import { blocked, keepsOutput } from '../blocks';
import { ChecksumKeys } from '../hooks/checksum-keys';
import type { SourceSet } from '../synth/source-set';
import type { Advice } from './advice';
import { PlanBuilder, type PlanInputs } from './builder';
import { endDeadlocks } from './deadlocks';
import { guard, type GuardOptions } from './guard/guard';
import { maskedDecision } from './messages';
import type { Change, HeldSet, Plan } from './plan';
import { prune } from './prune/prune';
import { refileStrays } from './prune/refile';
import { parkKeptValues } from './revert/park';
import { Refusals } from './revert/refusals';
import { withoutRefusedExits } from './revert/refused-exits';
import { rememberLastGood } from './revert/remember';
import { revertRefused } from './revert/revert';
import { recordTurns } from './revert/suspects';
import { planUnits } from './units/units';
import { recordShardClaims } from './validate/shard-claims';
import { keepWithinSize } from './validate/unit-size';
import { validate } from './validate/validate';

export async function plan(inputs: PlanInputs, advice: Advice, options: GuardOptions): Promise<Plan> {
  const { inventory } = inputs;
  const builder = new PlanBuilder(inputs);
  const refusals = new Refusals(builder);
  inventory.noteSchemas();
  const hasNeedlessRevert = refusals.hasNeedlessRevert();
  await refusals.failUnchanged();
  await validate(builder);
  keepWithinSize(builder);
  reportShares(builder);
  const newKeys = await keepChecksumKeys(builder);
  const { certain, removals } = await withoutRefusedExits(builder, refusals, await prune(builder));
  const refiled = refileStrays(builder);
  const { passed, held } = await guard(builder, removals, options);
  for (const set of held) noteHeld(builder, set);
  const turns = recordTurns(refusals.nextSuspects, held);
  const changes = await revertRefused(builder, refusals, [...certain, ...refiled, ...passed, ...turns]);
  changes.push(...parkKeptValues(builder, changes));
  changes.push(...(await rememberLastGood(builder, changes)), ...recordShardClaims(builder), ...newKeys);
  changes.push(...keepUnits(builder, changes));
  changes.push(...bookkeeping(builder, changes));

  for (const gap of inputs.live.input.incomplete ?? []) builder.warnings.add(gap);
  await endDeadlocks(builder);
  const idle = inputs.sourceSets.filter((sourceSet) => reportUnknownKinds(builder, sourceSet));
  inventory.commit(
    Array.from(builder.planned.values(), (each) => ({ ...each, decision: maskedDecision(each.decision) })),
  );
  advice.give(builder, removals);
  return {
    changes: changes.sort((a, b) => compareText(a.path, b.path)),
    decisions: inventory.decisions,
    planned: [...builder.planned.keys()],
    held,
    control: inputs.control,
    problems: [...builder.problems].sort().map((problem) => redact(problem)),
    warnings: [...builder.warnings].sort().map((warning) => redact(warning)),
    jams: [...builder.jams].sort(),
    hasNeedlessRevert,
    idle: idle.map(({ generator }) => generator.name),
  };
}

/**
 * A generator's key stays for as long as the generator is loaded. Returns those that git does not have yet. The file of
 * a former name goes once the present name has one, unless another shard may still run under that name.
 */
async function keepChecksumKeys({ inputs, claimed }: PlanBuilder): Promise<Change[]> {
  const changes: Change[] = [];
  for (const { generator } of inputs.sourceSets) {
    const inUse = inputs.checksumKeys.pathOf(generator);
    for (const path of ChecksumKeys.pathsOf(generator)) if (path === inUse || inputs.shardCount > 1) claimed.add(path);
    const key = await inputs.checksumKeys.unsaved(generator);
    if (key) changes.push({ path: key.path, text: key.text, action: 'recorded', object: key.path });
  }
  return changes;
}

function keepUnits(builder: PlanBuilder, changes: readonly Change[]): readonly Change[] {
  const { previous, merged, feedback, settings, live, inventory } = builder.inputs;
  // To wait for the Namespace would take a second pull request.
  const isComing = (name: string): boolean =>
    !merged && builder.isOutput(name) && live.object(Namespace.id, name) === 'absent';
  const units = planUnits({
    files: previous.files,
    folders: inventory.folders,
    changes,
    merged,
    feedback,
    settings,
    isComing,
  });
  for (const problem of units.problems) builder.problems.add(problem);
  for (const warning of units.warnings) builder.warnings.add(warning);
  return units.changes;
}

/** Tells a source that its change waits for approval. Otherwise it would seem to be done, or to wait for the applier. */
function noteHeld(builder: PlanBuilder, { id, changes }: HeldSet): void {
  const byTask = groupBy(changes, ({ provenance }) => {
    const presence = provenance && builder.presence(provenance);
    return presence?.is === 'present' ? presence.task : undefined;
  });
  for (const [task, own] of byTask) {
    const removed = own.filter(({ action }) => action === 'removed' || action === 'retiring');
    const isUpdate = own.some(({ action }) => action === 'changed' || action === 'added');
    if (!task || (!isUpdate && keepsOutput(builder.decisionOn(task).outcome))) continue;
    const what =
      removed.length > 0 ? `the removal of ${listed(removed.map(({ object }) => object).sort(), 3)}` : 'its update';
    builder.overrule(task, { outcome: blocked('Held', `${what} is held; run "cdk8s-derive approve ${id}"`) });
  }
}

/** Brings the marker files up to date, and clears the approvals, which last for one round. */
function bookkeeping({ inputs }: PlanBuilder, changes: readonly Change[]): Change[] {
  const { previous, control, live, settings, shardCount, observer } = inputs;
  const record = (path: string, text: string | undefined): Change => ({ path, text, action: 'recorded', object: path });
  const approved = control.approved.filter((id) => isForOtherShard(id, settings.shard));
  const records =
    control.approved.length > approved.length
      ? [record(CONTROL_FILE, controlText({ ...readControl(previous.files), approved }))]
      : [];
  if (!previous.files.has(MARKER_FILE) && changes.some(({ action }) => action === 'removed' || action === 'retiring')) {
    throw new DeriveError(
      `the output has no ${MARKER_FILE} to say where it came from, and this input would remove files from it; ` +
        'restore the marker from git, or run "cdk8s-derive rebind"',
    );
  }
  const marker = markerChange(previous.files, changes, live.input.origin, shardCount, observer.hazards);
  if (marker) {
    const spare = spareBudgetPaths(shardCount).filter((path) => typeof previous.files.get(path) === 'string');
    records.push(record(marker.path, marker.text), ...spare.map((path) => record(path, undefined)));
  }
  const patchesMarker = PATCHES_PREFIX + MARKER_FILE;
  if (!previous.files.has(patchesMarker) && changes.some(({ path }) => path.startsWith(PATCHES_PREFIX))) {
    records.push(record(patchesMarker, '# Partial manifests from cdk8s-derive. Apply this directory on its own.\n'));
  }
  return records;
}

/** Tells the sources whose shares an aggregate has done without, and names the shares that it has kept on a doubt. */
function reportShares(builder: PlanBuilder): void {
  const { sourceSets, live } = builder.inputs;
  for (const { sources, generator } of sourceSets) {
    const whole = sources.get(ALL_SOURCES);
    for (const [name, outcome] of whole?.task.run.faultyShares ?? []) {
      const task = sources.get(name)?.task;
      if (task) builder.overrule(task, { outcome });
    }
    for (const { source } of (live.input.lookalike && whole?.gathered?.shares) || []) {
      const doubt = sources.has(source) ? undefined : live.input.lookalike?.(source);
      if (doubt)
        builder.problems.add(`${generator.name}: ${doubt}; its share is kept until then, or until --allow-deletes`);
    }
  }
}

/** Reports the source kinds that cannot be read, and returns whether the generator is idle. */
function reportUnknownKinds(builder: PlanBuilder, { generator, unknownKinds }: SourceSet): boolean {
  const unknown = [...unknownKinds.values()];
  for (const { installed, reason } of unknown) {
    if (installed) builder.problems.add(`${generator.name}: ${reason}; its output is kept`);
  }
  const idle = generator.type === 'generator' && unknown.some(({ installed }) => !installed);
  const isItsOwn = (path: string): boolean =>
    builder.nameOf(builder.provenanceAt(path)?.generator ?? '') === generator.name;
  return (
    idle &&
    ![...builder.inputs.inventory.loose].some(
      (path) => isManifest(path) && !builder.claimed.has(path) && isItsOwn(path),
    )
  );
}
