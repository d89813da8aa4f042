// A Scenario whose output has a history, and on which `pin` and `resume` can be run.
import { pause, resume } from '../../src/control/pause';
import { pin } from '../../src/control/pin/pin';
import { DeriveError } from '../../src/errors';
import { groupKind } from '../../src/kube/objects';
import { Scenario } from '../../src/testing';

const WITH_HEALTH = ['Deployment.apps', 'Job.batch', 'PersistentVolumeClaim', 'App.example.com'];

export function write(files, { changes }) {
  for (const { path, text } of changes) {
    if (text === undefined) files.delete(path);
    else files.set(path, text);
  }
}

export const noCluster = () => Promise.reject(new DeriveError('there is no kubeconfig'));

export class Bench extends Scenario {
  /** The name of each Job that the cluster has created, as often as it has. */
  jobRuns = [];
  private commits = 0;

  constructor(generators, applier = 'argo-cd') {
    super(generators, { applier });
    this.cluster.watchers.push((before, after) => {
      if (!before && after.kind === 'Job') this.jobRuns.push(after.metadata.name);
    });
  }

  /** Runs, and lets all that is applied become healthy. */
  async settle() {
    for (;;) {
      const before = this.cluster.version;
      const result = await this.run();
      for (const object of [...this.cluster.objects.values()].filter((each) => this.awaitsHealth(each)))
        this.setHealthy(this.cluster.kinds.get(groupKind(object)), object.metadata);
      if (this.cluster.version === before) return result;
    }
  }

  /** The sidecar writes the status of a kind from `defineCrd`. */
  private awaitsHealth(object) {
    return WITH_HEALTH.includes(groupKind(object)) && !this.cluster.kinds.get(groupKind(object)).crd;
  }

  async commit() {
    await this.settle();
    const date = new Date(this.advance(3_600_000).nowMs).toISOString();
    this.advance(3_600_000);
    return { commit: String(++this.commits).repeat(40), date, files: new Map(this.files) };
  }

  async pin(target, past, { find = async (kind, ref) => this.cluster.get(kind, ref), ...flags } = {}) {
    const { generators, files } = this;
    const settings = { ...this.settings, targetClusters: new Map([['eu', {}]]) };
    const edit = await pin(files, past, { target, ...flags }, { generators, settings, plaintextSecrets: true, find });
    write(files, edit);
    return edit.notes.join('\n');
  }

  pause(...targets) {
    write(this.files, pause(this.files, this.generators, { targets }));
  }

  resume(...targets) {
    write(this.files, resume(this.files, this.generators, { targets }));
  }

  /** The live objects that were derived, as `Kind/name`. */
  derived() {
    return [...this.cluster.objects.values()]
      .filter(({ metadata }) => metadata.annotations?.['cdk8s-derive/source'])
      .map(({ kind, metadata }) => `${kind}/${metadata.name}`)
      .sort();
  }
}
