// A World whose Widgets write for target clusters, with an applier for each that a test speaks for.
import { ConfigMap, Deployment, Namespace, Secret, TargetCluster } from '../../src/index';
import { emit, widgets, World } from './world';

const labels = { app: 'a' };
const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image: 'a' }] } };
export const DEPLOYMENT = { spec: { selector: { matchLabels: labels }, template } };

/** A ConfigMap in each of `spec.clusters`, where null is the Widget's own, and with `spec.secret` a kept Secret. */
export function targeting(props = {}) {
  return widgets({
    creates: [ConfigMap, Deployment, Namespace, Secret],
    targetClusters: ['eu', 'us'],
    async synth(scope, { metadata: { name }, spec }, context) {
      for (const cluster of spec.clusters ?? ['eu']) {
        const target = cluster === null ? scope : new TargetCluster(scope, `to-${cluster}`, { name: cluster });
        emit(target, ConfigMap, spec.name ?? name, { data: { value: spec.value ?? 'v' } }, spec.metadata);
        if (spec.namespace) emit(target, Namespace, spec.namespace);
        if (spec.deployment) emit(target, Deployment, name, DEPLOYMENT);
        if (!spec.secret) continue;
        const password = await context.keepSecret({ name, key: 'password', cluster: cluster ?? undefined });
        emit(target, Secret, name, { stringData: { password } });
      }
    },
    ...props,
  });
}

export { targets } from './world';

export class TargetWorld extends World {
  feedback;

  /** The applier of a cluster has applied the output as it is now, unless `fields` say otherwise. */
  report(cluster, fields = {}) {
    const files = new Map(this.files);
    const verdict = {
      ...{ applier: 'argo-cd', name: `Application/argocd/${cluster}`, path: `dist-clusters/${cluster}`, cluster },
      ...{ suspended: false, busy: false, refusals: [], warnings: [], unhealthy: [], appliedFiles: files },
      ...fields,
    };
    const others = this.feedback?.verdicts.filter((each) => each.cluster !== cluster) ?? [];
    this.feedback = { root: 'dist', problems: [], verdicts: [...others, verdict] };
    return this;
  }

  /** It has tried the output as it is now, and was refused a ConfigMap. */
  refuse(cluster, name, tracked?, more = {}) {
    const { appliedFiles } = this.feedback?.verdicts.find((each) => each.cluster === cluster) ?? {};
    const refusals = [{ kind: 'ConfigMap', namespace: 'shop', name, reason: `ConfigMap "${name}" is invalid` }];
    return this.report(cluster, {
      tracked,
      appliedFiles,
      tried: 'abc',
      triedFiles: new Map(this.files),
      refusals,
      ...more,
    });
  }

  plan(options = {}) {
    return super.plan({ feedback: this.feedback, ...options });
  }

  /** Runs a round, and returns the result of each Widget by its name. */
  async results() {
    const states = await this.states((await this.round()).plan);
    return Object.fromEntries(states.map(({ source, result }) => [source.object.metadata.name, result]));
  }

  manifests() {
    return [...this.files.keys()].filter((path) => path.endsWith('.yaml')).sort();
  }
}
