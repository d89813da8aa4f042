// An object whose kind or group is misspelt is passed over like any that no generator reads. Its source then seems deleted.
import type { Kind } from '../kube/kinds';
import { groupKind, groupOf, isKubeObject, parseName } from '../kube/objects';
import { distance } from '../spelling';
import type { Manifest } from './manifest-text';

const MAX_TYPOS = 2;

/** Goes by the source's name, since other groups may well have a kind that is called the same. */
export function lookalikesAmong(
  manifests: readonly Manifest[],
  kinds: ReadonlyMap<string, Kind>,
): (source: string) => string | undefined {
  const unread = new Map<string, Manifest[]>();
  for (const manifest of manifests.filter(({ object }) => isKubeObject(object) && !kinds.has(groupKind(object)))) {
    const { name } = manifest.object.metadata;
    if (!unread.get(name)?.push(manifest)) unread.set(name, [manifest]);
  }
  return (source) => {
    const { kind: kindName, ref } = parseName(source);
    const kind = [...kinds.values()].find((each) => each.kind === kindName);
    const found = unread.get(String(ref.at(-1)))?.find(({ object }) => {
      if (!kind || (ref.length > 1 && (object.metadata.namespace ?? 'default') !== ref[0])) return false;
      const isSameGroup = groupOf(object.apiVersion) === groupOf(kind.apiVersion);
      return object.kind === kindName || (isSameGroup && distance(object.kind, kindName, MAX_TYPOS) <= MAX_TYPOS);
    });
    return (
      found &&
      `${source} is missing, and ${found.place} has ${found.object.apiVersion} ${found.object.kind} under its name; ` +
        `if that is meant to be it, write ${kind?.apiVersion} ${kindName}`
    );
  };
}
