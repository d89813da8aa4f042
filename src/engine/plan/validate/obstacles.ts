// Finds what in the cluster keeps one object from being written: a kind that is missing, a clash, or its schema.
import { namesOf } from '../../../api/define';
import { failed } from '../../../api/outcomes';
import { INSTANCE_LABEL, isTracked } from '../../../appliers/keys';
import { Namespace } from '../../../kube/core';
import { displayName, inCluster, storedKindOf, type KubeObject } from '../../../kube/objects';
import { staysLive } from '../../../output/leaving';
import { provenanceOf } from '../../../output/provenance';
import { blocked, type Standing } from '../../blocks';
import type { Emitted } from '../../emitted';
import type { HookError } from '../../hooks/hook-error';
import { trackingOf, type Tracking } from '../../observe/tracking';
import { patchHint } from '../../synth/emit';
import { schemaFailure, versionFailure } from '../../synth/schema-check';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';
import { keyObstacle, sealingObstacle, withRealOwners } from '../transitions/sealing';
import type { Place } from './conflicts';
import { PatchedKeys } from './patched-keys';

/** An object that has passed the local checks. */
export interface Candidate extends Place {
  readonly emitted: Emitted;
  text: string | undefined;
}

export class Obstacles {
  /** Set once it has been looked for. */
  private tracking?: Tracking;

  private readonly patchedKeys: PatchedKeys;

  constructor(private readonly builder: PlanBuilder) {
    this.patchedKeys = new PatchedKeys(builder);
  }

  /** Until some object shows how the applier tracks, the first that arrives may change what is said of this one. */
  mayChangeUnseen({ object }: Emitted): boolean {
    return this.tracking === 'unknown' && object.metadata.labels?.[INSTANCE_LABEL] !== undefined;
  }

  /** Why the cluster's present state keeps an object from being written, if it does. */
  of(task: Task, candidate: Candidate, namespaceUnknown: boolean): Standing | undefined {
    const { live, settings, observer } = this.builder.inputs;
    const { emitted, text, current } = candidate;
    if (emitted.role === 'record' || emitted.role === 'partial') return undefined;
    const unkeyed = keyObstacle(emitted, settings);
    if (unkeyed) return unkeyed;
    const access = observer.accessTo(emitted, current === undefined);
    if (access !== 'read')
      return (
        versionFailure(emitted, settings.kubernetesVersion) ??
        this.overwrittenLabel(emitted) ??
        (access === 'blind' ? uncheckedFailure(emitted) : undefined)
      );

    const [existing, input] = [live.of(emitted.object), live.inputOf(emitted.object)];
    if (existing === 'unknown' && live.lacksKind(storedKindOf(emitted.object)))
      return blocked('KindMissing', live.whyUnknownOf(emitted.object));
    // A Secret counts as changed, since a new process could not tell yet, and must come to the same plan.
    if ((existing === 'unknown' || namespaceUnknown) && (emitted.text === undefined || text !== current)) {
      return blocked(
        'ReadFailed',
        existing === 'unknown'
          ? live.whyUnknownOf(emitted.object)
          : live.whyUnknown(inCluster(emitted.cluster, Namespace.id)),
      );
    }
    const clash =
      typeof existing === 'string' ? undefined : this.clash(task, candidate, withRealOwners(existing, emitted, live));
    if (emitted.metadataPatch) return clash ?? this.patchedKeys.problem(task, emitted.metadataPatch);
    // The server judges a name only when the object is created, so a version that is not known yet fails no live one.
    const tooOld =
      typeof existing === 'string'
        ? versionFailure(emitted, settings.kubernetesVersion ?? input.kubernetesVersion)
        : undefined;
    return (
      clash ??
      tooOld ??
      this.overwrittenLabel(emitted) ??
      sealingObstacle(emitted, current === undefined, observer) ??
      schemaFailure(emitted, input)
    );
  }

  /** Whatever selects by the instance label would match nothing, be it a ServiceMonitor or a NetworkPolicy. */
  private overwrittenLabel({ object }: Emitted): Standing | undefined {
    if (object.metadata.labels?.[INSTANCE_LABEL] === undefined) return undefined;
    if ((this.tracking ??= trackingOf(this.builder.inputs.observer)) !== 'label') return undefined;
    return failed(
      'InvalidOutput',
      `${displayName(object)} has the label ${INSTANCE_LABEL}, which Argo CD overwrites to track its objects; ` +
        'remove the label, or set application.resourceTrackingMethod to "annotation" in argocd-cm and sync the whole Application once: ' +
        `kubectl patch application NAME -n argocd --type merge -p '{"operation":{"sync":{}}}'`,
    );
  }

  private clash(task: Task, { emitted, path, current }: Candidate, existing: KubeObject): Standing | undefined {
    const { generator } = task.source;
    const from = provenanceOf(existing);
    const isOurs = from?.source === task.provenance.source && namesOf(generator).includes(from.generator);
    // When an object passes from one of our sources to another, the live one names the old source until it is applied.
    if (isOurs || (from && current !== undefined)) return undefined;
    const isFree = !from || staysLive(existing);
    const { hooks, retries, now, observer } = this.builder.inputs;
    // Its source has moved to another generator, and the removal that was proposed is not merged.
    if (!isFree && from.source === task.provenance.source && observer.inGit.has(path)) return undefined;
    const sameOwner = existing.metadata.ownerReferences?.some(({ uid }) => emitted.owners.some((o) => o.uid === uid));
    try {
      if (isFree && (hooks.adopt(task, existing, emitted.object) ?? sameOwner)) return undefined;
    } catch (thrown) {
      const error = thrown as HookError;
      retries.note(task, error, now);
      return blocked(error.reason, `"adopt" threw: ${error.message} (${error.thrownAt ?? generator.name})`);
    }
    // Taking the file out of git would make an applier that already tracks the object prune it.
    if (current !== undefined && !isTracked(existing)) this.builder.withdrawn.add(path);
    const whose = from ? `was derived from ${from.source} by generator ${from.generator}` : 'is not ours';
    const takeOver =
      from?.source === task.provenance.source && !isFree
        ? `add "${from.generator}" to the formerNames of generator ${generator.name}`
        : `let "adopt" of generator ${generator.name} accept it`;
    const remedy = `${partsHint(task, emitted)}rename or delete one of them, or ${takeOver}`;
    return failed(
      'Clash',
      `${displayName(emitted.object)} exists already and ${whose}; ${remedy}${patchHint(emitted.object)}`,
    );
  }
}

/** The applier takes over whatever has the name, and later deletes it. */
function uncheckedFailure({ object, cluster }: Emitted): Standing {
  return failed(
    'Unchecked',
    `${displayName(object)} could overwrite an object of that name, since the cluster is not read; ` +
      `set kubeconfig in targetClusters.${cluster} of the config, or accept that with "unchecked: true"`,
  );
}

/** In a fan-out, whoever takes the name in one namespace stops the copies for all. `adopt` would overwrite theirs. */
function partsHint({ source: { generator }, run }: Task, { kindId, object }: Emitted): string {
  const fansOut = run.emitted.some(
    (each) => each.kindId === kindId && each.object.metadata.namespace !== object.metadata.namespace,
  );
  if (!fansOut || generator.type !== 'generator' || generator.parts) return '';
  const count = run.emitted.filter(({ role }) => role === 'object').length;
  const remedy = `give generator ${generator.name} "parts", so that each namespace succeeds or fails by itself`;
  return `this stops all ${count} objects of this source; ${remedy}. For this object, `;
}
