// Finds what in the cluster keeps one object from being written: a kind that is missing, a clash, or its schema.
import { namesOf } from '../../../api/define';
import { failed } from '../../../api/outcomes';
import { traceOf } from '../../../appliers/evidence';
import { INSTANCE_LABEL, isTracked, isTrackedByLabel } from '../../../appliers/keys';
import { isPassedOver } from '../../../appliers/steering';
import { Namespace } from '../../../kube/core';
import { displayName, idOf, inCluster, storedKindOf, type KubeObject } from '../../../kube/objects';
import { appliedObject } from '../../../output/generated-files';
import { isManifest, sideFolderOf } from '../../../output/layout';
import { staysLive } from '../../../output/leaving';
import { provenanceOf } from '../../../output/provenance';
import type { Emitted } from '../../emitted';
import type { HookError } from '../../hooks/hook-error';
import { patchHint } from '../../synth/emit';
import type { Task } from '../../task';
import type { PlanBuilder } from '../builder';
import type { Place } from './conflicts';
import { PatchedKeys } from './patched-keys';
import { schemaFailure, versionFailure } from '../../synth/schema-check';
import { keyObstacle, sealingObstacle, withRealOwners } from '../transitions/sealing';
import { blocked, type Standing } from '../../blocks';

/** An object that has passed the local checks. */
export interface Candidate extends Place {
  readonly emitted: Emitted;
  text: string | undefined;
}

export class Obstacles {
  /** A live object that shows how the applier tracks ours, once one has been looked for. */
  private sample?: readonly [live: KubeObject, file: KubeObject] | 'none';

  private readonly patchedKeys: PatchedKeys;

  constructor(private readonly builder: PlanBuilder) {
    this.patchedKeys = new PatchedKeys(builder);
  }

  /** Until some object shows how the applier tracks, the first that arrives may change what is said of this one. */
  mayChangeUnseen({ object }: Emitted): boolean {
    return this.sample === 'none' && object.metadata.labels?.[INSTANCE_LABEL] !== undefined;
  }

  /** Why the cluster's present state keeps an object from being written, if it does. */
  of(task: Task, candidate: Candidate, namespaceUnknown: boolean): Standing | undefined {
    const { live, settings, observer } = this.builder.inputs;
    const { emitted, text, current } = candidate;
    if (emitted.role === 'record' || emitted.role === 'partial') return undefined;
    const unkeyed = keyObstacle(emitted, settings);
    if (unkeyed) return unkeyed;
    if (observer.isOutOfSight(emitted.path))
      return (
        versionFailure(emitted, settings.kubernetesVersion) ??
        this.overwrittenLabel(emitted) ??
        this.unchecked(candidate)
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
      (observer.followsApplier ? sealingObstacle(emitted, current === undefined, live) : undefined) ??
      schemaFailure(emitted, input)
    );
  }

  /** The applier takes over whatever has the name, and later deletes it. With files as input nothing is ever checked. */
  private unchecked({ emitted: { object, cluster }, current }: Candidate): Standing | undefined {
    const { settings, observer } = this.builder.inputs;
    if (current !== undefined || !observer.followsApplier || settings.targetClusters.get(String(cluster))?.unchecked)
      return undefined;
    if (observer.outgoingFilesOf(idOf(object)).length > 0) return undefined;
    return failed(
      'Unchecked',
      `${displayName(object)} could overwrite an object of that name, since the cluster is not read; ` +
        `set kubeconfig in targetClusters.${cluster} of the config, or accept that with "unchecked: true"`,
    );
  }

  /** Whatever selects by the instance label would match nothing, be it a ServiceMonitor or a NetworkPolicy. */
  private overwrittenLabel({ object }: Emitted): Standing | undefined {
    if (object.metadata.labels?.[INSTANCE_LABEL] === undefined) return undefined;
    this.sample ??= this.findSample();
    if (this.sample === 'none' || !isTrackedByLabel(...this.sample)) return undefined;
    return failed(
      'InvalidOutput',
      `${displayName(object)} has the label ${INSTANCE_LABEL}, which Argo CD overwrites to track its objects; ` +
        'remove the label, or set application.resourceTrackingMethod to "annotation" in argocd-cm and sync the whole Application once: ' +
        `kubectl patch application NAME -n argocd --type merge -p '{"operation":{"sync":{}}}'`,
    );
  }

  /** A label outlasts a change of Argo CD's settings, so where there is one, the object that it applied last decides. */
  private findSample(): readonly [KubeObject, KubeObject] | 'none' {
    const { live, previous, observer } = this.builder.inputs;
    let newest: { sample: readonly [KubeObject, KubeObject]; time: string } | undefined;
    for (const path of observer.followsApplier ? previous.files.keys() : []) {
      const file = isManifest(path) && !sideFolderOf(path) ? previous.at(path) : undefined;
      const object = file?.type === 'generated' ? appliedObject(file) : undefined;
      const existing =
        object && !isPassedOver(object) && object.kind !== 'CustomResourceDefinition' ? live.of(object) : 'absent';
      if (!object || typeof existing === 'string' || !provenanceOf(existing)) continue;
      if (!newest && !isTrackedByLabel(existing, object)) return [existing, object];
      const { time = '' } = traceOf(existing);
      if (!newest || time > newest.time) newest = { sample: [existing, object], time };
    }
    return newest?.sample ?? 'none';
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
