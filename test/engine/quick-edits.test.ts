// The applier is still at work on one commit when the next is written.
import { ConfigMap, RoleBinding, Secret, TargetCluster } from '../../src';
import { LAST_APPLIED, withAnnotations } from '../../src/kube/objects';
import { recordOwnership } from '../../src/kube/live/ownership';
import { configMap } from '../support/bundles';
import { inShop, listing, member, wanting } from './listed-objects';
import { emit, newEncryption, settle, widget, widgets, World } from './world';

/** Applies objects as client-side apply does, under a field manager. */
function applyAs(manager, world: World, ...objects) {
  for (const object of objects) {
    const fieldsV1 = { 'f:metadata': { 'f:annotations': { 'f:cdk8s-derive/source': {}, [`f:${LAST_APPLIED}`]: {} } } };
    const stored = world.put(object).store.current(object);
    recordOwnership(stored, [{ manager, operation: 'Update', fieldsV1 }], JSON.stringify(object));
  }
}

async function resultOf(world: World) {
  const [{ result }] = await world.states((await world.round()).plan);
  return result;
}

describe('an object that is created after its file has gone', () => {
  async function strayed(manager, object = member('bob')) {
    const generator = listing({ creates: [ConfigMap, RoleBinding, Secret] });
    const world = new World(generator, { encryption: await newEncryption() }).put(wanting('a', object));
    await world.round();
    const [stray] = await world.output();
    expect((await world.put(wanting('a')).round()).changes).toEqual([expect.stringMatching(/^removed/)]);
    await world.round();
    applyAs(manager, world, stray);
    return { world, stray };
  }

  test.each([false, true])(
    'gets it back, and loses its owner so that Argo CD prunes it (restart: %s)',
    async (restart) => {
      const { world, stray } = await strayed('argocd-controller');
      if (restart) world.restart();
      await world.round();
      expect(await world.output()).toEqual([stray]);
      await world.round();
      const [retiring] = await world.output();
      expect(retiring.metadata.ownerReferences).toBeUndefined();
      applyAs('argocd-controller', world, retiring);
      expect((await world.round()).changes).toEqual(['removed RoleBinding/shop/bob']);
      expect((await world.round()).changes).toEqual([]);
      expect(await resultOf(world.delete(retiring))).toMatchObject({ applied: true });
    },
  );

  test.each(['kustomize-controller', 'kube-controller-manager'])('gets no file if %s made it', async (manager) => {
    expect((await (await strayed(manager)).world.round()).changes).toEqual([]);
  });

  test('gets no file if it has been retired, and has its owner from somebody else', async () => {
    const { world, stray } = await strayed('argocd-controller');
    applyAs('argocd-controller', world, withAnnotations(stray, { 'cdk8s-derive/retiring': 'true' }));
    expect((await world.round()).changes).toEqual([]);
    expect((await resultOf(world)).message).toContain('to be deleted by hand');
  });

  test('is named with the remedy if it is a Secret', async () => {
    const { world } = await strayed('argocd-controller', { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' } });
    expect((await resultOf(world)).message).toContain('Secret/shop/s to be deleted by hand');
  });
});

test('a refusal goes back to a version that was applied whole only after the refused one was written', async () => {
  const maps = (value) => wanting('a', configMap('x', { value }), configMap('y', { value }));
  const says = (fields) => {
    const verdict = { applier: 'argo-cd', name: 'Application/argocd/a', path: 'dist', warnings: [], refusals: [] };
    return { feedback: { root: 'dist', problems: [], verdicts: [{ ...verdict, ...fields }] } };
  };
  const world = new World(listing()).put(maps('1'));
  await settle(world);
  const first = says({ appliedFiles: new Map(world.files) });
  await world.put(maps('2')).round(first);
  const [appliedFiles, second] = [new Map(world.files), await world.output()];
  await world.put(maps('bad')).round(first);
  const refusals = [{ kind: 'ConfigMap', ...inShop('x'), reason: 'no' }];
  const [, y] = await world.output();
  await world.put(...second, y).round(says({ appliedFiles, refusals, tried: 'abc', triedFiles: new Map(world.files) }));
  expect((await world.output()).map(({ data }) => data.value)).toEqual(['2', '2']);
});

test("an object for a target cluster that is the sidecar's own is not waited for as a removed one", async () => {
  const synth = (scope) => void emit(new TargetCluster(scope, 'eu', { name: 'eu' }), ConfigMap, 'a');
  const world = new World(widgets({ targetClusters: ['eu'], synth })).put(widget('a'));
  await world.round();
  const [{ metadata, ...rest }] = await world.output();
  expect(await resultOf(world.put({ ...rest, metadata: { ...metadata, uid: 'live' } }))).toMatchObject({
    reason: 'Committed',
  });
});
