// The clusters of a `Scenario`, each with an applier for its folder of the output.
import type { ApplierName } from '../appliers/applier';
import type { Feedback, WatchSpec } from '../engine';
import { inCluster, type KubeObject } from '../kube/objects';
import { readOutputFile } from '../output/generated-files';
import { clusterOfPath, isManifest, shortHash } from '../output/layout';
import type { Applier } from './appliers/applier';
import { ArgoCd } from './appliers/argo-cd';
import { Flux } from './appliers/flux';
import { PlainApplier } from './appliers/plain';
import { collectGarbage } from './garbage-collector';
import { MemoryCluster } from './memory-cluster';

const APPLIERS = { 'argo-cd': ArgoCd, flux: Flux };

export class Fleet {
  /** Without a named applier it is undefined until there is a policy, a refusal or a target cluster, as without `--applier`. */
  feedback?: Feedback;
  private readonly appliers = new Map<string | undefined, Applier>();
  private readonly manifests = new Map<string, KubeObject[]>();

  constructor(
    private readonly applier: ApplierName | undefined,
    private watchSpecs: readonly WatchSpec[],
    private readonly now: () => Date,
  ) {
    if (applier !== undefined && !Object.hasOwn(APPLIERS, applier))
      throw new Error(`"${applier}" is no applier; use 'argo-cd' or 'flux'`);
  }

  /** That of a target cluster, which exists from the moment that it is named, or that of the sources' own. */
  applierOf(target: string | undefined): Applier {
    let applier = this.appliers.get(target);
    if (!applier) {
      const cluster = new MemoryCluster(this.watchSpecs, { now: this.now, collects: this.applier !== undefined });
      const props = { name: target ? `the applier of ${target}` : 'the applier', path: '', cluster: target };
      applier = new (this.applier ? APPLIERS[this.applier] : PlainApplier)(cluster, props);
      this.appliers.set(target, applier);
    }
    return applier;
  }

  /** Of all clusters, each by a key that names its cluster too. */
  get objects(): Map<string, KubeObject> {
    const all = [...this.appliers].flatMap(([target, { cluster }]) =>
      Array.from(cluster.objects, ([key, object]) => [inCluster(target, key), object] as const),
    );
    return new Map(all);
  }

  learn(watchSpecs: readonly WatchSpec[]): void {
    this.watchSpecs = watchSpecs;
    for (const { cluster } of this.appliers.values()) cluster.learn(watchSpecs);
  }

  sync(files: ReadonlyMap<string, string>): void {
    for (const path of files.keys()) this.applierOf(clusterOfPath(path));
    for (const [target, applier] of this.appliers) {
      const own = [...files].filter(([path]) => clusterOfPath(path) === target);
      const manifests = own.flatMap(([path, text]) => this.manifestsIn(path, text));
      applier.sync({ id: shortHash(JSON.stringify(own)), files: new Map(own), manifests });
    }
    const heard = this.feedback?.verdicts ?? [];
    const mayRefuse = this.applierOf(undefined).cluster.policies.size > 0;
    const verdicts = Array.from(this.appliers.values(), ({ verdict }) => verdict).filter(
      ({ cluster, refusals }) =>
        this.applier ?? cluster ?? (mayRefuse || refusals.length > 0 || heard.some((v) => !v.cluster)),
    );
    if (verdicts.some((verdict) => !heard.includes(verdict))) this.feedback = { root: '', problems: [], verdicts };
  }

  /** Lets each garbage collector finish. */
  collectGarbage(): void {
    for (const { cluster } of this.applier ? this.appliers.values() : []) while (collectGarbage(cluster));
  }

  private manifestsIn(path: string, text: string): KubeObject[] {
    let manifests = this.manifests.get(text);
    if (!manifests) {
      const file = isManifest(path) ? readOutputFile(path, text) : undefined;
      this.manifests.set(text, (manifests = file?.type === 'generated' ? [file.object] : []));
    }
    return manifests;
  }
}
