// A source that is being deleted is not synthesized. What is left to decide is when its output and our finalizers may go.
import { hookFinalizersOf, outlastsDeletion, ownFinalizers } from '../../api/define';
import type { Generator, SourceGenerator } from '../../api/generator';
import { removeOutput, waiting } from '../../api/outcomes';
import { releaseObstacle } from '../../appliers/partial-manifest';
import { isRetained } from '../../appliers/retention';
import { ConfigMap } from '../../kube/core';
import { displayName, idOf, refKey, withAnnotations, withoutAnnotations, type KubeObject } from '../../kube/objects';
import { patchIn } from '../../kube/patches/metadata-patch';
import { CARRIER_KEY, carrierOf, patchOf, type SourcePatch } from '../../kube/patches/patches';
import { pathsOf, type GeneratedFile } from '../../output/generated-files';
import { endingPath } from '../../output/layout';
import { annotationsFor, PAUSED_ANNOTATION } from '../../output/provenance';
import { endingIn, endingRecord, type Ending } from '../../output/records/ending';
import { isWitness, showsOrphaning, WITNESSED_ANNOTATION, witnessOf } from '../../output/witness';
import { keepsOutput } from '../blocks';
import type { Read } from '../dependencies';
import { emitted, type Emitted } from '../emitted';
import type { Environment } from '../environment';
import type { Product, Run, Task } from '../task';
import type { Emitter } from './emit';
import { emitPatches } from './emit-patches';

export interface TerminationProps {
  readonly task: Task;
  readonly environment: Environment;
  readonly emitter: Emitter & { readonly source: KubeObject };
  /** Calls the hook. */
  readonly callHook: (generator: SourceGenerator) => Promise<Product>;
  /** Runs the generator on the side, for an object that stands for the source. */
  readonly trial: (generator: SourceGenerator, object: KubeObject) => Promise<readonly Run[]>;
}

const DELETING = 'it is being deleted';

/** What a living source needs so that its deletion can be followed: the finalizer of `finalize`, and a witness. */
export function precautions(emitter: Emitter, environment: Environment): Emitted[] {
  const { generator, source, provenance, context } = emitter;
  if (generator.type !== 'generator' || !source || provenance.part !== undefined) return [];
  const witness = witnessFor(source, emitter);
  const witnesses = witness ? [emitted('witness', withAnnotations(witness, annotationsFor(provenance)))] : [];
  if (!generator.finalize) return witnesses;

  if (witness) context.reads.push(readOf(witness));
  // Not before the finalizer is on, so that the mark comes in one commit with the data.
  const seen = witness && isHeldForHook(generator, source) ? environment.observer.liveOf(witness) : 'absent';
  const isThere = typeof seen !== 'string' && showsOrphaning(seen, source.metadata.uid) === false;
  const since = isThere ? seen.metadata.creationTimestamp : witnessedSince(source, emitter, environment);
  const marks = since === undefined ? undefined : { [WITNESSED_ANNOTATION]: since };
  return [...emitPatches([hookPatchOf(source, generator)], emitter, marks), ...witnesses];
}

export function isHeldForHook(generator: Generator, { metadata }: KubeObject): boolean {
  return hookFinalizersOf(generator).some((name) => metadata.finalizers?.includes(name));
}

export async function terminate(props: TerminationProps): Promise<Product> {
  const { task, environment, emitter } = props;
  const { generator, source, context, settings } = emitter;
  const dropsOutput = task.source.lingering !== 'all';
  const deleting = dropsOutput ? removeOutput(DELETING) : waiting('Terminating', DELETING);
  if (generator.type !== 'generator') return { outcome: deleting };

  const hasHook = generator.finalize !== undefined && isHeldForHook(generator, source);
  const witness = witnessFor(source, emitter);
  if (witness) {
    context.reads.push(readOf(witness));
    // Without the answer, data waits for approval. But the hook must not run for a source that leaves orphans.
    const inspection = environment.deletions.inspect(source, witness, witnessedSince(source, emitter, environment));
    await (hasHook ? context.receive(inspection.then(() => undefined)) : inspection.catch(() => undefined));
  }
  const ours = ownFinalizers(generator, source);
  if (ours.length === 0) return { outcome: deleting };
  const recorded = hasHook ? recordedEnding(props) : undefined;
  const free = recorded !== undefined || (await environment.hooks.canRelease(generator, source, context));
  const outcome = free ? deleting : waiting('InUse', `${DELETING}, and ${ours.join(', ')} still holds it`);
  if (hasHook && free) {
    const ending = await finalized(generator, recorded, props);
    if ('outcome' in ending) return ending;
    const path = endingPath(task.provenance);
    const record = emitted('record', endingRecord(task.provenance, ending), { key: path, path });
    return { outcome: removeOutput(DELETING), emitted: [record], ending, releases: ours };
  }
  if (settings.patchDelivery === 'carrier') return { outcome, dropsOutput, releases: free ? ours : [] };
  const partial = emitPatches([patchOf(source, { finalizers: free ? [] : ours })], emitter);
  const obstacle = free ? releaseObstacle(source, ours) : undefined;
  return { outcome: obstacle ? waiting('InUse', obstacle) : outcome, dropsOutput, emitted: partial };
}

function witnessFor(source: KubeObject, { generator, settings }: Emitter): KubeObject | undefined {
  const isWanted = outlastsDeletion(generator) && settings.ownerReferences && source.metadata.uid !== undefined;
  return isWanted
    ? witnessOf(source, generator.formerNames?.[0] ?? generator.name, settings.carrierNamespace)
    : undefined;
}

function readOf(witness: KubeObject): Read {
  return { type: 'object', kindId: ConfigMap.id, key: refKey(witness.metadata) };
}

function hookPatchOf(source: KubeObject, generator: Generator): SourcePatch {
  return patchOf(source, { finalizers: hookFinalizersOf(generator).slice(0, 1) });
}

/** The carrier of the hook's finalizer, as it is proposed and as it is merged. */
function carriersOf(source: KubeObject, { generator, settings }: Emitter, { observer }: Environment): KubeObject[] {
  const carrier = carrierOf(hookPatchOf(source, generator), settings.carrierNamespace);
  return pathsOf(idOf(carrier))
    .flatMap((path) => [observer.previous.at(path), observer.fileInGit(path)])
    .flatMap((file) => (file?.type === 'generated' ? file.object : []));
}

/** A carrier from before a restore is for another uid, and so for another witness. */
function witnessedSince(source: KubeObject, emitter: Emitter, environment: Environment): string | undefined {
  return carriersOf(source, emitter, environment)
    .filter((carrier) => patchIn(carrier, CARRIER_KEY)?.metadata.uid === source.metadata.uid)
    .flatMap(({ metadata }) => metadata.annotations?.[WITNESSED_ANNOTATION] ?? [])[0];
}

function recordedEnding({ task, environment, emitter: { source, context } }: TerminationProps): Ending | undefined {
  const path = endingPath(task.provenance);
  context.reads.push({ type: 'file', path });
  const ending = endingIn(environment.previous.at(path));
  return ending?.uid === (source.metadata.uid ?? '') ? ending : undefined;
}

/** The product of the hook for as long as that has work left. Once it is done, the source may still ask for more to stay. */
async function finalized(
  generator: SourceGenerator,
  recorded: Ending | undefined,
  props: TerminationProps,
): Promise<Ending | Product> {
  const { source, context } = props.emitter;
  const { uid = '', generation } = source.metadata;
  if (recorded?.isOrphaning ?? props.environment.deletions.isOrphaning(uid)) return { uid, isOrphaning: true };
  if (recorded) return recorded.generation === generation ? recorded : endingFor(generator, [], props, recorded);
  if (!hasOutput(props)) return { uid, generation, disposable: [] };

  const product = await props.callHook(generator);
  const { emitted = [], outcome } = product;
  if (keepsOutput(outcome)) return product;
  for (const each of emitted.filter(({ role }) => role !== 'record')) {
    if ((await context.observe(each)).is !== 'applied')
      return { ...product, outcome: waiting('Finalizing', `${displayName(each.object)} is not applied yet`) };
  }
  return endingFor(generator, emitted, props);
}

async function endingFor(
  generator: SourceGenerator,
  ofHook: readonly Emitted[],
  props: TerminationProps,
  earlier?: Ending,
): Promise<Ending> {
  const { deletions } = props.environment;
  const { source, context } = props.emitter;
  const { uid = '', generation } = source.metadata;
  // The source may have been edited and deleted in one go, or while the sidecar was down.
  const { metadata } = withoutAnnotations(source, [PAUSED_ANNOTATION]);
  const runs = await props.trial(generator, { ...source, metadata: { ...metadata, deletionTimestamp: undefined } });
  context.inherit(runs.flatMap(({ reads }) => reads));
  const last = runs.flatMap((run) => run.emitted);
  const keysOf = (some: readonly Emitted[]): string[] => some.map(({ key }) => key).sort();
  const retained = keysOf(last.filter(({ object }) => isRetained(object)));
  const ending = { uid, generation, retained: retained.length > 0 ? retained : undefined };
  // The witness goes with the first record.
  const wasMeant = earlier && earlier.disposable?.length !== 0;
  if (!wasMeant && !deletions.intentOf(props.task.source.name)) return { ...ending, disposable: [] };
  const isWhole = !runs.some(({ outcome }) => keepsOutput(outcome));
  const data = [...last, ...ofHook].filter(({ holdsData }) => holdsData);
  return isWhole ? ending : { ...ending, disposable: keysOf(data) };
}

/** A source that has left the generator still has the finalizer. The carrier mostly saves a look at all other files. */
function hasOutput({ task, environment, emitter }: TerminationProps): boolean {
  return carriersOf(emitter.source, emitter, environment).length > 0 || filesOf(task, environment).length > 0;
}

/** What a source that is being deleted has left in git, but for its witness. */
export function filesOf({ source }: Task, { observer, inventory }: Environment): GeneratedFile[] {
  return observer
    .filesAmong(inventory.loose)(source)
    .filter(({ object }) => !isWitness(object));
}
