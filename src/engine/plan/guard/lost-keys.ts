import { own } from '../../../json';
import type { Secret } from '../../../kube/core';
import { isSecret, type KubeObject } from '../../../kube/objects';
import { keptKeysIn } from '../../../output/kept-keys';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';

/** The keys whose kept values an update takes out of a Secret, and that no Secret of its source has from then on. */
export async function keptKeysLostBy({ path, text = '', action }: Change, builder: PlanBuilder): Promise<string[]> {
  const { inputs } = builder;
  const [before, after] = [inputs.previous.files.get(path) ?? '', keptKeysIn(text)];
  const dropped = keptKeysIn(before)?.filter((key) => !after?.includes(key));
  const file = action === 'changed' && after && dropped?.length !== 0 ? inputs.previous.at(path) : undefined;
  if (file?.type !== 'generated' || !builder.holdsData(file)) return [];

  const source = inputs.sourceSetsByName.get(file.provenance.generator)?.sources.get(file.provenance.source);
  const secrets = (source?.tasks ?? [])
    .flatMap((task) => builder.decisionOn(task).accepted)
    .filter(({ role, object }) => role === 'object' && isSecret(object));
  const values = new Set(secrets.flatMap(({ object }) => Object.values(dataOf(object))));
  const old = dataOf((await inputs.previous.decrypt(file)).secret);
  // Where the file does not say which keys are kept, a value that changes is taken to be derived.
  const next = secrets.find((each) => each.path === path)?.object;
  const keys = dropped ?? Object.keys(old).filter((key) => next && own(dataOf(next), key) === undefined);
  return keys.filter((key) => !values.has(own(old, key) ?? ''));
}

function dataOf(secret: KubeObject): Readonly<Record<string, string>> {
  return (secret as Secret).data ?? {};
}
