import type { ApplierName } from '../../src/appliers/applier';
import { ConfigMap, Namespace, Secret } from '../../src/kube/core';
import type { Revision } from '../../src/testing/appliers/applier';
import { ArgoCd } from '../../src/testing/appliers/argo-cd';
import { Flux } from '../../src/testing/appliers/flux';
import { collectGarbage } from '../../src/testing/garbage-collector';
import { MemoryCluster } from '../../src/testing/memory-cluster';
import type { World } from './play';

/** An object whose owner is gone can be made and collected without end, so the rounds are counted. */
const ROUNDS = 4;

export function simulatedWorld(name: ApplierName, namespace: string): World {
  const kinds = [ConfigMap, Namespace, Secret].map((kind) => ({ kind }));
  const cluster = new MemoryCluster(kinds, { now: () => new Date(0), collects: true });
  const applier = new { 'argo-cd': ArgoCd, flux: Flux }[name](cluster, { name: 'contract', path: 'dist' });
  const revisions: Revision[] = [];
  return {
    applier: name,
    async commit(manifests) {
      const id = `commit-${revisions.length}`;
      revisions.push({ id, manifests, files: new Map() });
      return id;
    },
    async create(object) {
      cluster.apply(object);
      return cluster.find(object).metadata.uid;
    },
    patch: async (object, patch) => cluster.patch(object, patch, 'somebody'),
    delete: async (object, cascade) => cluster.delete(object, cascade),
    async forbid(value) {
      cluster.policies.set(value, (object: ConfigMap) => (object.data?.value === value ? 'not allowed' : undefined));
    },
    async atRest(check) {
      while (collectGarbage(cluster));
      for (let round = 0; round < ROUNDS; round++) {
        applier.sync(revisions.at(-1));
        while (collectGarbage(cluster));
      }
      check(
        [...cluster.objects.values()].filter(({ metadata }) => metadata.namespace),
        cluster.get(Namespace, { name: namespace }),
        applier.verdict,
      );
    },
  };
}
