// Emits the patches to a source in the configured delivery.
import { partialManifestOf } from '../../appliers/partial-manifest';
import { displayName, idKey, idOf, withAnnotations } from '../../kube/objects';
import { carrierOf, patchOf, type SourcePatch } from '../../kube/patches/patches';
import { PATCHES_PREFIX } from '../../output/layout';
import { annotationsFor } from '../../output/provenance';
import { emitted, type Emitted } from '../emitted';
import { InvalidOutput } from '../hooks/hook-error';
import type { Emitter } from './emit';

export function emitPatches(
  patches: readonly SourcePatch[],
  emitter: Emitter,
  marks?: Record<string, string>,
): Emitted[] {
  const { source, settings } = emitter;
  for (const patch of patches) checkDeclared(patch, emitter);
  if (!source || patches.length === 0) return [];

  const annotations = { ...annotationsFor(emitter.provenance), ...marks };
  if (settings.patchDelivery === 'carrier') {
    return patches.map((patch) =>
      emitted('carrier', withAnnotations(carrierOf(patch, settings.carrierNamespace), annotations), { patch }),
    );
  }
  // The applier is one field manager, so all that it adds to an object must be in one manifest.
  const all = <T>(field: (patch: SourcePatch) => readonly T[] | undefined): T[] | undefined =>
    patches.some(field) ? patches.flatMap((patch) => field(patch) ?? []) : undefined;
  const patch = patchOf(source, {
    finalizers: all(({ metadata }) => metadata.finalizers),
    ownerReferences: all(({ metadata }) => metadata.ownerReferences),
  });
  const partial = emitted('partial', withAnnotations(partialManifestOf(patch), annotations), { patch });
  return [{ ...partial, key: PATCHES_PREFIX + partial.key, path: PATCHES_PREFIX + partial.path }];
}

function checkDeclared(patch: SourcePatch, { generator, source }: Emitter): void {
  const refuse = (problem: string): never => {
    throw new InvalidOutput(`generator ${generator.name} ${problem}`);
  };
  if (generator.type !== 'generator' || !source || idKey(idOf(patch)) !== idKey(idOf(source))) {
    return refuse(`patches ${displayName(patch)}; only the source can be a patch's target`);
  }
  const undeclared = patch.metadata.finalizers?.find((name) => !generator.finalizers?.includes(name));
  if (undeclared !== undefined) refuse(`adds the finalizer ${undeclared}; add it to "finalizers"`);
  if (patch.metadata.ownerReferences && !generator.addsOwners) refuse('adds an owner; declare "addsOwners: true"');
}
