import { Testing } from 'cdk8s';
import { readTargetClusters } from '../../src/config/target-clusters';
import { DeriveInstall } from '../../src/install';
import { targetManifestsFor } from '../../src/install/target-role';
import { widgets } from '../engine/world';

const generators = [widgets({ targetClusters: ['eu', 'us'] })];
const targetClusters = { eu: { kubeconfig: 'eu.kubeconfig' }, us: { unchecked: true } };

function podWith(clusters) {
  const chart = Testing.chart();
  const config = { repo: 'https://example.com/derived.git', generators, targetClusters: clusters };
  new DeriveInstall(chart, 'derive', { image: 'i', configFile: 'c.ts', config });
  return Testing.synth(chart).find(({ kind }) => kind === 'Deployment').spec.template.spec;
}

test('the pod gets kubeconfigs from a Secret, and starts without it', () => {
  const { volumes, containers } = podWith(targetClusters);
  const [name, mountPath] = ['cdk8s-derive-targets', '/etc/cdk8s-derive/targets'];
  expect(volumes).toContainEqual({
    name,
    secret: { secretName: name, optional: true, items: [{ key: 'eu', path: 'eu' }] },
  });
  expect(containers[0].volumeMounts).toContainEqual({ name, mountPath, readOnly: true });
  expect(containers[0].args).toContain(`--target-kubeconfigs=${mountPath}`);
});

test('the pod is as it was while no cluster is read', () => {
  expect(podWith({ us: targetClusters.us })).toEqual(podWith(undefined));
});

test('a kubeconfig is beside the config, unless a folder has them all', () => {
  const pathsWith = (options) =>
    [...readTargetClusters(targetClusters, options, (path) => `project/${path}`).values()].map(
      (each) => each.kubeconfig,
    );
  expect(pathsWith({})).toEqual(['project/eu.kubeconfig', undefined]);
  expect(pathsWith({ targetKubeconfigs: '/mounted' })).toEqual(['/mounted/eu', undefined]);
});

test('there is no account for a cluster that no generator may write for', () => {
  expect(() => targetManifestsFor(generators, 'asia', {})).toThrow('no generator may write for asia');
});
