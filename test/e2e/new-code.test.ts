// What the commands on a user's machine say when the code there, the sidecar and Argo CD are at odds.
import { z } from 'zod';
import { defineCrd } from '../../src/index';
import { Argo, ARGO } from '../support/argo';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';
import { projectDir } from '../support/temp';

const TEAM = { apiVersion: 'example.com/v1', kind: 'Team' };
const BINDING = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'RoleBinding' };
const BINDS = `new derive.Manifest(scope, 'binding', {
  ...${JSON.stringify(BINDING)},
  metadata: { name: 'team' },
  roleRef: { apiGroup, kind: 'ClusterRole', name: 'view' },
  subjects: spec.members.map((name) => ({ apiGroup, kind: 'User', name })),
});`;

const project = (synth = BINDS, creates = 'derive.RoleBinding') => ({
  cwd: projectDir({
    'cdk8s-derive.config.ts': `
      import * as derive from 'cdk8s-derive';
      import { z } from '${require.resolve('zod')}';
      const apiGroup = 'rbac.authorization.k8s.io';
      export default { generators: [derive.defineGenerator({
        name: 'teams',
        for: derive.defineCrd({ ...${JSON.stringify(TEAM)}, spec: z.object({ members: z.array(z.string()) }) }),
        creates: [${creates}],
        synth(scope, { spec }) { ${synth} },
      })] };`,
  }),
});

describeWith([...ARGO, 'git'], 'a team with a RoleBinding', () => {
  let cluster: ControlPlane, argo: Argo;
  beforeAll(async () => {
    const { crd } = defineCrd({ ...TEAM, spec: z.object({ members: z.array(z.string()) }) });
    cluster = await ControlPlane.start({ crds: [], extraCrds: [JSON.parse(JSON.stringify(crd))] });
    argo = await Argo.start(cluster);
  });
  afterAll(() => Promise.all([argo?.stop(), cluster?.stop()]));
  const scenario = sceneTest(() => eventually(() => argo !== undefined && { cluster, argo }), test);
  const put = (scene, ...members) => cluster.apply(scene.object(TEAM, 'a', { spec: { members } }));

  scenario("neither of Argo CD's field managers counts as an earlier controller", 'managers', async (scene) => {
    const code = project();
    await scene.startApplier();
    for (const member of ['ada', 'bob']) {
      await put(scene, member);
      await scene.call('sync', [], code);
      await scene.untilApplied();
    }
    const { managedFields } = (await cluster.get(BINDING, 'managers/team')).metadata;
    expect(managedFields.filter(({ fieldsV1 }) => fieldsV1['f:subjects'] ?? fieldsV1['f:roleRef'])).toHaveLength(2);
    const { stdout } = await scene.call('status', [], code);
    expect(stdout).toContain('1 applied');
    expect(stdout).not.toContain('still manages');
  });

  scenario('a kind that leaves "creates" too early is reported before and after', 'dropped', async (scene) => {
    await put(scene, 'ada');
    await scene.call('sync', [], project());
    await scene.startApplier();
    await scene.untilApplied();
    const code = project('', 'derive.ConfigMap');
    expect(await scene.call('diff', [], project(''))).toMatchObject({ status: 1 });
    expect(await scene.call('diff', [], code)).toMatchObject({
      status: 3,
      stdout: expect.stringMatching(/RoleBinding\/dropped\/team.*"creates".*--allow-kinds RoleBinding\.rbac/),
    });

    const kind = { apiVersion: 'argoproj.io/v1alpha1', kind: 'AppProject' };
    const { spec } = await cluster.get(kind, 'argocd/default');
    const namespaceResourceWhitelist = [{ group: '', kind: 'ConfigMap' }];
    await cluster.apply({
      ...kind,
      metadata: { namespace: 'argocd', name: 'narrow' },
      spec: { ...spec, namespaceResourceWhitelist },
    });
    await cluster.patch({ ...kind, kind: 'Application' }, 'argocd/dropped', { spec: { project: 'narrow' } });
    await put(scene, 'bob');
    await scene.call('sync', [], project());
    await argo.refresh('dropped');
    const remedy = /may not write RoleBinding; .*"creates".*--allow-kinds/;
    await eventually(async () => expect((await scene.call('status', [], code)).stdout).toMatch(remedy));
    expect((await scene.call('doctor', [], code)).stdout).toMatch(remedy);
    const sidecar = await scene.startSidecar([], code);
    await eventually(() => expect(sidecar.output).toMatch(/may not write RoleBinding; .*--allow-kinds/));
  });

  scenario(
    'status shows a failure that only the sidecar has, until the source is edited',
    'elsewhere',
    async (scene) => {
      await put(scene, 'ada');
      await scene.call('sync', [], project("throw new Error('ENOENT: motd.txt');"));
      const status = () => scene.call('status', ['--problems', '--applier=none'], project());
      expect(await status()).toMatchObject({
        status: 3,
        stdout: expect.stringMatching(/Team\/elsewhere\/a +teams +failed .*in the sidecar.*ENOENT: motd.txt/),
      });
      await put(scene, 'bob');
      expect(await status()).toMatchObject({ status: 0, stdout: 'Sources: 1 unwritten.\n' });
    },
  );
});
