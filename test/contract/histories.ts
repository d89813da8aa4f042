// What Kubernetes, Argo CD and Flux do, as short histories. The real ones and the simulated ones are both held to them.
//
// After each step comes all that is seen: the objects, a bar, and the verdict as the sidecar reads it. `a=1` is an object
// and its value. In brackets are its other keys (`+note`), its owners (`of:source`), `terminating`, and `new-uid` if it
// is not the object that last had the name. Commits are counted from 1, and `tracks` has what Flux would prune.
import { neverPruned } from '../../src/appliers/retention';
import { appliedServerSide, passedOver, replacedWhole, steered } from '../../src/appliers/steering';
import type { KubeObject } from '../../src/kube/objects';
import type { Cascade } from '../../src/testing/memory-cluster';
import type { Act, History } from './play';

function map(name: string, value: string | number = 1, others = {}): KubeObject {
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name },
    data: { value: `${value}`, ...others },
  } as KubeObject;
}

function secret(name: string, value = 1): KubeObject {
  const data = { value: Buffer.from(`${value}`).toString('base64') };
  return appliedServerSide({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name },
    type: 'Opaque',
    data,
  } as KubeObject);
}

const NAMESPACE = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'own' } };

const withMetadata = (object: KubeObject, more: object) => ({ ...object, metadata: { ...object.metadata, ...more } });
const ownersNamed = (...names: string[]) =>
  names.map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', name, blockOwnerDeletion: true }));
const owned = (object: KubeObject, ...owners: string[]) =>
  withMetadata(object, { ownerReferences: ownersNamed(...(owners.length > 0 ? owners : ['source'])) });
const held = (object: KubeObject) => withMetadata(object, { finalizers: ['example.com/hold'] });
const immutable = (object: KubeObject) => steered({ ...object, immutable: true } as KubeObject, undefined, true);

/** The files of the new commit, all of them. */
const commit =
  (...manifests: KubeObject[]): Act =>
  async ({ world, commits, placed }) =>
    commits.push(await world.commit(manifests.map(placed)));
const create =
  (object: KubeObject): Act =>
  async ({ world, uids, placed }) =>
    uids.set(object.metadata.name, await world.create(placed(object)));
const patch =
  (name: string, fields: object): Act =>
  ({ world, placed }) =>
    world.patch(placed(map(name)), fields);
const remove =
  (target: string | KubeObject, cascade: Cascade = 'background'): Act =>
  ({ world, placed }) =>
    world.delete(placed(typeof target === 'string' ? map(target) : target), cascade);
const forbid =
  (value: string): Act =>
  ({ world }) =>
    world.forbid(value);
const edit = (name: string, data: object) => patch(name, { data });
const release = (name: string) => patch(name, { metadata: { finalizers: null } });

const [a, b, c, source] = ['a', 'b', 'c', 'source'].map((name) => map(name));
const each = (argoCd: string, flux: string) => ({ 'argo-cd': argoCd, flux });

export const HISTORIES: readonly History[] = [
  {
    title: 'a deleted Namespace takes its objects, waits for a finalizer, and takes no new object',
    steps: [
      [create(held(b)), commit(a), 'a=1 b=1 | applied 1'],
      [remove(NAMESPACE), 'namespace terminating: b=1(terminating) | applied 1, outage'],
      [release('b'), 'no namespace: nothing | applied 1, outage'],
      [commit(), 'no namespace: nothing | applied 2'],
    ],
  },
  {
    title: 'a terminating Namespace that is in git holds up Flux, and not Argo CD',
    steps: [
      [commit(NAMESPACE, held(a)), 'a=1 | applied 1'],
      [
        remove(NAMESPACE),
        commit(NAMESPACE, held(map('a', 2))),
        each(
          'namespace terminating: a=2(terminating) | applied 2',
          'namespace terminating: a=1(terminating) | applied 1, tried 2, outage',
        ),
      ],
    ],
  },
  {
    title: 'objects are created, updated and pruned, down to the last',
    steps: [
      [commit(map('a', 1, { note: 'x' }), b), 'a=1(+note) b=1 | applied 1'],
      [commit(map('a', 2), c), 'a=2 c=1 | applied 2'],
      [commit(), 'nothing | applied 3'],
    ],
  },
  {
    title: "an object that was there is adopted, and others' objects and keys stay",
    steps: [
      [create(map('a', 0, { note: 'x' })), create(b), commit(a), 'a=1(+note) b=1 | applied 1'],
      [commit(), 'b=1 | applied 2'],
    ],
  },
  {
    title: 'drift is repaired, and a deleted object without an owner is made again',
    steps: [
      [commit(a, b), 'a=1 b=1 | applied 1'],
      [edit('a', { value: '9', note: 'x' }), remove('b'), 'a=1(+note) b=1(new-uid) | applied 1'],
    ],
  },
  {
    title: 'Argo CD prunes an owned object only once it has lost its owner, and Flux at once',
    steps: [
      [
        create(source),
        commit(owned(a), owned(b), owned(secret('c'))),
        'a=1(of:source) b=1(of:source) c=1(of:source) source=1 | applied 1',
      ],
      [
        commit(map('b', 2), replacedWhole(secret('c', 2))),
        each('a=1(of:source) b=2 c=2 source=1 | applied 2', 'b=2 c=2 source=1 | applied 2'),
      ],
      [commit(), each('a=1(of:source) source=1 | applied 3', 'source=1 | applied 3')],
      [remove('source', 'orphan'), 'nothing | applied 3'],
    ],
  },
  {
    title: 'a change to owners alone is not applied, even beside a change to another object',
    steps: [
      [create(source), commit(owned(a), b, c), 'a=1(of:source) b=1 c=1 source=1 | applied 1'],
      [commit(a, owned(b), map('c', 2)), 'a=1(of:source) b=1 c=2 source=1 | applied 2'],
      [commit(map('a', 2), owned(map('b', 2)), map('c', 2)), 'a=2 b=2(of:source) c=2 source=1 | applied 3'],
    ],
  },
  {
    title: 'a change to finalizers alone is applied by Argo CD, and not by Flux',
    steps: [
      [commit(a), 'a=1 | applied 1'],
      [commit(held(a)), 'a=1 | applied 2'],
      [remove('a'), each('a=1(terminating) | applied 2', 'a=1(new-uid) | applied 2')],
    ],
  },
  {
    title: 'the never-prune marks keep an object, if they were applied',
    steps: [
      [commit(neverPruned(a), neverPruned(b), c), 'a=1 b=1 c=1 | applied 1'],
      [commit(b), 'a=1 b=1 | applied 2'],
      [commit(), 'a=1 | applied 3'],
    ],
  },
  {
    title: 'an object that is passed over is not updated or repaired, and is still pruned',
    steps: [
      [commit(a, b), 'a=1 b=1 | applied 1'],
      [
        commit(passedOver(map('a', 2)), passedOver(b), passedOver(c)),
        each('a=1 b=1 | applied 2', 'a=1 b=1 c=1 | applied 2'),
      ],
      [edit('a', { value: '9' }), remove('b'), each('a=9 | applied 2', 'a=9 b=1(new-uid) c=1 | applied 2')],
      [commit(), 'nothing | applied 3'],
    ],
  },
  {
    title: 'beside refused objects Argo CD prunes and applies the rest, and Flux does nothing',
    steps: [
      [forbid('bad'), commit(a, b, c), 'a=1 b=1 c=1 | applied 1'],
      [
        commit(map('a', 2), map('b', 'bad'), map('d', 1)),
        each(
          'a=2 b=1 d=1 | applied 1, tried 2, refused b',
          'a=1 b=1 c=1 | applied 1, tried 2, refused b, tracks a+b+c',
        ),
      ],
      [commit(map('a', 2), b, map('d', 1)), 'a=2 b=1 d=1 | applied 3'],
    ],
  },
  {
    title: 'while a commit is refused, Argo CD repairs drift with each retry, and Flux does not',
    steps: [
      [forbid('bad'), commit(a), 'a=1 | applied 1'],
      [
        commit(a, map('b', 'bad')),
        each('a=1 | applied 1, tried 2, refused b', 'a=1 | applied 1, tried 2, refused b, tracks a'),
      ],
      [
        edit('a', { value: '9' }),
        each('a=1 | applied 1, tried 2, refused b', 'a=9 | applied 1, tried 2, refused b, tracks a'),
      ],
      [commit(a), 'a=1 | applied 3'],
    ],
  },
  {
    title: 'a policy against an unchanged object stops Flux at once, and Argo CD once it has to repair that object',
    steps: [
      [commit(map('a', 'bad'), b), 'a=bad b=1 | applied 1'],
      [
        forbid('bad'),
        commit(map('a', 'bad'), map('b', 2)),
        each('a=bad b=2 | applied 2', 'a=bad b=1 | applied 1, tried 2, refused a, tracks a+b'),
      ],
      [remove('a'), each('b=2 | applied 2, refused a', 'b=1 | applied 1, tried 2, refused a, tracks a+b')],
      [
        edit('b', { value: '9' }),
        each('b=9 | applied 2, refused a', 'b=9 | applied 1, tried 2, refused a, tracks a+b'),
      ],
      [
        commit(map('a', 'bad'), map('b', 3)),
        each('b=9 | applied 2, tried 3, refused a', 'b=9 | applied 1, tried 3, refused a, tracks a+b'),
      ],
      [commit(a, map('b', 3)), 'a=1(new-uid) b=3 | applied 4'],
    ],
  },
  {
    title: 'a pruned object with a finalizer holds up no later commit',
    steps: [
      [commit(held(a), b), 'a=1 b=1 | applied 1'],
      [commit(map('b', 2)), 'a=1(terminating) b=2 | applied 2'],
      [commit(map('b', 3)), 'a=1(terminating) b=3 | applied 3'],
      [release('a'), 'b=3 | applied 3'],
    ],
  },
  {
    title: 'a sync that prunes an object with a finalizer, is refused one and applies another keeps Argo CD busy',
    steps: [
      [forbid('bad'), commit(held(a)), 'a=1 | applied 1'],
      [
        commit(map('b', 'bad')),
        each('a=1(terminating) | applied 1, tried 2, refused b', 'a=1 | applied 1, tried 2, refused b, tracks a'),
      ],
      [
        commit(map('b', 'bad'), c),
        each(
          'a=1(terminating) c=1 | applied 1, tried 3, refused b, busy',
          'a=1 | applied 1, tried 3, refused b, tracks a',
        ),
      ],
      [
        commit(b, c),
        each('a=1(terminating) c=1 | applied 1, tried 3, refused b, busy', 'a=1(terminating) b=1 c=1 | applied 4'),
      ],
      [release('a'), 'b=1 c=1 | applied 4'],
    ],
  },
  {
    title: 'Argo CD prunes in the foreground, and Flux in the background',
    steps: [
      [commit(a), 'a=1 | applied 1'],
      [
        create(held(owned(b, 'a'))),
        commit(),
        each('a=1(terminating) b=1(of:a,terminating) | applied 2', 'b=1(of:a,terminating) | applied 2'),
      ],
      [release('b'), 'nothing | applied 2'],
    ],
  },
  {
    title: 'an immutable object with the marks for it is made anew when it changes',
    steps: [
      [commit(immutable(a), immutable(b)), 'a=1 b=1 | applied 1'],
      [commit(immutable(map('a', 2)), immutable(b)), 'a=2(new-uid) b=1 | applied 2'],
    ],
  },
  {
    title: 'an object with those marks is deleted when a policy calls its change invalid',
    steps: [
      [forbid('bad'), commit(immutable(a)), 'a=1 | applied 1'],
      [
        commit(immutable(map('a', 'bad'))),
        each('a=1(new-uid) | applied 1, tried 2, refused a', 'nothing | applied 1, tried 2, refused a, tracks a'),
      ],
    ],
  },
  {
    title: 'a background deletion takes dependents once the owner has gone, but for those with another owner',
    steps: [
      [
        create(held(source)),
        create(c),
        commit(owned(a), owned(b, 'source', 'c')),
        'a=1(of:source) b=1(of:source,of:c) c=1 source=1 | applied 1',
      ],
      [
        remove('source'),
        commit(passedOver(owned(a)), owned(b, 'source', 'c')),
        'a=1(of:source) b=1(of:source,of:c) c=1 source=1(terminating) | applied 2',
      ],
      [release('source'), 'b=1(of:c) c=1 | applied 2'],
    ],
  },
  {
    title: "a foreground deletion takes dependents at once, in spite of the owner's finalizer, and waits for theirs",
    steps: [
      [
        ...[held(source), owned(a), owned(map('d')), held(owned(b, 'a'))].map(create),
        commit(),
        'a=1(of:source) b=1(of:a) d=1(of:source) source=1 | applied 1',
      ],
      [
        remove('source', 'foreground'),
        'a=1(of:source,terminating) b=1(of:a,terminating) source=1(terminating) | applied 1',
      ],
      [release('b'), 'source=1(terminating) | applied 1'],
    ],
  },
  {
    title: 'an orphaned object stays without its owner, even when another object changes',
    steps: [
      [create(source), commit(owned(a), b), 'a=1(of:source) b=1 source=1 | applied 1'],
      [remove('source', 'orphan'), 'a=1 b=1 | applied 1'],
      [commit(owned(a), map('b', 2)), 'a=1 b=2 | applied 2'],
    ],
  },
];
