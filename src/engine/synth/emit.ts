// Makes what a generator constructed into what goes into git, and refuses what it may not emit.
import { outlastsDeletion } from '../../api/define';
import type { Generator } from '../../api/generator';
import { OWN_CLUSTER } from '../../appliers/argo-cd';
import { isApplierKey } from '../../appliers/keys';
import { hasKeepMark, isRetained, neverPruned, retained } from '../../appliers/retention';
import { appliedServerSide, steered } from '../../appliers/steering';
import type { Hazard } from '../../appliers/verdict';
import { ownedBy } from '../../constructs/owners';
import { extended } from '../../json';
import { objectProblems } from '../../kube/checks/checks';
import { LARGE_INTEGER, largeIntegerIn } from '../../kube/checks/large-integers';
import { Job, Namespace, Secret, type Service } from '../../kube/core';
import type { Kind } from '../../kube/kinds';
import {
  CLUSTER_ANNOTATION,
  displayName,
  groupKind,
  idKey,
  idOf,
  inCluster,
  isSecret,
  isTerminating,
  withoutKeys,
  type KubeObject,
  type ObjectId,
  type ObjectMeta,
  type OwnerReference,
} from '../../kube/objects';
import { looksLikePatch, PATCH_HINT } from '../../kube/patches/metadata-patch';
import { withKeptVersions } from '../../output/kept-versions';
import { annotationsFor, FINALIZING_ANNOTATION, type Provenance } from '../../output/provenance';
import { guardOf, isData } from '../data';
import { emitted, type Emitted } from '../emitted';
import type { RunContext } from '../hooks/context';
import { InvalidOutput } from '../hooks/hook-error';
import type { Settings } from '../settings';
import { withoutAllocations } from './allocations';
import type { Constructed } from './chart';
import { ownMetadata } from './emit-metadata';
import { limitProblem } from './limits';

/** The run that is emitting. */
export interface Emitter {
  readonly generator: Generator;
  readonly provenance: Provenance;
  readonly source?: KubeObject;
  readonly settings: Settings;
  readonly context: RunContext;
  /** The keys of the objects whose marks for retention were copied from an input. */
  readonly copiedMarks: ReadonlySet<string>;
  readonly hazards: readonly Hazard[];
  /** The target cluster of the object at hand. */
  readonly cluster?: string;
}

type Placed = Constructed & { readonly kind: Kind };

/** Throws one error for all the kinds that the generator does not declare, since a Helm chart may have many. */
export function emitObjects(objects: readonly Constructed[], emitter: Emitter): Emitted[] {
  const { name, creates = [] } = emitter.generator;
  const missing = new Set<string>();
  const placed = objects.flatMap((each) => {
    const kind = creates.find(({ id }) => id === groupKind(each.object));
    if (!kind) missing.add(groupKind(each.object));
    return kind ? { ...each, kind } : [];
  });
  if (missing.size === 0) return withHomesRetained(placed, emitter);
  const them = missing.size === 1 ? 'it' : 'them';
  const problem = `generator ${name} emits ${[...missing].sort().join(', ')} without declaring ${them}; add ${them} to "creates"`;
  throw new InvalidOutput(problem + patchHint(objects.find(({ object }) => missing.has(groupKind(object)))?.object));
}

/** The deletion of a Namespace takes all that is in it, so one that has a retained object is retained too. */
function withHomesRetained(objects: readonly Placed[], emitter: Emitter): Emitted[] {
  const emit = (each: Placed): Emitted => emitObject(each, extended(emitter, { cluster: each.cluster }));
  const pairs = objects.map((each) => [each, emit(each)] as const);
  const homes = new Set(
    pairs.flatMap(([, { object, cluster }]) =>
      isRetained(object) ? inCluster(cluster, `${Namespace.id}/${object.metadata.namespace}`) : [],
    ),
  );
  return pairs.map(([each, result]) => (homes.has(result.key) ? emit({ ...each, isRetained: true }) : result));
}

/** The end of a message about an object, if that looks like an attempt to patch one that exists. */
export function patchHint(object: KubeObject | undefined): string {
  return object && looksLikePatch(object, isApplierKey) ? PATCH_HINT : '';
}

/** The applier would make a Job again that has deleted itself, and so run it again. It goes with its file instead. */
function withoutTtl(job: Job): Job {
  const { ttlSecondsAfterFinished, ...spec } = job.spec ?? {};
  return ttlSecondsAfterFinished === undefined ? job : { ...job, spec: spec as Job['spec'] };
}

function emitObject({ object: constructed, kind, isRetained: isAsked, release }: Placed, emitter: Emitter): Emitted {
  const { generator, source, settings, context, cluster, hazards } = emitter;
  if (cluster !== undefined) checkCluster(cluster, generator);
  const namespace = placeOf(constructed, kind, emitter);
  const metadata = ownMetadata(constructed, namespace, emitter);
  const owners = ownersOf(metadata, emitter);
  const stays =
    isAsked ||
    (hasKeepMark(constructed.metadata) &&
      !emitter.copiedMarks.has(idKey({ ...idOf(constructed), namespace, cluster })));
  const kept = kind.id === Secret.id ? context.keptIn({ name: metadata.name, namespace, cluster }) : [];
  const holdsData = isData(kind.id, kept.length > 0, guardOf(generator, settings));
  // The garbage collector knows nothing of restores, nor of what is to be done first.
  const isShielded = !metadata.ownerReferences?.length && (holdsData || outlastsDeletion(generator));
  // An applier that gives an orphan its deleted owner back gets it deleted.
  const mayOwn = settings.ownerReferences && !hazards.includes('restoresOwners');
  const ownerReferences = mayOwn && !stays && !isShielded && owners.length > 0 ? owners : undefined;
  const needOwner = (!ownerReferences && generator.type === 'generator' && generator.labelsNeedingOwner) || [];

  const { status, ...content } = constructed as KubeObject & { status?: unknown };
  let object: KubeObject = {
    ...content,
    metadata: {
      name: metadata.name,
      namespace,
      labels: withoutKeys(metadata.labels, (key) => needOwner.includes(key)),
      annotations: {
        ...withoutKeys(metadata.annotations, (key) => key === CLUSTER_ANNOTATION),
        ...annotationsFor(emitter.provenance),
        ...(cluster !== undefined && { [CLUSTER_ANNOTATION]: cluster }),
        ...(source && isTerminating(source) && { [FINALIZING_ANNOTATION]: 'true' }),
      },
      finalizers: metadata.finalizers,
      ownerReferences,
    },
  };
  // Client-side apply would copy the data into an annotation, which even metadata-only readers get.
  if (isSecret(object)) object = withKeptVersions(appliedServerSide(withDataOnly(object)), kept);
  if (stays) object = retained(object);
  // It must outlast the deletion of its Application. A Secret would come back from git.
  else if (holdsData && hazards.includes('cascades') && !cluster && !isSecret(object)) object = neverPruned(object);
  if (groupKind(object) === 'Service') object = withoutAllocations(object as Service, context.seen);
  if (kind.id === Job.id) object = withoutTtl(object as Job);

  const problems = objectProblems(object);
  if (problems.length > 0)
    throw new InvalidOutput(`${displayName(object)}: ${problems.join('; ')}${patchHint(object)}`);
  const plain = emitted('object', object, { owners, holdsData });
  object = steered(object, plain.text, generator.recreates?.some(({ id }) => id === plain.kindId) ?? false);
  const result = object === plain.object ? plain : emitted('object', object, { owners, holdsData });
  const problem = limitProblem(object, result.text);
  if (problem) throw new InvalidOutput(`${displayName(object)}: ${problem}`);
  if (source?.kind === object.kind && result.key === idKey(idOf(source))) {
    throw new InvalidOutput(
      `${displayName(object)} is the source itself; give the object another name${patchHint(object)}`,
    );
  }
  const large = largeIntegerIn(object);
  if (large) throw new InvalidOutput(`${displayName(object)}: ${large} ${LARGE_INTEGER}`);
  return release ? { ...result, release } : result;
}

/** The namespace of an object that the generator may create. */
function placeOf(object: KubeObject, kind: Kind, emitter: Emitter): string | undefined {
  if (kind.id === 'Secret' && !isSecret(object)) {
    throw new InvalidOutput(`${displayName(object)} would not be encrypted with that apiVersion; set it to v1`);
  }
  const home = emitter.source?.metadata.namespace;
  const namespace = kind.scope === 'Cluster' ? undefined : object.metadata.namespace || home;
  if (kind.scope === 'Namespaced' && !namespace) {
    throw new InvalidOutput(`${displayName(object)} has no namespace, nor has its source; set metadata.namespace`);
  }
  checkNamespace(extended(idOf(object), { namespace, cluster: emitter.cluster }), emitter);
  return namespace;
}

/** Argo CD's name for the sidecar's own cluster is never implied: output for it would skip every check for a clash. */
function checkCluster(cluster: string, { name, targetClusters, crossNamespace }: Generator): void {
  if (targetClusters ? targetClusters.includes(cluster) : crossNamespace && cluster !== OWN_CLUSTER) return;
  throw new InvalidOutput(
    `generator ${name} writes for the cluster ${cluster} without declaring it; add it to "targetClusters"`,
  );
}

/** Tenants write the sources, so what one of them creates or patches stays in its namespace. */
export function checkNamespace(id: ObjectId, { generator, source }: Emitter): void {
  const home = source?.metadata.namespace;
  if (!home || id.namespace === home || generator.crossNamespace) return;
  throw new InvalidOutput(
    `${displayName(id)} is outside the source's namespace ${home}; move it, or declare "crossNamespace: true" on generator ${generator.name}`,
  );
}

function ownersOf({ ownerReferences, namespace }: ObjectMeta, emitter: Emitter): readonly OwnerReference[] {
  const { generator, source, cluster } = emitter;
  // Another cluster's garbage collector would find no such owner, and delete the object.
  if (cluster !== undefined) return [];
  if (ownerReferences?.length) return ownerReferences;
  if (!source || isTerminating(source) || generator.type !== 'generator' || generator.ownsOutput === false) return [];
  // The garbage collector deletes an object whose namespaced owner is not beside it.
  const home = source.metadata.namespace;
  return home && home !== namespace ? [] : ownedBy(source);
}

/** An applier that does not decrypt would store `stringData` ciphertext as the value. Encrypted `data` it refuses. */
function withDataOnly({ stringData, ...secret }: Secret): Secret {
  const encode = ([key, value]: [string, unknown]): [string, string] => {
    const field = `${displayName(secret)}: stringData.${key}`;
    // As the API server reads it.
    if (value === null) return [key, ''];
    if (typeof value !== 'string') throw new InvalidOutput(`${field} is not a string; convert it to one`);
    const bytes = Buffer.from(value);
    if (bytes.toString() === value) return [key, bytes.toString('base64')];
    throw new InvalidOutput(`${field} holds half of a surrogate pair; put bytes in "data", as base64`);
  };
  const data = { ...secret.data, ...Object.fromEntries(Object.entries(stringData ?? {}).map(encode)) };
  return { ...secret, data: Object.keys(data).length > 0 ? data : undefined };
}
