// The text with which an object goes back or goes. How it is owned, applied and retained stays as it is today.
import { outlastsDeletion } from '../../api/define';
import { OWNERS_ANNOTATION } from '../../appliers/keys';
import { isRetained, isSparedCascade, neverPruned, retained } from '../../appliers/retention';
import { appliedAgain, appliedServerSide, asksForServerSide } from '../../appliers/steering';
import { towardsRemoval } from '../../engine';
import { asJson, sameJson } from '../../json';
import { isSecret, withAnnotations, withoutAnnotations, withoutKeys } from '../../kube/objects';
import type { KubeObject, OwnerReference } from '../../kube/objects';
import { mergePatched } from '../../kube/patches/merge-patch';
import { fileText, type GeneratedFile } from '../../output/generated-files';
import { differOnlyInKeptKeys, keptKeysIn, withKeptKeys } from '../../output/kept-keys';
import { shortHash } from '../../output/layout';
import { isLeaving } from '../../output/leaving';
import { annotationsFor, PAUSED_ANNOTATION, PINNED, sourceRefOf } from '../../output/provenance';
import { recordedHazards } from '../../output/records/marker';
import type { PinContext } from './context';
import { keptKeysOf, KeptValues } from './kept-values';
import { generatorOf } from './output';
import { Owners } from './owners';
import { Secrets } from './secrets';
import { holdsData } from './one-way';

export interface Restoring {
  /** The object was named itself, so its kept values go back too. */
  readonly isNamed?: boolean;
  /** It is a source, whose generators must not run for the earlier version. */
  readonly pauses?: boolean;
  /** It is a workload that keeps this number. */
  readonly replicas?: number;
}

export interface Version {
  readonly text: string;
  readonly owners: readonly OwnerReference[];
  /** A Secret keeps values that may have been made from a rotated one. */
  readonly isPartial?: boolean;
}

export class Versions {
  readonly secrets: Secrets;
  private readonly owners: Owners;
  private readonly kept: KeptValues;

  constructor(private readonly context: PinContext) {
    this.secrets = new Secrets(context);
    this.owners = new Owners(context);
    this.kept = new KeptValues(context, this.secrets.open);
  }

  /** It has the text of `present` if nothing needs to change. */
  async restored(old: GeneratedFile, present: GeneratedFile | undefined, how: Restoring = {}): Promise<Version> {
    const owners = await this.ownersOf(old, present, how);
    const edit = (object: KubeObject): KubeObject => asJson(this.edited(object, owners, old, present, how));
    const object = edit(old.object);
    const isAsWas = sameJson(object, old.object);
    if (present && (isAlike(object, present.object) || (isAsWas && differOnlyInKeptKeys(old.text, present.text))))
      return { text: present.text, owners };
    if (!isSecret(object)) return { text: isAsWas ? old.text : fileText(object), owners };

    const { secrets } = this;
    const merged = how.isNamed ? undefined : await this.kept.merged(old, present);
    const secret = merged && edit(merged.secret);
    const version = { owners, isPartial: merged?.isPartial };
    if (secret && present && isAlike(secret, await secrets.open(present))) return { ...version, text: present.text };
    const isUnedited = isAsWas && (!secret || sameJson(secret, await secrets.open(old)));
    const text =
      isUnedited && (await secrets.mayReturn(old, present))
        ? old.text
        : await secrets.restored(secret ?? edit(await secrets.open(old)), old, present);
    if (how.isNamed || !present) return { ...version, text };
    return {
      ...version,
      text: withKeptKeys(text, [...new Set([...(keptKeysIn(old.text) ?? []), ...keptKeysOf(present)])].sort()),
    };
  }

  /** The first of the two steps out of git. The sidecar takes the second, once the rest of the source is applied. */
  async retired(file: GeneratedFile, successors: readonly string[]): Promise<string | undefined> {
    const exit = towardsRemoval(
      { file, live: 'unknown', secret: 'unknown', isOnlyProposed: false },
      { isEarly: true, successors, labelsNeedingOwner: this.labelsNeedingOwner(file) },
    );
    if (exit.step !== 'prepare') return undefined;
    const object = exit.edit(await this.secrets.open(file));
    return isSecret(object) ? this.secrets.text(object, file, file.sealed) : fileText(object);
  }

  private async ownersOf(
    old: GeneratedFile,
    present: GeneratedFile | undefined,
    { isNamed }: Restoring,
  ): Promise<readonly OwnerReference[]> {
    const { context } = this;
    if (context.withoutOwner && (isNamed || !present)) return [];
    if ([old, present].some((file) => file && isRetained(file.object))) return [];
    if (present?.provenance.source === old.provenance.source && !isLeaving(present.object))
      return present.object.metadata.ownerReferences ?? [];
    // The garbage collector would take it along, without regard for data or for a last step.
    const generator = generatorOf(old, context.generators);
    const isShielded = holdsData(old, context) || (generator !== undefined && outlastsDeletion(generator));
    if (recordedHazards(context.present.files).includes('restoresOwners')) return [];
    const source = sourceRefOf(old.provenance.source);
    const ownerReferences = old.object.metadata.ownerReferences?.filter(
      ({ kind, name }) => !isShielded || kind !== source.kind || name !== source.name,
    );
    return this.owners.of({ ...old.object, metadata: { ...old.object.metadata, ownerReferences } });
  }

  private edited(
    given: KubeObject,
    owners: readonly OwnerReference[],
    old: GeneratedFile,
    present: GeneratedFile | undefined,
    { pauses, replicas }: Restoring,
  ): KubeObject {
    const { generators } = this.context;
    const [generator, now] = [generatorOf(old, generators), present?.object];
    // A file that names the generator as it was once called would be nobody's when that name is dropped.
    const isSame = present && generatorOf(present, generators) === generator;
    const name = (isSame ? present.provenance.generator : generator?.name) ?? old.provenance.generator;
    const needOwner = owners.length > 0 ? [] : this.labelsNeedingOwner(old);
    const labels = withoutKeys(given.metadata.labels, (key) => needOwner.includes(key));
    const metadata = { ...given.metadata, labels, ownerReferences: owners.length > 0 ? owners : undefined };
    const scaled = replicas === undefined ? given : (mergePatched(given, { spec: { replicas } }) as KubeObject);
    let object = withAnnotations(appliedAgain({ ...scaled, metadata }), {
      ...(name !== old.provenance.generator && annotationsFor({ ...old.provenance, generator: name })),
      ...(pauses && { [PAUSED_ANNOTATION]: PINNED }),
    });
    // The commit may be from the time of another pin.
    if (!pauses && object.metadata.annotations?.[PAUSED_ANNOTATION] === PINNED)
      object = withoutAnnotations(object, [PAUSED_ANNOTATION]);
    if (!now) return object;
    // Its retirement may never have been applied, and an applier takes no notice where only the owners differ.
    if (isLeaving(now) && this.context.isFromCluster)
      object = withAnnotations(object, { [OWNERS_ANNOTATION]: shortHash(JSON.stringify(owners)) });
    // Client-side apply would not remove the fields that were added meanwhile.
    if (asksForServerSide(now) && !asksForServerSide(object)) object = appliedServerSide(object);
    if (isRetained(now)) return retained(object);
    return isSparedCascade(now) && !isLeaving(now) ? neverPruned(object) : object;
  }

  private labelsNeedingOwner(file: GeneratedFile): readonly string[] {
    const generator = generatorOf(file, this.context.generators);
    return (generator?.type === 'generator' && generator.labelsNeedingOwner) || [];
  }
}

/** But for our marks that tell the applier to take notice of a file, or to pass it over. */
function isAlike(a: KubeObject, b: KubeObject): boolean {
  const bare = (object: KubeObject): unknown => asJson(withoutAnnotations(appliedAgain(object), [OWNERS_ANNOTATION]));
  return sameJson(bare(a), bare(b));
}
