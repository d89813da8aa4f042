// The fleet example on a hub, with the Argo CD that runs there applying to a second API server.
import { readFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { Cluster } from '../../examples/fleet/fleet';
import { Application } from '../../src/appliers/argo-cd';
import { ConfigMap, Namespace, Secret } from '../../src/index';
import { generateAgeKey } from '../../src/secrets/encryption';
import { Argo, ARGO } from '../support/argo';
import { manifest } from '../support/bundles';
import { call } from '../support/call';
import { CLI, ROOT } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';
import { tempDir } from '../support/temp';

/** Beside the example, a generator some of whose objects need a namespace or a kind that the other cluster lacks. */
const configFor = (recipient: string) => `
  import { ConfigMap, defineGenerator, defineKind, Manifest, TargetCluster } from 'cdk8s-derive';
  import { Cluster, fleet } from '${ROOT}/examples/fleet/fleet';
  const Nope = defineKind({ apiVersion: 'example.com/v1', kind: 'Nope', plural: 'nopes' });
  const strays = defineGenerator({
    name: 'strays',
    for: Cluster,
    where: ({ metadata }) => metadata.namespace === 'default',
    creates: [ConfigMap, Nope],
    crossNamespace: true,
    synth(scope, { metadata: { name }, spec }) {
      const { apiVersion, kind } = name === 'no-kind' ? Nope : ConfigMap;
      const target = new TargetCluster(scope, 'target', { name: 'eu' });
      new Manifest(target, 'stray', { apiVersion, kind, metadata: { name, namespace: spec.region } });
    },
    status: fleet.status,
  });
  const targetClusters = { eu: { unchecked: true, ageRecipient: ['${recipient}'] }, unknown: { unchecked: true } };
  export default { generators: [fleet, strays], applier: 'argo-cd', ageKeyFile: 'ours.key', targetClusters };`;

describeWith(ARGO, 'a hub and another cluster', () => {
  let hub: ControlPlane, other: ControlPlane, argo: Argo, cwd: string;
  beforeAll(async () => {
    const [ours, theirs] = await Promise.all([generateAgeKey(), generateAgeKey()]);
    const config = configFor(theirs.recipient);
    cwd = tempDir({ 'cdk8s-derive.config.ts': config, 'ours.key': ours.identity, 'eu.key': theirs.identity });
    symlinkSync(CLI, join(cwd, 'cdk8s-derive'));

    hub = await ControlPlane.start({ crds: [], extraCrds: [Cluster.crd], controllers: false });
    other = await ControlPlane.start({ crds: [] });
    argo = await Argo.start(hub);
    await argo.startPlugin(readFileSync(join(ROOT, 'deploy/argocd-plugin/plugin.yaml'), 'utf8'), {
      PATH: [cwd, dirname(process.execPath), process.env.PATH].join(delimiter),
      SOPS_AGE_KEY_FILE: join(cwd, 'eu.key'),
      CDK8S_DERIVE_PROJECTS: 'fleet-applier',
    });
    await register('eu', other);
  });
  afterAll(() => Promise.all([argo?.stop(), hub?.stop(), other?.stop()]));

  function register(name: string, { kubeconfig }: ControlPlane) {
    const { clusters, users } = JSON.parse(readFileSync(kubeconfig, 'utf8'));
    const { server, 'certificate-authority-data': caData } = clusters[0].cluster;
    const config = JSON.stringify({ bearerToken: users[0].user.token, tlsClientConfig: { caData } });
    const metadata = { namespace: 'argocd', labels: { 'argocd.argoproj.io/secret-type': 'cluster' } };
    return hub.apply(manifest('v1 Secret', name, { metadata, stringData: { name, server, config } }));
  }

  const scenario = sceneTest(async () => ({ cluster: hub, argo }), test);

  scenario(
    'a Cluster gives the other cluster its objects, and takes them along; released ones stay',
    'fleet',
    async (scene) => {
      const put = (namespace, name, region) =>
        hub.apply(scene.object(Cluster, name, { metadata: { namespace }, spec: { region } }));
      const untilReady = (ref, condition) =>
        eventually(async () => {
          const { status, metadata } = await hub.get(Cluster, ref);
          expect(status?.conditions[0]).toMatchObject({ ...condition, observedGeneration: metadata.generation });
        });
      const objectsIn = (cluster: ControlPlane) =>
        Promise.all([
          cluster.get(Namespace, 'monitoring'),
          cluster.get(ConfigMap, 'monitoring/agent'),
          cluster.get(Secret, 'monitoring/agent'),
        ]);

      const printed = await call(['manifests', '--json', '--image=i', '--name=fleet', `--repo=${scene.repo.url}`], {
        cwd,
      });
      const { items } = JSON.parse(printed.stdout);
      // The scene has an Application for the hub's own output.
      await hub.apply(
        items.filter(({ apiVersion, metadata }) => apiVersion === Application.apiVersion && metadata.name !== 'fleet'),
      );
      await put('fleet', 'eu', 'north');
      await put('fleet', 'unknown', 'south');
      await put('default', 'no-namespace', 'nowhere');
      await put('default', 'no-kind', 'default');
      await put('default', 'kept', 'default');
      await scene.startSidecar([], { cwd });

      await untilReady('fleet/eu', { status: 'True' });
      const saying = (words) => ({ status: 'False', message: expect.stringContaining(words) });
      await untilReady('fleet/unknown', saying('cannot reach the cluster'));
      await untilReady('default/no-namespace', { reason: 'Refused', ...saying('namespaces "nowhere" not found') });
      await untilReady('default/no-kind', { reason: 'Refused', ...saying('could not find example.com/Nope') });
      const [namespace, configMap, secret] = await objectsIn(other);
      expect(namespace.status.phase).toBe('Active');
      expect(configMap.data).toEqual({ cluster: 'eu', region: 'north' });
      expect(atob(secret.data.token)).toMatch(/^\w{32}$/);
      expect([configMap, secret].map(({ metadata }) => metadata.ownerReferences)).toEqual([undefined, undefined]);
      expect(await objectsIn(hub)).toEqual([undefined, undefined, undefined]);

      await hub.delete(Cluster, 'fleet/eu');
      await eventually(async () => expect(await objectsIn(other)).toEqual([undefined, undefined, undefined]));

      // A hand-over waits until the whole folder is applied, which refused objects would prevent.
      await Promise.all(['no-namespace', 'no-kind'].map((name) => hub.delete(Cluster, `default/${name}`)));
      await eventually(() => expect(scene.manifests('dist-clusters/eu')).toHaveLength(1));
      await scene.killSidecar();
      expect(await scene.run('release', ['strays', '--hand-over'], { cwd })).toMatchObject({ status: 0 });
      expect(scene.manifests('dist-clusters/eu')).toEqual([]);
      await argo.untilSynced('fleet-to-eu', scene.repo);
      expect(await other.get(ConfigMap, 'default/kept')).toBeDefined();
    },
  );
});
