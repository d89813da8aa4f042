// A roll-out may yet go back, so the kept values that it drops or rotates stay in git until it is complete.
import type { Secret } from '../../../kube/core';
import { idOf, isSecret } from '../../../kube/objects';
import { readOutputFile } from '../../../output/generated-files';
import { keptKeysIn } from '../../../output/kept-keys';
import { keptVersionOf } from '../../../output/kept-versions';
import { isManifest, keptPath } from '../../../output/layout';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';

export function parkKeptValues(builder: PlanBuilder, changes: readonly Change[]): Change[] {
  const { previous, stagings } = builder.inputs;
  return changes.flatMap(({ path, text, provenance, reverts }) => {
    const mayGoBack = provenance && stagings.get(provenance.generator)?.isOpen && builder.isLiving(provenance);
    const file = mayGoBack && isManifest(path) ? previous.at(path) : undefined;
    if (file?.type !== 'generated' || !isSecret(file.object)) return [];
    const next = readOutputFile(path, text ?? null);
    const isLost = (key: string): boolean =>
      next.type !== 'generated' ||
      keptKeysIn(next.text)?.includes(key) === false ||
      keptVersionOf(next.object, key) !== (keptVersionOf(file.object, key) ?? keptVersionOf(next.object, key));
    return (keptKeysIn(file.text) ?? Object.keys((file.object as Secret).data ?? {}))
      .filter(isLost)
      .map((key) => keptPath(idOf(file.object), key))
      .filter((parked) => previous.files.get(parked) !== file.text)
      .map((parked): Change => ({ path: parked, text: file.text, action: 'recorded', object: parked, reverts }));
  });
}
