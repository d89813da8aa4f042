// A hand-over deletes nothing, so it does not free a deleted source that is still in use.
import { ClusterClient } from '../../src/cluster/client';
import { takeOff } from '../../src/maintenance/release-finalizers';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';
import { CLASS_FINALIZER, GATEWAY, GATEWAY_CLASS, gateway, gatewayClass } from '../support/sources';
import { tempDir } from '../support/temp';

const configWith = (generators) => ({
  cwd: tempDir({
    'cdk8s-derive.config.ts': `
      import { gatewayClass, networkEgress } from 'cdk8s-derive';
      export default { generators: [${generators}] };`,
  }),
});

describeWith(CONTROL_PLANE, 'release --hand-over', () => {
  let cluster: ControlPlane;
  beforeAll(async () => void (cluster = await ControlPlane.start({ controllers: false })));
  afterAll(() => cluster?.stop());
  const scenario = sceneTest(async () => ({ cluster }), test);

  /** Three classes with the finalizer. Two are then deleted, of which a Gateway uses one. */
  async function deletedClasses(scene, flags = []) {
    const names = ['idle', 'living', 'used'].map((name) => `${scene.name}-${name}`);
    const classes = names.map((name) => gatewayClass(scene, name, {}, { finalizers: [CLASS_FINALIZER] }));
    await cluster.apply(classes, 'cdk8s-derive');
    await cluster.apply([gateway(scene, names[1]), gateway(scene, names[2])]);
    expect(await scene.call('sync', ['--read-only', ...flags])).toMatchObject({ status: 0 });
    for (const name of [names[0], names[2]]) await cluster.delete(GATEWAY_CLASS, name);
    return async () => {
      const live = await Promise.all(names.map((name) => cluster.get(GATEWAY_CLASS, name)));
      return live.map((each) => (!each ? 'gone' : each.metadata.finalizers ? 'held' : 'free'));
    };
  }

  scenario('frees a deleted source only once canRelease agrees', 'asked', async (scene) => {
    const states = await deletedClasses(scene);
    const handOver = (...flags) => scene.call('release', ['--all', '--hand-over', ...flags]);
    for (const flags of [['--dry-run'], []]) {
      const { status, stdout } = await handOver(...flags);
      expect(stdout).toMatch(/asked-used keeps its finalizer: .*still in use; run this again.*by hand/s);
      expect(stdout).not.toMatch(/^free .*asked-used/m);
      expect(status).toBe(3);
    }
    expect(await states()).toEqual(['gone', 'free', 'held']);
    expect(scene.manifests()).toEqual([expect.stringContaining('asked-used')]);

    await cluster.delete(GATEWAY, 'asked/asked-used');
    expect(await handOver()).toMatchObject({ status: 0 });
    expect(await states()).toEqual(['gone', 'free', 'gone']);
    expect(scene.manifests()).toEqual([]);
  });

  scenario('frees no deleted source when nothing can say, and --remove frees them all', 'unsure', async (scene) => {
    const states = await deletedClasses(scene);
    for (const [generators, remedy] of [
      ['networkEgress()', 'with its generator in the config'],
      ['{ ...gatewayClass(), canRelease() { throw new Error("broken"); } }', '"canRelease" failed (broken)'],
    ]) {
      const result = await scene.call('release', ['--all', '--hand-over', '--json'], configWith(generators));
      expect(JSON.parse(result.stdout).problems).toEqual(Array(2).fill(expect.stringContaining(remedy)));
      expect(await states()).toEqual(['held', 'free', 'held']);
    }
    expect(await scene.call('release', ['--all', '--remove'])).toMatchObject({ status: 0 });
    expect(await states()).toEqual(['gone', 'free', 'gone']);
  });

  scenario('leaves the finalizer in the partial manifest of a source that is in use', 'partial', async (scene) => {
    await deletedClasses(scene, ['--patch-delivery', 'manifest']);
    const file = () => scene.repo.read('dist-patches/_cluster/gatewayclass.partial-used.yaml');
    const before = file();
    expect(before).toContain(`- ${CLASS_FINALIZER}`);
    expect(await scene.call('release', ['--all', '--hand-over', '--timeout', '0'])).toMatchObject({ status: 3 });
    expect(file()).toBe(before);
  });

  scenario('does not free a source that was deleted after it was judged', 'late', async (scene) => {
    const finalizers = [CLASS_FINALIZER];
    const [source] = await cluster.apply([gatewayClass(scene, 'late', {}, { finalizers })]);
    await cluster.delete(GATEWAY_CLASS, 'late');
    const client = await ClusterClient.connect({ kubeconfig: cluster.kubeconfig });
    const freeing = takeOff(client, { source, finalizers }).finally(() => client.close());
    await expect(freeing).rejects.toThrow('it has just been deleted');
    expect((await cluster.get(GATEWAY_CLASS, 'late')).metadata.finalizers).toEqual(finalizers);
  });
});
