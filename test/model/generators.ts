// The model's generators. They emit what `wants.ts` says, and write their result to the source's status.
import {
  ConfigMap,
  defineAggregate,
  defineGenerator,
  defineKind,
  FinalizerPatch,
  Manifest,
  MetadataPatch,
  Namespace,
  ownedBy,
  PersistentVolumeClaim,
  retain,
  rollout,
  Secret,
  Service,
  TargetCluster,
  waiting,
} from '../../src/index';
import { isTerminating } from '../../src/kube/objects';
import type { Features } from './features';
import {
  asksFor,
  backupOf,
  CONTENT,
  FIRST_VERSION,
  keeperWish,
  mainWish,
  partsOf,
  partWant,
  ROLE,
  TARGETS,
  type Version,
  type Want,
} from './wants';

const TYPE = { apiVersion: 'example.com/v1', kind: 'Widget', plural: 'widgets' };
/** With a CRD of its own, it gets the default status. It has no schema, so that a history can write any spec. */
export const Widget = { ...defineKind(TYPE), crd: { spec: { versions: [] } } };

/** It is in every value of every Secret. */
export const PLANTED = 'planted-secret-value';
export const FINALIZER = 'example.com/in-use';
/** Those that the sidecar adds and releases. */
export const isOurFinalizer = (name: string): boolean => name === FINALIZER || name.startsWith('cdk8s-derive/');
/** With a tight guard, how many objects of one generator and kind may be removed, or changed, in an hour. */
export const BUDGET = 2;

export const labelOf = (source): string => `example.com/${source.metadata.name}`;

const LIMIT = { count: BUDGET, fraction: 0 };

/** `release` has the version of `first`, or the two of its roll-out. */
export function generatorsOf(features: Features, release: readonly Version[]) {
  const [from, to] = release.map((version) => main('first', version, features));
  const waves = [{ selector: { matchLabels: { tier: 'canary' } } }];
  return [
    to ? rollout({ from, to, waves, soak: '1m', version: release[1].id }) : from,
    ...(features.includes('moves') ? [main('second', FIRST_VERSION, features)] : []),
    ...(features.includes('patches') ? [keeper(features), labeller(features)] : []),
    ...(features.includes('parts') ? [fanOut(features)] : []),
    ...(features.includes('aggregates') ? [aggregate] : []),
  ];
}

function widgets(name: string, features: Features, props) {
  return defineGenerator({
    name,
    for: Widget,
    reads: [Service],
    creates: [ConfigMap],
    guard: features.includes('tight guard') ? { removals: LIMIT, ...(name === 'first' && { updates: LIMIT }) } : {},
    status: (_source, { outcome, reason, message, applied, parts }) => {
      const failed = parts.find((part) => part.outcome === 'failed');
      return {
        [name]: JSON.stringify({
          outcome,
          applied,
          reason: failed?.reason ?? reason,
          message: failed?.message ?? message,
        }),
      };
    },
    ...props,
  });
}

/** What a generator has last written to a source's status. */
export function statusOf(source, generator: string) {
  return JSON.parse(source.status?.[generator] ?? 'null');
}

function emit(scope, { kind, cluster, name, role, content, uses, isRetained }: Want, fields = {}, metadata = {}) {
  const parent = cluster
    ? (scope.node.tryFindChild(cluster) ?? new TargetCluster(scope, cluster, { name: cluster }))
    : scope;
  const annotations = {
    [ROLE]: role,
    [CONTENT]: content,
    ...(role === 'archive' && { 'helm.sh/resource-policy': 'keep' }),
  };
  const manifest = new Manifest(parent, `${kind.kind}-${name}`, {
    ...{ apiVersion: kind.apiVersion, kind: kind.kind, metadata: { name, annotations, ...metadata } },
    ...(kind === ConfigMap && { data: { value: content[0], ...(uses && { uses }) } }),
    ...(kind === PersistentVolumeClaim && {
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: `${content[0]}Gi` } } },
    }),
    ...fields,
  });
  return isRetained ? retain(manifest) : manifest;
}

function main(name: string, version: Version, features: Features) {
  return widgets(name, features, {
    selector: { matchLabels: { by: name } },
    reads: [Service, Namespace],
    creates: [
      ...[ConfigMap, Secret],
      ...(features.includes('volumes') ? [PersistentVolumeClaim] : []),
      ...(features.includes('namespaces') ? [Namespace] : []),
    ],
    crossNamespace: features.includes('namespaces'),
    targetClusters: features.includes('target clusters') ? TARGETS : undefined,
    ...(features.includes('finalize') && {
      async finalize(scope, source, context) {
        // A backup is given up when its namespace goes.
        if (isTerminating(await context.get(Namespace, { name: source.metadata.namespace }))) return undefined;
        return (await context.isHealthy(emit(scope, backupOf(source, name))))
          ? undefined
          : waiting('Backup', 'it runs');
      },
    }),
    async synth(scope, source, context) {
      const { name: own } = source.metadata;
      const { fault, value } = source.spec;
      const map = { kind: ConfigMap, name: `${own}-faulty`, role: 'faulty', content: value };
      if (fault === 'throws' || version.failsFor === own) throw new Error('broken on purpose');
      if (fault === 'invalid') return emit(scope, { ...map, name: 'NOT VALID' });
      if (fault === 'leaks') {
        const password = await context.keepSecret({ name: map.name, key: 'password' });
        emit(scope, { ...map, kind: Secret }, { stringData: { password } });
        return emit(scope, map, { data: { url: `https://user:${password}@example.com` } });
      }
      const service = asksFor(source, 'lent', features) && (await context.get(Service, { name: 'needed' }));
      const { wants, isStuck } = mainWish(source, service ? [service] : [], features, version);
      if (isStuck) return waiting('Dependency', 'there is no Service');
      const rotation = features.includes('rotation') && { version: source.spec.rotation };
      for (const want of wants) {
        const { password: key, name, cluster } = want;
        const kept = key && { [key]: await context.keepSecret({ name, key, cluster, ...rotation }) };
        const fields = want.kind === Secret ? { stringData: { key: PLANTED + value, ...kept } } : {};
        emit(scope, want, fields, want.role === 'lent' ? { ownerReferences: ownedBy(service) } : {});
      }
    },
  });
}

function keeper(features: Features) {
  return widgets('keeper', features, {
    where: (source) => asksFor(source, 'finalizer', features),
    finalizers: [FINALIZER],
    canRelease: async (_source, context) => !(await context.get(Service, { name: 'needed' })),
    synth(scope, source) {
      for (const want of keeperWish(source, features).wants) emit(scope, want);
      new FinalizerPatch(scope, 'finalizer', { target: source, finalizer: FINALIZER });
    },
  });
}

function labeller(features: Features) {
  return widgets('labeller', features, {
    where: (source) => asksFor(source, 'label', features),
    creates: [],
    patches: [Service],
    async synth(scope, source, context) {
      const target = await context.get(Service, { name: 'needed' });
      if (target) new MetadataPatch(scope, 'label', { target, labels: { [labelOf(source)]: source.spec.value } });
    },
  });
}

function fanOut(features: Features) {
  return widgets('fan-out', features, {
    where: ({ spec }) => spec.parts !== undefined,
    ownsOutput: false,
    targetClusters: features.includes('target clusters') ? TARGETS : undefined,
    parts: async (source, context) =>
      partsOf(source, await context.list(Service, { namespace: source.metadata.namespace }), features),
    synth: (scope, source, _context, part) => emit(scope, partWant(source, part)),
  });
}

export const AGGREGATE_KEY = 'ConfigMap/shop/all';

const aggregate = defineAggregate({
  name: 'all',
  for: [Widget],
  creates: [ConfigMap],
  share: ({ spec }) => (spec.fault ? Promise.reject(new Error('broken on purpose')) : spec.value),
  synth(scope, shares) {
    const metadata = { name: 'all', namespace: 'shop' };
    new Manifest(scope, 'all', {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata,
      data: { all: JSON.stringify(shares) },
    });
  },
});
