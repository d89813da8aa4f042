// Compares what the generators would emit with the cluster, whatever is in the output and whoever made the objects.
// Objects for a target cluster that is not read are left out.
import { asUnsealed, isUnsealed } from '../appliers/sealed-secrets';
import { SYNC_OPTIONS } from '../appliers/sync-options';
import type { ClusterClient } from '../cluster/client';
import type { Options } from '../config/resolve';
import type { Input, Round, RoundOptions } from '../engine';
import { compareText, type FieldChange } from '../json';
import { unappliedFields } from '../kube/live/applied';
import { masked } from '../kube/secrets/mask';
import { missingFrom, valueAt } from '../kube/patches/metadata-patch';
import { clusterOf, displayName, groupKind, isSecret, withoutKeys, type KubeObject } from '../kube/objects';
import { additionsTo, type SourcePatch } from '../kube/patches/patches';
import { annotationsFor, type Provenance } from '../output/provenance';
import { maskedFields, type Difference } from '../report/differences';
import { diffFields } from '../report/fields';
import { engineFor } from '../run/input';
import { extraObjects, staleLabels } from './extras';

export interface Parity {
  readonly round: Round;
  readonly differences: readonly Difference[];
  /** How many objects and patches are in the cluster as they would be emitted. */
  readonly equal: number;
  /** The generators of which nothing was compared. */
  readonly unused: readonly string[];
}

export async function parity(
  options: Options,
  input: Input,
  client: ClusterClient,
  onProgress: RoundOptions['onProgress'],
): Promise<Parity> {
  // The plan is made for an empty directory and is thrown away, so its Secrets need no key.
  // Nor is a carrier compared, so it must not wait for a namespace that only the install makes.
  const settings = {
    ...options.settings,
    carrierNamespace: 'kube-system',
    plaintextSecrets: true,
    sealedSecrets: false,
    targetClusters: new Map(
      Array.from(options.settings.targetClusters, ([name, each]) => [
        name,
        { ...each, sealed: false, hasRecipients: false },
      ]),
    ),
  };
  const engine = engineFor({ ...options, settings }, input, undefined);
  const round = await engine.round(new Map(), {
    now: new Date(),
    onProgress,
  });

  const differences = extraObjects(round, options, input, engine.hooks);
  const warnings = [...round.warnings, ...(await staleLabels(round, input, client))];
  const compared = new Set<string>();
  let equal = 0;
  for (const { task, outcome, accepted } of round.decisions.values()) {
    if (outcome.outcome === 'failed') continue;
    const { provenance, run } = task;
    const objects = accepted
      .filter(({ role, cluster }) => role === 'object' && (!cluster || input.targets?.has(cluster)))
      .map(({ object }) => unmarked(object, provenance));
    // A patch is judged by its target, since the original controller made no carrier.
    const patches = run.emitted.flatMap(({ patch }) => patch ?? []);
    const note = (object: KubeObject, fields: FieldChange[] | undefined): void => {
      compared.add(provenance.generator);
      const about = { object: displayName(object), ...provenance };
      if (!fields) differences.push({ action: 'missing', ...about, fields: [], content: masked(object) });
      else if (fields.length > 0) differences.push({ action: 'differs', ...about, fields });
      else equal++;
    };
    for (const object of objects) note(object, await liveChanges(object, input));
    for (const patch of patches) note(patch, patchChanges(patch, input));
    for (const { metadataPatch } of run.emitted)
      if (metadataPatch) note(metadataPatch, keyDifferences(metadataPatch, input));
  }
  const unused = options.generators.map(({ name }) => name).filter((name) => !compared.has(name));
  return {
    round: { ...round, warnings },
    equal,
    unused,
    differences: differences.sort((a, b) => compareText(a.object, b.object)),
  };
}

/** What applying an object would change, masked, or undefined if the cluster lacks it. Throws if that is unknown. */
export async function liveChanges(object: KubeObject, input: Input): Promise<FieldChange[] | undefined> {
  const cluster = clusterOf(object);
  const from = cluster ? input.targets?.get(cluster) : input;
  const stored = from?.store.get(groupKind(object), object.metadata);
  const live = stored && isSecret(object) ? await from?.secret(object.metadata) : stored;
  if (!live) return undefined;
  const fields = unappliedFields(isUnsealed(live) ? asUnsealed(object) : object, live).flatMap(
    ({ field, before, after }) => {
      // What only a live item has is a default or somebody else's, but an item that only the live list has is a change.
      const inDetail = diffFields(before, after, field).filter(
        (each) => each.after !== undefined || isItem(each.field),
      );
      return inDetail.length > 0 ? inDetail : [{ field, before, after }];
    },
  );
  return isSecret(object) ? maskedFields(fields) : fields;
}

function isItem(field: string): boolean {
  return /[^"]\]$/.test(field);
}

export function patchChanges(patch: SourcePatch, input: Input): FieldChange[] | undefined {
  const live = input.store.get(groupKind(patch), patch.metadata);
  return live && diffFields(live.metadata, { ...live.metadata, ...additionsTo(live, patch) }, 'metadata');
}

/** The keys of a metadata patch that its target lacks, or undefined if the target is not there. */
export function keyDifferences(patch: KubeObject, input: Input): FieldChange[] | undefined {
  const live = input.store.get(groupKind(patch), patch.metadata);
  return (
    live &&
    missingFrom(live, patch).map(({ field, path, value }) => ({ field, before: valueAt(live, path), after: value }))
  );
}

/** Without the annotations that are our own bookkeeping. */
function unmarked(object: KubeObject, provenance: Provenance): KubeObject {
  const ours = [...Object.keys(annotationsFor(provenance)), ...(isSecret(object) ? [SYNC_OPTIONS] : [])];
  const annotations = withoutKeys(object.metadata.annotations, (key) => ours.includes(key));
  return { ...object, metadata: { ...object.metadata, annotations } };
}
