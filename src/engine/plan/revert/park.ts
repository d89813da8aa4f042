// A roll-out may yet go back, so the kept values that it drops stay in git until it is complete.
import type { Secret } from '../../../kube/core';
import { idOf, isSecret } from '../../../kube/objects';
import { keptKeysIn } from '../../../output/kept-keys';
import { isManifest, keptPath } from '../../../output/layout';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';

export function parkKeptValues(builder: PlanBuilder, changes: readonly Change[]): Change[] {
  const { previous, stagings } = builder.inputs;
  return changes.flatMap(({ path, text, provenance, reverts }) => {
    const mayGoBack = provenance && stagings.get(provenance.generator)?.isOpen && builder.isLiving(provenance);
    const file = mayGoBack && isManifest(path) ? previous.at(path) : undefined;
    if (file?.type !== 'generated' || !isSecret(file.object)) return [];
    const staying = text === undefined ? [] : keptKeysIn(text);
    return (keptKeysIn(file.text) ?? Object.keys((file.object as Secret).data ?? {}))
      .filter((key) => staying?.includes(key) === false)
      .map((key) => keptPath(idOf(file.object), key))
      .filter((parked) => previous.files.get(parked) !== file.text)
      .map((parked): Change => ({ path: parked, text: file.text, action: 'recorded', object: parked, reverts }));
  });
}
