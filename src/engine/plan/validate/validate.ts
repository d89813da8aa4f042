// Checks what each source emitted against the cluster and the directory. A source's files go in together or not at all.
import { failed, waiting, type Outcome } from '../../../api/outcomes';
import { INSTANCE_LABEL } from '../../../appliers/keys';
import { shortReason } from '../../../appliers/verdict';
import { messageOf } from '../../../errors';
import { Namespace } from '../../../kube/core';
import { displayName } from '../../../kube/objects';
import { describePause } from '../../../output/records/control';
import { NoKeyError } from '../../../output/encryption';
import { differOnlyInKeptKeys } from '../../../output/kept-keys';
import { inParallel } from '../../../parallel';
import type { Emitted } from '../../emitted';
import { nudged } from '../../observe/nudges';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';
import { describeTasks, Placement } from './conflicts';
import { maskedFor } from '../messages';
import { Obstacles, type Candidate } from './obstacles';
import { pendingCrdOf } from './own-crds';
import { PatchedKeys } from './patched-keys';
import type { Decision } from '../plan';
import { forSealing, sealingOutcome } from '../transitions/sealing';
import { Selectors } from './selectors';
import type { ValidationCache } from '../validation-cache';

/** A task whose objects have all passed the quick checks. */
interface Submission {
  readonly task: Task;
  readonly candidates: readonly Candidate[];
  readonly outcome: Outcome;
  readonly warnings: readonly string[];
}

/** The reasons that a new or newer CRD can end. */
const AWAITS_CRD = ['KindMissing', 'InvalidOutput'];

/** Decides on every task, and adds the files of those that pass to the plan. */
export async function validate(builder: PlanBuilder, tasks: readonly Task[], cache: ValidationCache): Promise<void> {
  const { decisions, open } = cache.sort(tasks);
  for (const decision of decisions) {
    if (builder.decisions.has(decision.task)) continue;
    builder.decisions.set(decision.task, decision);
    for (const { path, role } of decision.accepted) {
      builder.claimed.add(path);
      if (role !== 'shares') builder.countFile(decision.task.provenance.generator, path);
    }
  }
  const active = open.filter((task) => {
    const pause = builder.sourcePause(task.provenance);
    if (pause) builder.decisions.set(task, rejected(task, waiting('Paused', describePause(pause))));
    return !pause;
  });
  const validator = new Validator(
    builder,
    new Placement(builder, active),
    new Selectors(builder, active),
    new Obstacles(builder, new PatchedKeys(builder, active)),
    cache,
  );
  // Other objects may be bound for a Namespace that is itself output.
  const makesNamespace = ({ run }: Task): boolean => run.emitted.some(isOwnNamespace);
  await validator.decide(active.filter(makesNamespace));
  await validator.decide(active.filter((task) => !makesNamespace(task)));
}

/** Whether it is a Namespace for the sidecar's own cluster. */
function isOwnNamespace({ kindId, cluster }: Emitted): boolean {
  return kindId === Namespace.id && !cluster;
}

function rejected(task: Task, outcome: Outcome): Decision {
  return { task, outcome, warnings: task.run.warnings, accepted: [] };
}

class Validator {
  constructor(
    private readonly builder: PlanBuilder,
    private readonly placement: Placement,
    private readonly selectors: Selectors,
    private readonly obstacles: Obstacles,
    private readonly cache: ValidationCache,
  ) {}

  async decide(tasks: readonly Task[]): Promise<void> {
    const { decisions, inputs } = this.builder;
    const slow: Submission[] = [];
    const isSlow = ({ text, current }: Candidate): boolean =>
      text === undefined || (text !== current && inputs.live.input.dryRun !== undefined);
    // A task whose content has been refused has its decision already.
    for (const task of tasks.filter((each) => !decisions.has(each))) {
      const submission = this.check(task);
      if (!('candidates' in submission)) decisions.set(task, rejected(task, submission));
      else if (submission.candidates.some(isSlow)) slow.push(submission);
      else this.accept(submission);
    }
    await inParallel(slow, async (submission) => {
      const problem = await this.finish(submission);
      if (problem) decisions.set(submission.task, rejected(submission.task, problem));
      else this.accept(submission);
    });
  }

  private check(task: Task): Submission | Outcome {
    const { live, secretFiles, previous } = this.builder.inputs;
    let { outcome, warnings } = task.run;
    const candidates: Candidate[] = [];
    for (const evaluated of task.run.emitted) {
      const emitted = forSealing(evaluated, this.builder.inputs) ?? nudged(evaluated, live);
      const { namespace } = emitted.object.metadata;
      const home = live.homeOf(emitted.object);
      if (home === 'terminating' && emitted.role !== 'partial') {
        outcome = waiting('NamespaceTerminating', `the namespace ${namespace} is being deleted`);
        continue;
      }
      if (home === 'absent' && !this.isOutput(namespace, task)) {
        const message = `${displayName(emitted.object)} needs the namespace ${namespace}; create it`;
        outcome = waiting('NamespaceMissing', message);
        continue;
      }
      if (live.ownersGone(emitted.owners, namespace)) {
        outcome = waiting('OwnerGone', `the owner of ${displayName(emitted.object)} is gone or being deleted`);
        continue;
      }

      const text = emitted.text ?? secretFiles.remembered(emitted, previous.files.get(emitted.path) ?? undefined);
      const place = this.placement.place(task, emitted, text);
      if ('outcome' in place) return place;
      const candidate = { emitted, text: emitted.text ?? secretFiles.remembered(emitted, place.current), ...place };
      const problem = this.obstacles.of(task, candidate, home === 'unknown');
      if (problem) {
        const crd = AWAITS_CRD.includes(problem.reason) && pendingCrdOf(emitted, task, live);
        if (!crd) return problem;
        outcome = waiting(
          'KindMissing',
          `${displayName(emitted.object)} follows once ${crd.object.metadata.name}, its CRD, is applied`,
        );
        continue;
      }
      const shared = this.selectors.check(task, emitted, place.current);
      if (typeof shared === 'object') return shared;
      if (shared) warnings = [...warnings, shared];
      candidates.push(candidate);

      const rivals = this.placement.rivals(task, emitted);
      if (rivals) warnings = [...warnings, `${displayName(emitted.object)} is also wanted by ${describeTasks(rivals)}`];
    }
    return { task, candidates, outcome, warnings };
  }

  /** Whether a Namespace comes with this round, from this task or an earlier one. */
  private isOutput(namespace: string | undefined, { run }: Task): boolean {
    const emitsIt = run.emitted.some((each) => isOwnNamespace(each) && each.ref === namespace);
    return emitsIt || this.builder.namespaces.has(String(namespace));
  }

  /** The steps that take time: encryption, and the API server's opinion. */
  private async finish({ task, candidates }: Submission): Promise<Outcome | undefined> {
    const { secretFiles, merged, live } = this.builder.inputs;
    try {
      for (const candidate of candidates) {
        const { emitted, path, file, current } = candidate;
        candidate.text ??= await secretFiles.text(emitted, file, merged?.get(path));
        // It is not the Secret that the applier sends, if that is sealed.
        if (candidate.text === current || emitted.role !== 'object' || emitted.sealing) continue;
        // The API server cannot judge an object for another cluster, or one whose Namespace is still on its way.
        if (emitted.cluster || live.homeOf(emitted.object) === 'absent') continue;
        const problem = await live.dryRun(emitted);
        if (!problem) continue;
        const reason = shortReason(maskedFor(task, problem));
        return failed('Refused', `the API server refuses ${displayName(emitted.object)}: ${reason}`);
      }
      return undefined;
    } catch (error) {
      return failed(error instanceof NoKeyError ? 'NoKey' : 'ReadFailed', messageOf(error));
    }
  }

  private accept({ task, candidates, outcome, warnings }: Submission): void {
    const { builder } = this;
    const accepted: Emitted[] = [];
    for (const { emitted, path, text, current } of candidates) {
      const { object, role } = emitted;
      const pause =
        builder.inputs.control.paused.length > 0 && role !== 'shares' && builder.objectPause(displayName(object));
      if (pause) {
        outcome = waiting('Paused', describePause(pause));
        continue;
      }
      if (outcome.outcome !== 'failed') outcome = sealingOutcome(emitted, text, builder.inputs.live) ?? outcome;
      accepted.push(emitted);
      builder.claimed.add(path);
      if (isOwnNamespace(emitted)) builder.namespaces.add(object.metadata.name);
      if (current !== undefined && role !== 'shares') builder.countFile(task.provenance.generator, path);
      if (text === current) continue;
      if (role === 'shares' || (text && current && differOnlyInKeptKeys(text, current))) {
        builder.changes.push({ path, text, action: 'recorded', object: path });
      } else {
        const action = current === undefined ? 'added' : 'changed';
        builder.changes.push({ path, text, action, object: displayName(object), provenance: task.provenance });
      }
    }
    // A copy has no spare capacity, and every source keeps one.
    const decision = { task, outcome, warnings, accepted: accepted.slice() };
    builder.decisions.set(task, decision);
    const asEvaluated = outcome === task.run.outcome && warnings === task.run.warnings;
    if (asEvaluated && candidates.every((candidate) => this.isAtRest(candidate))) this.cache.add(decision);
  }

  /** Whether the decision may be cached: the file is in git at its usual path, and no new Namespace or patched key is involved. */
  private isAtRest({ emitted, path, text, current }: Candidate): boolean {
    if (emitted.object.metadata.labels?.[INSTANCE_LABEL] !== undefined && !this.obstacles.hasSample) return false;
    if (text !== current || path !== emitted.path || isOwnNamespace(emitted) || emitted.metadataPatch) return false;
    return this.builder.inputs.live.homeOf(emitted.object) === 'active';
  }
}
