// Emits one carrier for each object that a run wants labels or annotations on.
import { isApplierKey } from '../../appliers/keys';
import { Field } from '../../kube/checks/field';
import { checkAnnotations, checkLabels } from '../../kube/checks/metadata';
import { entriesOf, metadataCarrierOf, metadataPatchOf, type Entry } from '../../kube/patches/metadata-patch';
import { displayName, groupKind, idKey, idOf, withAnnotations, type KubeObject } from '../../kube/objects';
import { annotationsFor } from '../../output/provenance';
import { emitted, type Emitted } from '../emitted';
import { InvalidOutput } from '../hooks/hook-error';
import { checkNamespace, type Emitter } from './emit';

export function emitMetadataPatches(patches: readonly KubeObject[], emitter: Emitter): Emitted[] {
  const { generator, provenance, settings } = emitter;
  // The first name stays, so that renaming a generator renames no carrier.
  const author = JSON.stringify([generator.formerNames?.[0] ?? generator.name, provenance.source, provenance.part]);
  return mergedByTarget(patches).map((metadataPatch) => {
    check(metadataPatch, emitter);
    const carrier = metadataCarrierOf(metadataPatch, author, settings.carrierNamespace);
    return emitted('carrier', withAnnotations(carrier, annotationsFor(provenance)), { metadataPatch });
  });
}

function mergedByTarget(patches: readonly KubeObject[]): KubeObject[] {
  const targets = new Map<string, { target: KubeObject; entries: Map<string, Entry> }>();
  for (const patch of patches) {
    const key = idKey(idOf(patch));
    const { entries } = targets.get(key) ?? { entries: new Map<string, Entry>() };
    for (const entry of entriesOf(patch)) {
      if ((entries.get(entry.field) ?? entry).value !== entry.value)
        throw new InvalidOutput(`two patches give ${entry.field} of ${displayName(patch)} different values; keep one`);
      entries.set(entry.field, entry);
    }
    if (entries.size > 0) targets.set(key, { target: patch, entries });
  }
  return Array.from(targets.values(), ({ target, entries }) => metadataPatchOf(target, [...entries.values()]));
}

function check(patch: KubeObject, emitter: Emitter): void {
  const { generator } = emitter;
  if (!generator.patches?.some(({ id }) => id === groupKind(patch))) {
    throw new InvalidOutput(
      `generator ${generator.name} patches ${groupKind(patch)} without declaring it; add it to "patches"`,
    );
  }
  checkNamespace(idOf(patch), emitter);

  const problems: string[] = [];
  const entries = entriesOf(patch);
  for (const map of new Set(entries.map(({ path }) => path.slice(0, -1).join('.')))) {
    const field = map.split('.').reduce((parent, key) => parent.at(key), new Field(patch, problems));
    (map.endsWith('labels') ? checkLabels : checkAnnotations)(field);
  }
  for (const { path, field } of entries) {
    const key = String(path.at(-1));
    if (isApplierKey(key) && !generator.applierKeys?.includes(key))
      problems.push(`${field} steers an applier; leave it out, or list it in "applierKeys"`);
  }
  if (problems.length > 0) throw new InvalidOutput(`the patch to ${displayName(patch)}: ${problems.join('; ')}`);
}
