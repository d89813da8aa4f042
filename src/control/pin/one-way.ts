// What cannot be done twice or undone, and so is left as it is by a pin of its source.
import { guardOf, isData } from '../../engine';
import { Namespace } from '../../kube/core';
import { isDataKind } from '../../kube/data';
import { groupKind } from '../../kube/objects';
import type { GeneratedFile } from '../../output/generated-files';
import type { PinContext } from './context';
import { keptKeysOf } from './kept-values';
import { generatorOf } from './output';

/** A disposable kind counts too, since it would be made anew when the pin ends. */
export function holdsData(file: GeneratedFile, { generators, settings }: PinContext): boolean {
  const generator = generatorOf(file, generators);
  const { protectedKinds } = generator ? guardOf(generator, settings) : {};
  return isData(groupKind(file.object), keptKeysOf(file).length > 0, { protectedKinds });
}

/** A volume cannot shrink, and an earlier schema would drop the fields that are stored since. */
export function onlyGrows({ object }: GeneratedFile): boolean {
  return isDataKind(groupKind(object)) && groupKind(object) !== Namespace.id;
}
