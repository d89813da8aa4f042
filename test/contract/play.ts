// Plays a history in a world, real or simulated, and holds what is seen after each step to the table.
import type { ApplierName } from '../../src/appliers/applier';
import type { Verdict } from '../../src/appliers/verdict';
import { isTerminating, type KubeObject } from '../../src/kube/objects';
import type { Cascade } from '../../src/testing/memory-cluster';

/** A cluster, a repository and an applier. A history has one namespace in it. */
export interface World {
  readonly applier: ApplierName;
  /** Replaces all files, and returns the commit's id. */
  commit(manifests: readonly KubeObject[]): Promise<string>;
  /** Returns the uid. */
  create(object: KubeObject): Promise<string>;
  patch(object: KubeObject, patch: object): Promise<void>;
  delete(object: KubeObject, cascade: Cascade): Promise<void>;
  /** From now on, an admission policy refuses the ConfigMaps that have this value. */
  forbid(value: string): Promise<void>;
  /** Calls `check` once the applier and the garbage collector have seen all that has happened. */
  atRest(
    check: (objects: readonly KubeObject[], namespace: KubeObject | undefined, verdict: Verdict) => void,
  ): Promise<void>;
}

export interface Stage {
  readonly world: World;
  /** The ids so far. */
  readonly commits: string[];
  /** By name, as last seen. */
  readonly uids: Map<string, string>;
  /** Puts an object in the history's namespace, and gives its owners their uids. */
  readonly placed: (object: KubeObject) => KubeObject;
}

export type Act = (stage: Stage) => Promise<unknown>;

/** What is done, and then what is seen: under both appliers, or under each. */
export type Step = readonly [...Act[], string | Readonly<Record<ApplierName, string>>];

export interface History {
  readonly title: string;
  readonly steps: readonly Step[];
}

export async function play({ steps }: History, world: World, namespace: string): Promise<void> {
  const commits: string[] = [];
  const uids = new Map<string, string>();
  const placed = (object: KubeObject): KubeObject => {
    const { kind, metadata } = object;
    const ownerReferences = metadata.ownerReferences?.map((owner) => ({ ...owner, uid: uids.get(owner.name) }));
    const place = kind === 'Namespace' ? { name: namespace } : { namespace, ownerReferences };
    return JSON.parse(JSON.stringify({ ...object, metadata: { ...metadata, ...place } }));
  };

  await world.create(placed({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }));
  for (const [index, step] of steps.entries()) {
    for (const act of step.slice(0, -1) as Act[]) await act({ world, commits, uids, placed });
    const seen = step.at(-1);
    const expected = typeof seen === 'string' ? seen : seen[world.applier];
    await world.atRest((objects, home, verdict) => {
      const described = objects.map((object) => describeObject(object, uids.get(object.metadata.name))).sort();
      const where = !home ? 'no namespace: ' : isTerminating(home) ? 'namespace terminating: ' : '';
      const actual = `${where}${described.join(' ') || 'nothing'} | ${describeVerdict(verdict, commits)}`;
      expect(`step ${index + 1}: ${actual}`).toBe(`step ${index + 1}: ${expected}`);
      for (const { metadata } of objects) uids.set(metadata.name, metadata.uid);
    });
  }
}

function describeObject(object: KubeObject & { data?: Record<string, string> }, lastUid: string | undefined): string {
  const { name, uid, ownerReferences = [] } = object.metadata;
  const { value, ...others } = object.data ?? {};
  const text = object.kind === 'Secret' ? Buffer.from(value, 'base64').toString() : value;
  const notes = [
    ...Object.keys(others).map((key) => `+${key}`),
    ...ownerReferences.map((owner) => `of:${owner.name}`),
    ...(isTerminating(object) ? ['terminating'] : []),
    ...(lastUid !== undefined && lastUid !== uid ? ['new-uid'] : []),
  ];
  return `${name}=${text}${notes.length > 0 ? `(${notes})` : ''}`;
}

function describeVerdict({ applied, tried, refusals, tracked, outage, busy }: Verdict, commits: string[]): string {
  const names = (mentions: Verdict['tracked']) => mentions.map(({ name }) => name).sort();
  return [
    applied ? `applied ${commits.indexOf(applied) + 1}` : 'none applied',
    tried && tried !== applied && `tried ${commits.indexOf(tried) + 1}`,
    refusals.length > 0 && `refused ${names(refusals).join('+')}`,
    tracked?.length && `tracks ${names(tracked).join('+')}`,
    outage && 'outage',
    busy && 'busy',
  ]
    .filter(Boolean)
    .join(', ');
}
