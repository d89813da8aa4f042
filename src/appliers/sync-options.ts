// Argo CD takes all the options for one object from a single annotation, which several of our steps add to.
import { withAnnotations, withoutAnnotations, type KubeObject } from '../kube/objects';

export const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';

/** The options in a value of the annotation, such as `Prune=false`. */
export function optionsIn(value = ''): string[] {
  return value.split(',').flatMap((option) => option.trim() || []);
}

export function hasSyncOption({ metadata }: KubeObject, option: string): boolean {
  return optionsIn(metadata.annotations?.[SYNC_OPTIONS]).includes(option);
}

/** Sets some options by name, removes those that are undefined, and leaves the others as they are. */
export function withSyncOptions(object: KubeObject, wanted: Readonly<Record<string, boolean | undefined>>): KubeObject {
  const others = optionsIn(object.metadata.annotations?.[SYNC_OPTIONS]).filter(
    (option) => !Object.hasOwn(wanted, option.replace(/=.*/, '')),
  );
  const set = Object.entries(wanted).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
  const options = [...others, ...set].join();
  return options ? withAnnotations(object, { [SYNC_OPTIONS]: options }) : withoutAnnotations(object, [SYNC_OPTIONS]);
}
