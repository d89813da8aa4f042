// A source that is being deleted is not synthesized. What is left to decide is when its output and our finalizers may go.
import { hookFinalizersOf, namesOf, outlastsDeletion, ownFinalizers } from '../../api/define';
import type { Generator, SourceGenerator } from '../../api/generator';
import { removeOutput, waiting } from '../../api/outcomes';
import { releaseObstacle } from '../../appliers/partial-manifest';
import { isRetained } from '../../appliers/retention';
import { ConfigMap } from '../../kube/core';
import { displayName, idOf, refKey, withAnnotations, withoutAnnotations, type KubeObject } from '../../kube/objects';
import { patchIn } from '../../kube/patches/metadata-patch';
import { CARRIER_KEY, carrierOf, isCarrier, patchOf } from '../../kube/patches/patches';
import { pathsOf, type GeneratedFile } from '../../output/generated-files';
import { endingPath } from '../../output/layout';
import { annotationsFor, PAUSED_ANNOTATION } from '../../output/provenance';
import { endingIn, endingRecord, type Ending } from '../../output/records/ending';
import { isWitness, witnessed, witnessOf } from '../../output/witness';
import { keepsOutput } from '../blocks';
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
export function precautions(emitter: Emitter): Emitted[] {
  const { generator, source, provenance } = emitter;
  if (generator.type !== 'generator' || !source || provenance.part !== undefined) return [];
  const finalizers = hookFinalizersOf(generator).slice(0, 1);
  const witness = witnessFor(source, emitter);
  return [
    ...(generator.finalize ? emitPatches([patchOf(source, { finalizers })], emitter) : []),
    ...(witness ? [emitted('witness', withAnnotations(witness, annotationsFor(provenance)))] : []),
  ];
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
    context.reads.push({ type: 'object', kindId: ConfigMap.id, key: refKey(witness.metadata) });
    // Without the answer, data waits for approval. But the hook must not run for a source that leaves orphans.
    const inspection = environment.deletions.inspect(source, witness, () => lastWitness(generator, witness, props));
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
  if (!hasOutput(generator, props)) return { uid, generation, disposable: [] };

  const product = await props.callHook(generator);
  const { emitted = [], outcome } = product;
  if (keepsOutput(outcome)) return product;
  const laggard = await context.laggardAmong(emitted, false);
  if (!laggard) return endingFor(generator, emitted, props);
  return { ...product, outcome: waiting('Finalizing', `${displayName(laggard.object)} is not applied yet`) };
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

/** A source that has left the generator still has the finalizer. */
function hasOutput(generator: SourceGenerator, props: TerminationProps): boolean {
  for (const { object } of filesOf(generator, props)) if (!isWitness(object)) return true;
  return false;
}

/** The witness as it was committed. Its file soon follows it in a foreground deletion, but the carrier beside it stays. */
function lastWitness(generator: SourceGenerator, witness: KubeObject, props: TerminationProps): KubeObject | undefined {
  const [file] = filesInGit(witness, props);
  if (file) return file.object;
  for (const { object } of filesOf(generator, props))
    if (isCarrier(object) && patchIn(object, CARRIER_KEY)?.metadata.uid === witnessed(witness)) return witness;
  return undefined;
}

/** The carrier comes first, which mostly saves a look at all other files. */
function* filesOf(generator: SourceGenerator, props: TerminationProps): IterableIterator<GeneratedFile> {
  const { task, environment, emitter } = props;
  const patch = patchOf(emitter.source, { finalizers: hookFinalizersOf(generator).slice(0, 1) });
  yield* filesInGit(carrierOf(patch, emitter.settings.carrierNamespace), props);
  const files = environment.observer.filesAmong(environment.inventory.loose).get(task.source.name) ?? [];
  yield* files.filter(({ provenance }) => namesOf(generator).includes(provenance.generator));
}

function filesInGit(object: KubeObject, { environment }: TerminationProps): GeneratedFile[] {
  return pathsOf(idOf(object)).flatMap((path) => environment.observer.fileInGit(path) ?? []);
}
