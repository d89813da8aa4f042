// An object whose kind or group is misspelt is passed over like any that no generator reads. Its source then seems deleted.
import * as core from '../kube/core';
import type { Kind } from '../kube/kinds';
import { groupKind, groupOf, isKubeObject, parseName, type KubeObject } from '../kube/objects';
import { distance } from '../spelling';
import type { Manifest } from './manifest-text';
import { append } from '../maps';

const MAX_TYPOS = 2;
/** Enough for `.com` in the place of `.org`. */
const MAX_TYPOS_IN_GROUP = 3;
/** A ServiceAccount is no misspelt Service. */
const BUILT_IN = new Set(Object.values(core).map(({ id }) => id));

/** Goes by the source's name, since other groups may well have a kind that is called the same. */
export function lookalikesAmong(
  manifests: readonly Manifest[],
  kinds: ReadonlyMap<string, Kind>,
): (source: string) => string | undefined {
  const unread = new Map<string, Manifest[]>();
  for (const manifest of manifests.filter(({ object }) => isKubeObject(object) && !kinds.has(groupKind(object)))) {
    const { name } = manifest.object.metadata;
    append(unread, name, manifest);
  }
  return (source) => {
    const { kind: kindName, ref } = parseName(source);
    const kind = [...kinds.values()].find((each) => each.kind === kindName);
    const found = unread.get(String(ref.at(-1)))?.find(({ object }) => {
      const isElsewhere = ref.length > 1 && (object.metadata.namespace ?? ref[0]) !== ref[0];
      return kind && !isElsewhere && resembles(object, kind);
    });
    return (
      found &&
      `${source} is missing, and ${found.place} has ${found.object.apiVersion} ${found.object.kind} under its name; ` +
        `if that is meant to be it, write ${kind?.apiVersion} ${kindName}`
    );
  };
}

/** A kind with a slip in it may be in any group. One with a word more or less, as `WebSite`, must be in a similar one. */
function resembles(object: KubeObject, { apiVersion, kind, plural }: Kind): boolean {
  if (object.kind !== kind && BUILT_IN.has(groupKind(object))) return false;
  const [given, meant] = [object.kind.toLowerCase(), kind.toLowerCase()];
  if (given === plural || distance(given, meant, MAX_TYPOS) <= MAX_TYPOS) return true;
  const typos = distance(groupOf(object.apiVersion), groupOf(apiVersion), MAX_TYPOS_IN_GROUP);
  return typos <= MAX_TYPOS_IN_GROUP && (given.includes(meant) || meant.includes(given));
}
