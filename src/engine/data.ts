// What cannot be made again, and so is deleted only on purpose.
import type { Generator, Guard } from '../api/generator';
import { isDataKind } from '../kube/data';
import type { Kind } from '../kube/kinds';
import type { Settings } from './settings';

export function guardOf(generator: Generator, { guards }: Settings): Guard {
  return { ...generator.guard, ...guards[generator.name] };
}

export function isData(kindId: string, hasKeptValue: boolean, { protectedKinds, disposableKinds }: Guard): boolean {
  const isAmong = (kinds: readonly Kind[] = []): boolean => kinds.some(({ id }) => id === kindId);
  return !isAmong(disposableKinds) && (hasKeptValue || isDataKind(kindId) || isAmong(protectedKinds));
}
