// Checks what each source emitted against the cluster and the directory. A source's files go in together or not at all.
import { hookFinalizersOf } from '../../../api/define';
import { waiting } from '../../../api/outcomes';
import { shortReason } from '../../../appliers/verdict';
import { messageOf } from '../../../errors';
import { Namespace } from '../../../kube/core';
import { displayName, idOf, isSecret, isTerminating } from '../../../kube/objects';
import { NoKeyError } from '../../../output/encryption';
import { differOnlyInKeptKeys } from '../../../output/kept-keys';
import { describePause } from '../../../output/records/control';
import { inParallel } from '../../../parallel';
import { blocked, isBlocked, type Standing } from '../../blocks';
import type { Read } from '../../dependencies';
import type { Emitted } from '../../emitted';
import { claimSlot } from '../../inventory/claims';
import { nudged } from '../../observe/nudges';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';
import { maskedFor } from '../messages';
import { beforeAutoscaling } from '../transitions/autoscaling';
import { forSealing, sealingOutcome } from '../transitions/sealing';
import { forUnforcing } from '../transitions/unforcing';
import { describeTasks, Placement } from './conflicts';
import { Obstacles, type Candidate } from './obstacles';
import { pendingCrdOf } from './own-crds';
import { checkSelector } from './selectors';

/** A task whose objects have all passed the quick checks. */
interface Submission {
  readonly task: Task;
  readonly candidates: readonly Candidate[];
  readonly outcome: Standing;
  readonly warnings: readonly string[];
  readonly reads: Read[];
}

/** Decides on every open task, and adds the files of those that pass to the plan. */
export async function validate(builder: PlanBuilder): Promise<void> {
  const open = [...builder.inputs.inventory.open];
  for (const task of open) {
    const pause = builder.sourcePause(task.provenance);
    if (pause && !builder.planned.has(task))
      reject(builder, task, { ...blocked('Paused', describePause(pause)), isPinned: pause.pinnedTo !== undefined });
  }
  const validator = new Validator(builder, new Placement(builder), new Obstacles(builder));
  // Other objects may be bound for a Namespace that is itself output.
  const makesNamespace = ({ run }: Task): boolean => run.emitted.some(({ kindId }) => kindId === Namespace.id);
  await validator.decide(open.filter(makesNamespace));
  await validator.decide(open.filter((task) => !makesNamespace(task)));
  warnOfSharedClaims(builder, open);
}

export function reject({ planned }: PlanBuilder, task: Task, outcome: Standing, reads: readonly Read[] = []): void {
  planned.set(task, { decision: { task, outcome, warnings: task.run.warnings, accepted: [] }, reads, isAtRest: false });
}

function warnOfSharedClaims(builder: PlanBuilder, tasks: readonly Task[]): void {
  const described = new Map<string, string>();
  for (const task of tasks) {
    for (const claim of task.run.claims.length > 0 ? task.run.claims.toSorted() : []) {
      const all = builder.inputs.inventory.claims.wantersOf(claimSlot(claim));
      if (all.length < 2) continue;
      const warning = described.get(claim) ?? `${claim} is used by ${describeTasks(all)}`;
      described.set(claim, warning);
      builder.overrule(task, { warnings: [...builder.decisionOn(task).warnings, warning] });
    }
  }
}

function stuckHint({ source: { generator, object } }: Task, emitted: Emitted): string {
  if (!object || !isTerminating(object)) return '';
  const remedy = `to go without it, take the finalizer ${hookFinalizersOf(generator)[0]} off the source`;
  return `, so ${displayName(emitted.object)} of "finalize" cannot be created; ${remedy}`;
}

class Validator {
  constructor(
    private readonly builder: PlanBuilder,
    private readonly placement: Placement,
    private readonly obstacles: Obstacles,
  ) {}

  async decide(tasks: readonly Task[]): Promise<void> {
    const { builder } = this;
    const { live } = builder.inputs;
    const slow: Submission[] = [];
    const isSlow = ({ text, current }: Candidate): boolean =>
      text === undefined || (text !== current && live.input.dryRun !== undefined);
    // A task that is paused, or whose content has been refused, has its decision already.
    for (const task of tasks.filter((each) => !builder.planned.has(each))) {
      const reads: Read[] = [];
      const submission = live.recordingInto(reads, () => this.check(task, reads));
      if (!('candidates' in submission)) reject(builder, task, submission, reads);
      else if (submission.candidates.some(isSlow)) slow.push(submission);
      else live.recordingInto(reads, () => this.accept(submission));
    }
    await inParallel(slow, async (submission) => {
      const problem = await this.finish(submission);
      if (problem) reject(builder, submission.task, problem, submission.reads);
      else live.recordingInto(submission.reads, () => this.accept(submission));
    });
  }

  private check(task: Task, reads: Read[]): Submission | Standing {
    const { live, secretFiles, previous, observer } = this.builder.inputs;
    let { outcome, warnings } = task.run;
    const candidates: Candidate[] = [];
    for (const evaluated of task.run.emitted) {
      const wanted = forSealing(evaluated, this.builder.inputs) ?? nudged(evaluated, live);
      const emitted = forUnforcing(wanted, observer) ?? wanted;
      if (emitted !== wanted)
        outcome = blocked('Switching', `${displayName(emitted.object)} is updated once it has lost Force=true`);
      const { namespace } = emitted.object.metadata;
      const home = live.homeOf(emitted.object);
      if (home === 'terminating' && emitted.role !== 'partial') {
        outcome = blocked(
          'NamespaceTerminating',
          `the namespace ${namespace ?? emitted.object.metadata.name} is being deleted${stuckHint(task, emitted)}`,
        );
        continue;
      }
      if (home === 'absent' && !this.isHomeComing(emitted, task)) {
        const message = `${displayName(emitted.object)} needs the namespace ${namespace}; create it`;
        outcome = waiting('NamespaceMissing', message);
        continue;
      }
      if (live.ownersGone(emitted.owners, namespace)) {
        outcome = blocked('OwnerGone', `the owner of ${displayName(emitted.object)} is gone or being deleted`);
        continue;
      }

      const text = emitted.text ?? secretFiles.remembered(emitted, previous.files.get(emitted.path) ?? undefined);
      const place = this.placement.place(task, emitted, text);
      if ('outcome' in place) return place;
      const candidate = { emitted, text: emitted.text ?? secretFiles.remembered(emitted, place.current), ...place };
      const problem = this.obstacles.of(task, candidate, home === 'unknown');
      if (problem) {
        const crd = isBlocked(problem, 'unfit') && pendingCrdOf(emitted, task, live);
        if (!crd) return problem;
        outcome = blocked(
          'KindMissing',
          `${displayName(emitted.object)} follows once ${crd.object.metadata.name}, its CRD, is applied`,
        );
        continue;
      }
      if (place.current === undefined && this.awaitsFinalizer(task, emitted)) {
        outcome = blocked('NoFinalizer', `${displayName(emitted.object)} follows once the source has its finalizer`);
        continue;
      }
      for (const remark of [
        checkSelector(this.builder, task, emitted, place.current),
        beforeAutoscaling(emitted, task.run.emitted, observer),
      ]) {
        if (typeof remark === 'object') return remark;
        if (remark) warnings = [...warnings, remark];
      }
      candidates.push(candidate);

      const wanters = this.builder.inputs.inventory.claims.wantersOf(emitted.key);
      const rivals = wanters.length > 1 && wanters.filter((other) => other !== task);
      if (rivals) warnings = [...warnings, `${displayName(emitted.object)} is also wanted by ${describeTasks(rivals)}`];
    }
    return { task, candidates, outcome, warnings, reads };
  }

  /** Any Secret may be made from a kept value, which is not kept until it is written. The rest may follow from it too. */
  private awaitsFinalizer({ source: { generator, object }, run }: Task, { role }: Emitted): boolean {
    if (generator.type !== 'generator' || !generator.finalize || !object || role !== 'object') return false;
    return (
      this.builder.inputs.observer.awaitsFinalizer(object, hookFinalizersOf(generator)) &&
      run.emitted.some((each) => each.holdsData === true || isSecret(each.object))
    );
  }

  /** Whether an object's Namespace comes with this round, from this task or an earlier one. */
  private isHomeComing({ cluster, object: { metadata } }: Emitted, { run }: Task): boolean {
    const isIt = (each: Emitted): boolean =>
      each.kindId === Namespace.id && each.cluster === cluster && each.ref === metadata.namespace;
    return run.emitted.some(isIt) || this.builder.isOutput(metadata.namespace, cluster);
  }

  /** The steps that take time: encryption, and the API server's opinion. */
  private async finish({ task, candidates }: Submission): Promise<Standing | undefined> {
    const { secretFiles, observer, live } = this.builder.inputs;
    try {
      for (const candidate of candidates) {
        const { emitted, path, file, current } = candidate;
        const outgoing =
          emitted.role === 'object' ? observer.outgoingFilesOf(idOf(emitted.object))[0] : observer.fileInGit(path);
        candidate.text ??= await secretFiles.text(emitted, file, outgoing);
        // It is not the Secret that the applier sends, if that is sealed.
        if (candidate.text === current || emitted.role !== 'object' || emitted.sealing) continue;
        const problem = await live.dryRun(emitted);
        if (!problem) continue;
        const reason = shortReason(maskedFor(task, problem));
        return blocked('Refused', `the API server refuses ${displayName(emitted.object)}: ${reason}`);
      }
      return undefined;
    } catch (error) {
      return blocked(error instanceof NoKeyError ? 'NoKey' : 'ReadFailed', messageOf(error));
    }
  }

  private accept({ task, candidates, outcome, warnings, reads }: Submission): void {
    const { builder } = this;
    const accepted: Emitted[] = [];
    for (const { emitted, path, text, current } of candidates) {
      const { object, role } = emitted;
      const pause = role !== 'record' && builder.objectPause(object);
      if (pause) {
        outcome = blocked('Paused', describePause(pause));
        continue;
      }
      if (outcome.outcome !== 'failed') outcome = sealingOutcome(emitted, text, builder.inputs) ?? outcome;
      accepted.push(emitted);
      builder.claimed.add(path);
      if (emitted.kindId === Namespace.id) builder.namespaces.add(emitted.key);
      if (text === current) continue;
      if (role === 'record' || (text && current && differOnlyInKeptKeys(text, current))) {
        builder.changes.push({ path, text, action: 'recorded', object: path });
      } else {
        const action = current === undefined ? 'added' : 'changed';
        builder.changes.push({ path, text, action, object: displayName(object), provenance: task.provenance });
      }
    }
    // A copy has no spare capacity, and every source keeps one.
    const decision = { task, outcome, warnings, accepted: accepted.slice() };
    const asEvaluated = outcome === task.run.outcome && warnings === task.run.warnings;
    builder.planned.set(task, {
      decision,
      reads,
      isAtRest: asEvaluated && candidates.every((each) => this.isAtRest(each)),
    });
  }

  /** Whether the file is in git at its usual path, and nothing that no read stands for can change that. */
  private isAtRest({ emitted, path, text, current }: Candidate): boolean {
    if (text !== current || path !== emitted.path || this.obstacles.mayChangeUnseen(emitted)) return false;
    return this.builder.inputs.live.homeOf(emitted.object) === 'active';
  }
}
