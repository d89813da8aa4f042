// What cannot be made again, and so is deleted only on purpose.
import type { Generator, Guard } from '../../../api/generator';
import { own } from '../../../json';
import type { Secret } from '../../../kube/core';
import { isDataKind } from '../../../kube/data';
import type { Kind } from '../../../kube/kinds';
import { groupKind, isSecret, type KubeObject } from '../../../kube/objects';
import type { GeneratedFile } from '../../../output/generated-files';
import { keptKeysIn } from '../../../output/kept-keys';
import { isManifest } from '../../../output/layout';
import type { Environment } from '../../environment';
import type { Settings } from '../../settings';
import type { SourceSet } from '../../synth/source-set';
import type { Decision, Task } from '../../task';
import type { Change } from '../plan';

type Inputs = Pick<Environment, 'settings' | 'previous'> & {
  readonly sourceSetsByName: ReadonlyMap<string, SourceSet>;
};

export function guardOf(generator: Generator, { guards }: Settings): Guard {
  return { ...generator.guard, ...guards[generator.name] };
}

export function holdsData({ path, text, object, provenance }: GeneratedFile, inputs: Inputs): boolean {
  const generator = inputs.sourceSetsByName.get(provenance.generator)?.generator;
  const { protectedKinds, disposableKinds } = generator ? guardOf(generator, inputs.settings) : {};
  const kindId = groupKind(object);
  const isAmong = (kinds: readonly Kind[] = []): boolean => kinds.some(({ id }) => id === kindId);
  if (!isManifest(path) || isAmong(disposableKinds)) return false;
  return isDataKind(kindId) || isAmong(protectedKinds) || (isSecret(object) && keptKeysIn(text)?.length !== 0);
}

/** The keys whose kept values an update takes out of a Secret, and that no Secret of its source has from then on. */
export async function keptKeysLostBy(
  { path, text = '', action }: Change,
  planning: { readonly inputs: Inputs; decisionOn(task: Task): Decision },
): Promise<string[]> {
  const { inputs } = planning;
  const [before, after] = [inputs.previous.files.get(path) ?? '', keptKeysIn(text)];
  const dropped = keptKeysIn(before)?.filter((key) => !after?.includes(key));
  const file = action === 'changed' && after && dropped?.length !== 0 ? inputs.previous.at(path) : undefined;
  if (file?.type !== 'generated' || !holdsData(file, inputs)) return [];

  const source = inputs.sourceSetsByName.get(file.provenance.generator)?.sources.get(file.provenance.source);
  const secrets = (source?.tasks ?? [])
    .flatMap((task) => planning.decisionOn(task).accepted)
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
