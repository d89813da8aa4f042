// From the runs and the previous output to the changes of one round.
import { waiting } from '../../api/outcomes';
import { DeriveError } from '../../errors';
import { compareText } from '../../json';
import { Namespace } from '../../kube/core';
import { displayName } from '../../kube/objects';
import { controlText } from '../../output/records/control';
import { CONTROL_FILE, MARKER_FILE, PATCHES_PREFIX } from '../../output/layout';
import { markerChange } from '../../output/records/marker';
import { ALL_SOURCES } from '../../output/provenance';
import { isForOtherShard, spareBudgetPaths } from '../../output/shards';
import { ChecksumKeys } from '../hooks/checksum-keys';
import type { SourceSet } from '../synth/source-set';
import type { Task } from '../task';
import { adviseOnApplier } from './advice';
import { PlanBuilder, type PlanInputs } from './builder';
import { describeTasks } from './validate/conflicts';
import { guard, type GuardOptions } from './guard/guard';
import type { Change, HeldSet, Plan } from './plan';
import { prune } from './prune/prune';
import { Refusals } from './revert/refusals';
import { revertRefused } from './revert/revert';
import { reportStrandedFinalizers } from './stranded';
import { planUnits } from './units/units';
import { validate } from './validate/validate';
import type { ValidationCache } from './validation-cache';

export async function plan(
  inputs: PlanInputs,
  cache: ValidationCache,
  options: GuardOptions & { readonly ownerReferences: boolean },
): Promise<Plan> {
  const builder = new PlanBuilder(inputs);
  const tasks: Task[] = [];
  for (const { sources } of inputs.sourceSets) {
    for (const source of sources.values()) {
      tasks.push(source.task);
      if (source.parts.size > 0) for (const part of source.parts.values()) tasks.push(part);
    }
  }
  const refusals = new Refusals(builder);
  await refusals.failUnchanged();
  await validate(builder, tasks, cache);
  warnOfSharedClaims(builder, tasks);
  const newKeys = keepChecksumKeys(builder);
  const { certain, removals } = await refusals.withoutRefusedExits(await prune(builder));
  const { passed, held } = await guard(builder, removals, options);
  for (const set of held) noteHeldUpdates(builder, set);
  const changes = await revertRefused(builder, refusals, [...certain, ...passed]);
  changes.push(...newKeys);
  changes.push(...keepUnits(builder, changes));
  changes.push(...bookkeeping(builder, changes));

  adviseOnApplier(builder);
  for (const gap of inputs.live.input.incomplete ?? []) builder.warnings.add(gap);
  reportLookalikeShares(builder);
  reportStrandedFinalizers(builder, removals);
  const idle = inputs.sourceSets.filter((sourceSet) => reportUnknownKinds(builder, sourceSet));
  return {
    changes: changes.sort((a, b) => compareText(a.path, b.path)),
    decisions: builder.decisions,
    held,
    control: inputs.control,
    problems: [...builder.problems].sort(),
    warnings: [...builder.warnings, ...(options.ownerReferences ? missingUids(builder) : [])].sort(),
    idle: idle.map(({ generator }) => generator.name),
  };
}

function warnOfSharedClaims({ decisions }: PlanBuilder, tasks: readonly Task[]): void {
  const claimants = new Map<string, Task[]>();
  for (const task of tasks) {
    for (const claim of task.run.claims) {
      const others = claimants.get(claim);
      if (others) others.push(task);
      else claimants.set(claim, [task]);
    }
  }
  const warnings = new Map<Task, string[]>();
  for (const [claim, all] of [...claimants]
    .filter(([, { length }]) => length > 1)
    .sort(([a], [b]) => compareText(a, b))) {
    const warning = `${claim} is used by ${describeTasks(all)}`;
    for (const task of all) if (!warnings.get(task)?.push(warning)) warnings.set(task, [warning]);
  }
  for (const [task, shared] of warnings) {
    const decision = decisions.get(task);
    if (decision) decisions.set(task, { ...decision, warnings: [...decision.warnings, ...shared] });
  }
}

/** A generator's key stays for as long as the generator is loaded. Returns those that git does not have yet. */
function keepChecksumKeys({ inputs, claimed }: PlanBuilder): Change[] {
  return inputs.sourceSets.flatMap(({ generator }) => {
    for (const path of ChecksumKeys.pathsOf(generator)) claimed.add(path);
    const key = inputs.checksumKeys.unsaved(generator);
    return key ? { path: key.path, text: key.text, action: 'recorded', object: key.path } : [];
  });
}

function keepUnits(builder: PlanBuilder, changes: readonly Change[]): readonly Change[] {
  const { previous, merged, feedback, settings, live } = builder.inputs;
  // To wait for the Namespace would take a second pull request.
  const isComing = (name: string): boolean =>
    !merged && builder.namespaces.has(name) && live.object(Namespace.id, name) === 'absent';
  const units = planUnits({ files: previous.files, changes, merged, feedback, settings, isComing });
  for (const problem of units.problems) builder.problems.add(problem);
  for (const warning of units.warnings) builder.warnings.add(warning);
  return units.changes;
}

/** Tells a source that its update waits for approval. Otherwise it would seem to be waiting for the applier. */
function noteHeldUpdates(builder: PlanBuilder, { id, changes }: HeldSet): void {
  for (const { action, provenance } of changes) {
    const isUpdate = action === 'changed' || action === 'added';
    const presence = isUpdate && provenance && builder.presence(provenance, (t) => t.run.outcome);
    const decision = presence && presence.is === 'present' ? builder.decisions.get(presence.task) : undefined;
    const outcome = waiting('Held', `its update is held; run "cdk8s-derive approve ${id}"`);
    if (decision) builder.decisions.set(decision.task, { ...decision, outcome });
  }
}

/** Brings the marker files up to date, and clears the approvals, which last for one round. */
function bookkeeping({ inputs }: PlanBuilder, changes: readonly Change[]): Change[] {
  const { previous, control, live, settings, shardCount } = inputs;
  const record = (path: string, text: string | undefined): Change => ({ path, text, action: 'recorded', object: path });
  const approved = control.approved.filter((id) => isForOtherShard(id, settings.shard));
  const records =
    control.approved.length > approved.length ? [record(CONTROL_FILE, controlText({ ...control, approved }))] : [];
  if (!previous.files.has(MARKER_FILE) && changes.some(({ action }) => action === 'removed' || action === 'retiring')) {
    throw new DeriveError(
      `the output has no ${MARKER_FILE} to say where it came from, and this input would remove files from it; ` +
        'restore the marker from git, or run "cdk8s-derive rebind"',
    );
  }
  const marker = markerChange(previous.files, changes, live.input.origin, shardCount);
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

function reportLookalikeShares({ inputs: { sourceSets, live }, problems }: PlanBuilder): void {
  for (const { sources, generator } of live.input.lookalike ? sourceSets : []) {
    for (const { source } of sources.get(ALL_SOURCES)?.shares ?? []) {
      const doubt = sources.has(source) ? undefined : live.input.lookalike?.(source);
      if (doubt) problems.add(`${generator.name}: ${doubt}; its share is kept until then, or until --allow-deletes`);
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
  return idle && !builder.filesOf.has(generator.name);
}

/** One warning for all sources that come from files and so cannot own anything. */
function missingUids({ decisions, inputs }: PlanBuilder): string[] {
  if (inputs.live.isCluster) return [];
  const names = new Set<string>();
  for (const { task, accepted } of decisions.values()) {
    const { object, generator } = task.source;
    if (!object || object.metadata.uid || generator.type !== 'generator') continue;
    if (accepted.some(({ role, owners }) => role === 'object' && owners.length === 0)) names.add(displayName(object));
  }
  if (names.size === 0) return [];
  const first = [...names].reduce((a, b) => (a < b ? a : b));
  const which = names.size === 1 ? `${first} has` : `${first} and ${names.size - 1} more have`;
  return [`${which} no metadata.uid, so the output has no owner references; add uids, or read from the cluster`];
}
