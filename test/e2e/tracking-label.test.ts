import { Argo, ARGO } from '../support/argo';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';
import { projectDir } from '../support/temp';

const CONFIG_MAP = { apiVersion: 'v1', kind: 'ConfigMap' };
const SERVICE_ACCOUNT = { apiVersion: 'v1', kind: 'ServiceAccount' };
const LABEL = 'app.kubernetes.io/instance';
const CONFIG = `
  import { ConfigMap, defineGenerator, Manifest, ServiceAccount } from 'cdk8s-derive';
  export default { generators: [defineGenerator({
    name: 'maps',
    for: ServiceAccount,
    creates: [ConfigMap],
    synth(scope, { metadata: { name } }) {
      const labels = name === 'labelled' ? { '${LABEL}': name } : undefined;
      new Manifest(scope, 'map', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, labels } });
    },
  })] };`;

describeWith(ARGO, 'an Argo CD that tracks by label', () => {
  let cluster: ControlPlane;
  let argo: Argo;
  beforeAll(async () => {
    cluster = await ControlPlane.start({ crds: [] });
    argo = await Argo.start(cluster);
  });
  afterAll(() => Promise.all([argo?.stop(), cluster?.stop()]));

  const scenario = sceneTest(() => eventually(() => argo !== undefined && { cluster, argo }));
  const cwd = projectDir({ 'cdk8s-derive.config.js': CONFIG });
  const trackBy = (method) =>
    cluster.patch(CONFIG_MAP, 'argocd/argocd-cm', { data: { 'application.resourceTrackingMethod': method } });
  const labelOf = async (ref) => (await cluster.get(CONFIG_MAP, ref)).metadata.labels?.[LABEL];

  scenario('fails a source that sets the label, until the steps in the message are taken', 'switch', async (scene) => {
    await trackBy('label');
    await cluster.create(scene.object(SERVICE_ACCOUNT, 'plain'));
    await scene.call('sync', [], { cwd });
    await scene.startApplier({ syncOptions: ['ApplyOutOfSyncOnly=true'] });
    await scene.untilApplied();
    await cluster.create(scene.object(SERVICE_ACCOUNT, 'labelled'));
    const { stdout, stderr } = await scene.call('sync', [], { cwd });
    const [, patch] = /kubectl patch application .* -p '(.*?)'/.exec(stdout + stderr);
    expect(scene.manifests()).toEqual(['switch/configmap.plain.yaml']);

    await trackBy('annotation');
    await argo.refresh('switch', 'hard');
    cluster.kubectl(['patch', 'application', 'switch', '-n', 'argocd', '--type', 'merge', '-p', patch]);
    await eventually(async () => expect(await labelOf('switch/plain')).toBeUndefined());
    expect(await scene.call('sync', [], { cwd })).toMatchObject({ status: 0 });
    await scene.untilApplied();
    expect(await labelOf('switch/labelled')).toBe('labelled');
  });
});
