// Follows the objects of Argo CD or of Flux, and keeps a reading of each that may apply the output.
import { APPLIER_NAMESPACES, type ApplierName } from '../appliers/applier';
import { GitRepository } from '../appliers/flux';
import { repositoryKeyOf } from '../appliers/place';
import { mayConcern, readingOf, verdictKinds, type Place, type Reading } from '../appliers/verdicts';
import type { ClusterClient } from '../cluster/client';
import { sameJson } from '../json';
import { groupOf, refKey, type KubeObject } from '../kube/objects';
import type { ObjectStore } from '../kube/store';
import { withMemory } from './verdict-memory';

/** Without a namespace, it is the whole cluster. */
export interface Reach {
  readonly namespace?: string;
}

/** Where these credentials can read an applier's objects. `namespace` is the one that the user has named. */
export async function reachOf(
  client: ClusterClient,
  applier: ApplierName,
  namespace: string | undefined,
): Promise<Reach | 'absent' | 'forbidden'> {
  const kinds = verdictKinds(applier);
  for (const kind of kinds) if (!(await client.isInstalled(kind))) return 'absent';
  const may = async (verb: string, namespace?: string): Promise<boolean> => {
    const asked = kinds.map((kind) =>
      client.can({ verb, group: groupOf(kind.apiVersion), resource: kind.plural, namespace }),
    );
    return (await Promise.all(asked)).every(Boolean);
  };
  if (namespace === undefined && (await may('list')) && (await may('watch'))) return {};
  const home = namespace ?? APPLIER_NAMESPACES[applier];
  return (await may('list', home)) ? { namespace: home } : 'forbidden';
}

/** Leaves only the name of an object that is not about the output, so that its changes are none to the store. */
export function trimmed(object: KubeObject, place: Place): KubeObject {
  const { apiVersion, kind, metadata } = object;
  if (mayConcern(object, place)) return object;
  return { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace } };
}

/** The readings of a store, of which only those of the objects that change are made again. */
export class Readings {
  /** Why there are none. */
  problem: string | undefined = 'the store has not been read';
  private readonly byKey = new Map<string, Reading>();

  constructor(
    private readonly applier: ApplierName,
    private readonly store: ObjectStore,
    private readonly place: Place,
  ) {
    this.update();
  }

  get all(): Reading[] {
    return [...this.byKey.values()];
  }

  /** Takes the store's changes, and says whether there is news. */
  update(): boolean {
    const { applier, store, problem: before } = this;
    const changes = store.takeChanges();
    this.problem = this.findProblem();
    if (this.problem) this.byKey.clear();
    if (this.problem) return this.problem !== before;

    const { id } = verdictKinds(applier)[0];
    const objects = store.objects(id);
    const keys = new Set(before ? objects.keys() : []);
    for (const { kindId, before, after } of changes) {
      const changed = after ?? before;
      if (!changed) continue;
      const key = refKey(changed.metadata);
      if (kindId === id) keys.add(key);
      else for (const [user, object] of objects) if (repositoryKeyOf(object) === key) keys.add(user);
    }
    return [...keys].filter((key) => this.read(key, objects.get(key))).length > 0 || before !== undefined;
  }

  private read(key: string, object: KubeObject | undefined): boolean {
    const before = this.byKey.get(key);
    const now = object && readingOf(this.applier, object, this.store.objects(GitRepository.id), this.place);
    if (!now) return this.byKey.delete(key);
    // What it has said of another repository does not carry over.
    const earlier = before?.remote.id === now.remote.id ? before.verdicts : [];
    const reading = { ...now, verdicts: now.verdicts.map((verdict, i) => withMemory(verdict, earlier[i])) };
    this.byKey.set(key, reading);
    return !sameJson(reading, before);
  }

  private findProblem(): string | undefined {
    for (const { id } of verdictKinds(this.applier)) {
      const known = this.store.stateOf(id);
      if (known.state === 'unreadable') return known.reason;
      if (known.state === 'not-installed') return `the cluster does not serve ${id}; check --applier`;
    }
    return undefined;
  }
}
