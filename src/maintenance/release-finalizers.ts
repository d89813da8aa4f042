// Finds the finalizers that some generators hold on their sources, and takes them off.
import { namesOf, ownFinalizers } from '../api/define';
import type { Generator, SourceGenerator } from '../api/generator';
import { isApplierManager } from '../appliers/keys';
import type { ClusterClient } from '../cluster/client';
import { retryOnConflict } from '../cluster/conflicts';
import { objectPath } from '../cluster/discovery';
import { containment } from '../containment/worker';
import { HookError, HookRunner, SourceSet, type Settings } from '../engine';
import { DeriveError } from '../errors';
import { compareText } from '../json';
import { addedBySidecar, addersOf, FIELD_MANAGER } from '../kube/live/managed-fields';
import { displayName, idKey, idOf, isTerminating, type KubeObject } from '../kube/objects';
import type { GeneratedFile } from '../output/generated-files';
import { inParallel } from '../parallel';
import { agreesToRelease, type Clusters } from './can-release';
import { liveMetadata } from './live-metadata';
import { recordedPatch } from './recorded';

/** A live source, and those of its finalizers that are ours. */
export interface Hold {
  readonly source: KubeObject;
  readonly finalizers: readonly string[];
}

/** A hold as one generator has it. That is undefined if it is not loaded. */
interface GeneratorHold extends Hold {
  readonly generator: Generator | undefined;
}

export interface Holds {
  /** Those that come off. */
  readonly holds: readonly Hold[];
  /** Those that stay for now, each with the reason and the remedy. */
  readonly inUse: readonly (Hold & { readonly why: string })[];
  readonly warnings: readonly string[];
}

export interface HoldsProps extends Clusters {
  /** The files of the generators that are being released. */
  readonly files: readonly GeneratedFile[];
  /** Those of the generators that are loaded. */
  readonly loaded: readonly Generator[];
  /** The names that the user gave. */
  readonly named: readonly string[];
  /** The finalizers that are left for the controller that takes over. */
  readonly kept: readonly string[];
  /** Whether the derived objects are to stay live. */
  readonly handsOver: boolean;
  readonly settings: Settings;
}

const KUBERNETES_FINALIZER = /^(orphan|foregroundDeletion|kubernetes)$|^([^/]+\.)?(kubernetes|k8s)\.io\//;

/**
 * No `synth` is run, so a generator that throws or is gone does not stand in the way. Only a hand-over asks `canRelease`,
 * of the sources that are being deleted, since they would go at once with all that they own.
 */
export async function findHolds(props: HoldsProps): Promise<Holds> {
  const hooks = new HookRunner(props.settings.generatorTimeoutMs, containment());
  const warnings: string[] = [];
  const found = await recordedHolds(props, warnings);
  for (const generator of props.loaded) {
    if (generator.type === 'generator' && generator.finalizers?.length) {
      found.push(...(await declaredHolds(generator, props, hooks)));
    }
  }
  const holds = new Map<string, Hold>();
  const objections = new Map<string, string | undefined>();
  for (const { source, generator, finalizers: all } of found) {
    const finalizers = all.filter((name) => !props.kept.includes(name) && !holdsBackDeletion(source, name, warnings));
    if (finalizers.length === 0) continue;
    const key = idKey(idOf(source));
    holds.set(key, { source, finalizers: [...new Set([...(holds.get(key)?.finalizers ?? []), ...finalizers])].sort() });
    if (props.handsOver && isTerminating(source) && !objections.get(key)) {
      objections.set(key, await objectionTo(source, generator, props, hooks));
    }
  }
  const sorted = [...holds].sort(([a], [b]) => compareText(a, b));
  return {
    holds: sorted.filter(([key]) => !objections.get(key)).map(([, hold]) => hold),
    inUse: sorted.flatMap(([key, hold]) => {
      const objection = objections.get(key);
      const byHand = `remove ${hold.finalizers.join(' and ')} by hand, which deletes it with all that it owns`;
      return objection ? [{ ...hold, why: `it is being deleted, and ${objection}, or ${byHand}` }] : [];
    }),
    warnings: [...new Set(warnings)].sort(),
  };
}

/** Why a deleted source may not go, with the remedy. No answer never means "unused". */
async function objectionTo(
  source: KubeObject,
  generator: Generator | undefined,
  clusters: Clusters,
  hooks: HookRunner,
): Promise<string | undefined> {
  if (generator?.type !== 'generator') return 'may be in use; run this again with its generator in the config';
  // A hold that git records comes with the metadata alone.
  const whole = await clusters.client.get(generator.for, source.metadata);
  try {
    if (!whole || (await agreesToRelease(clusters, hooks, generator, whole))) return undefined;
    return 'is still in use; run this again once it is not';
  } catch (error) {
    if (!(error instanceof HookError)) throw error;
    return `"canRelease" failed (${error.message}); mend that and run this again`;
  }
}

/**
 * Whether another controller is keeping a deleted source with a finalizer of the same name as ours. It can put the
 * finalizer back on any other source, but this one would be gone at once.
 */
function holdsBackDeletion(source: KubeObject, finalizer: string, warnings: string[]): boolean {
  const adders = isTerminating(source) ? addersOf(source.metadata.managedFields ?? [], finalizer) : [];
  const other = adders.find((manager) => manager !== FIELD_MANAGER && !isApplierManager(manager));
  if (other === undefined) return false;
  const remedy = 'if that controller is gone for good, remove the finalizer by hand';
  warnings.push(`${displayName(source)} is being deleted, and keeps ${finalizer}, which "${other}" added; ${remedy}`);
  return true;
}

/** Others can write to git, so a record counts only for the uid in it, and only for a finalizer that could be ours. */
async function recordedHolds({ client, files, loaded }: HoldsProps, warnings: string[]): Promise<GeneratorHold[]> {
  const find = liveMetadata(client);
  const holds: GeneratorHold[] = [];
  await inParallel(files, async (file) => {
    const patch = recordedPatch(file);
    const source = patch?.metadata.finalizers?.length ? await find(idOf(patch)) : undefined;
    if (!patch || !source) return;
    const generator = loaded.find((each) => namesOf(each).includes(file.provenance.generator));
    const doubtAbout = (name: string): string | undefined => {
      if (source.metadata.uid !== patch.metadata.uid) return 'is for an object with another uid';
      if (!generator) return KUBERNETES_FINALIZER.test(name) ? "names one of Kubernetes' own finalizers" : undefined;
      const declared = generator.type === 'generator' && generator.finalizers?.includes(name);
      return declared ? undefined : `names a finalizer that generator ${generator.name} does not declare`;
    };
    const finalizers = (source.metadata.finalizers ?? []).filter((name) => {
      if (!patch.metadata.finalizers?.includes(name)) return false;
      const doubt = doubtAbout(name);
      if (doubt) warnings.push(`${file.path} ${doubt}, so it does not take ${name} off ${displayName(source)}`);
      return !doubt;
    });
    holds.push({ source, generator, finalizers });
  });
  return holds;
}

async function declaredHolds(
  generator: SourceGenerator,
  props: HoldsProps,
  hooks: HookRunner,
): Promise<GeneratorHold[]> {
  const { client, files, named, settings } = props;
  const names = namesOf(generator);
  // A generator that is merely loaded may never have run here, and the controller it replaces has the same finalizer.
  const inUse = [...named, ...files.map(({ provenance }) => provenance.generator)].some((name) => names.includes(name));
  // A source that has lost its label still has the finalizer.
  const sourceSet = new SourceSet({ ...generator, selector: undefined, rollout: undefined }, settings, hooks);
  return (await client.list(generator.for))
    .filter((source) => sourceSet.selects(source))
    .map((source) => ({
      source,
      generator,
      finalizers: ownFinalizers(generator, source).filter(
        (name) => inUse || addedBySidecar(source.metadata.managedFields ?? [], name),
      ),
    }));
}

/** The write fails if the source has changed since it was read, so a finalizer that someone has just added stays. */
export async function takeOff(client: ClusterClient, hold: Hold): Promise<void> {
  const resource = await client.discovery.resolve(hold.source);
  const { uid } = hold.source.metadata;
  await retryOnConflict(async (isRetry) => {
    const source = isRetry ? await liveMetadata(client)(idOf(hold.source)) : hold.source;
    if (!resource || !source || source.metadata.uid !== uid) return;
    const { finalizers = [], resourceVersion } = source.metadata;
    const rest = finalizers.filter((name) => !hold.finalizers.includes(name));
    if (rest.length === finalizers.length) return;
    if (isTerminating(source) && !isTerminating(hold.source)) {
      throw new DeriveError('it has just been deleted, and may be in use; run this again');
    }
    await client.request({
      method: 'PATCH',
      path: `${objectPath(resource, source.metadata)}?fieldManager=${FIELD_MANAGER}`,
      body: { metadata: { uid, resourceVersion, finalizers: rest } },
      contentType: 'application/merge-patch+json',
    });
  });
}
