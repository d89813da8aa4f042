// What we put in git never damages a source. The real appliers are in test/e2e/finalizers.test.ts.
import { carriedAdditions } from '../../src/engine';
import { FinalizerPatch } from '../../src/index';
import { namespace, widget, widgets, World } from './world';

const A = 'Widget/shop/a';
const HOLD = 'example.com/hold';
const holding = widgets({
  finalizers: [HOLD],
  synth: (scope, target) => new FinalizerPatch(scope, 'hold', { target, finalizer: HOLD }),
});

describe('a carrier', () => {
  async function carried() {
    const world = new World(holding).put(widget('a'), namespace('cdk8s-derive'));
    const [verdict] = (await world.round()).decisions.values();
    const [carrier] = await world.output();
    return { world, carrier, additionsTo: (target) => carriedAdditions(world.store, verdict, target) };
  }

  test('counts only once it is live exactly as it was made', async () => {
    const { world, carrier, additionsTo } = await carried();
    const target = widget('a', {}, { finalizers: ['theirs'] });
    expect(additionsTo(target)).toBeUndefined();
    world.put({ ...carrier, data: { 'patch.yaml': carrier.data['patch.yaml'].replace(HOLD, 'example.com/forged') } });
    expect(additionsTo(target)).toBeUndefined();
    world.put(carrier);
    expect(additionsTo(target)).toEqual({ finalizers: ['theirs', HOLD] });
  });

  test.each([
    ['is being deleted', { deletionTimestamp: '2030-01-01T00:00:00Z' }],
    ['was made again', { uid: 'another' }],
  ])('adds nothing to a source that %s', async (_what, metadata) => {
    const { world, carrier, additionsTo } = await carried();
    world.put(carrier);
    expect(additionsTo(widget('a', {}, metadata))).toBeUndefined();
  });
});

describe('a partial manifest', () => {
  const managedBy = (manager) => ({ managedFields: [{ manager, fieldsV1: { 'f:spec': {} } }] });
  const safe = widget('a', {}, managedBy('kubectl-create'));

  async function settled(required = ['spec']) {
    const options = { settings: { patchDelivery: 'manifest' }, input: { schema: () => ({ required }) } };
    const world = new World(holding, options).put(safe);
    return { world, round: await world.round() };
  }

  test('has the uid and no spec, and can be neither pruned nor deleted', async () => {
    const [partial] = await (await settled()).world.output();
    expect(Object.keys(partial)).toEqual(['apiVersion', 'kind', 'metadata']);
    expect(partial.metadata).toMatchObject({
      uid: 'uid-a',
      finalizers: [HOLD],
      annotations: {
        'argocd.argoproj.io/sync-options': 'ServerSideApply=true,Validate=false,Prune=false,Delete=false',
        'kustomize.toolkit.fluxcd.io/prune': 'disabled',
        'kustomize.toolkit.fluxcd.io/ssa': 'Merge',
      },
    });
  });

  test('leaves its target a source, although that now bears our annotations', async () => {
    const { world } = await settled();
    const [partial] = await world.output();
    world.put({ ...safe, metadata: { ...safe.metadata, ...partial.metadata } });
    expect(await world.round()).toMatchObject({ changes: [], outcomes: { [A]: { outcome: 'generated' } } });
  });

  test.each(['argocd-controller', 'kustomize-controller', 'kubectl-client-side-apply'])(
    'is removed when %s comes to manage the spec',
    async (manager) => {
      const { world } = await settled();
      expect(await world.put(widget('a', {}, managedBy(manager))).round()).toMatchObject({
        changes: [`removed ${A}`],
        outcomes: { [A]: { reason: 'UnsafePatch' } },
      });
    },
  );

  test('is left with an empty list of finalizers on release, which must reach the file', async () => {
    const { world } = await settled();
    const ending = { finalizers: [HOLD], deletionTimestamp: '2030-01-01T00:00:00Z' };
    await world.put({ ...safe, metadata: { ...safe.metadata, ...ending } }).round();
    expect(world.files.get('_patches/shop/widget.a.yaml')).toContain('  finalizers: []\n');
  });

  test.each([
    ['argocd-controller', { reason: 'Terminating' }],
    ['kustomize-controller', { reason: 'Terminating' }],
    ['manager', { reason: 'InUse', message: expect.stringMatching(/since "manager" added it; .*delivery carrier$/) }],
    [undefined, { reason: 'InUse', message: expect.stringContaining('since somebody else added it') }],
  ])('says whether it can release a finalizer that %s manages', async (manager, outcome) => {
    const { world } = await settled();
    const fieldsV1 = { 'f:metadata': { 'f:finalizers': { [`v:"${HOLD}"`]: {} } } };
    const managedFields = [...safe.metadata.managedFields, ...(manager ? [{ manager, fieldsV1 }] : [])];
    world.put(widget('a', {}, { managedFields, finalizers: [HOLD], deletionTimestamp: '2030-01-01T00:00:00Z' }));
    expect((await world.round()).outcomes[A]).toMatchObject(outcome);
  });

  test('is refused where the schema does not require spec', async () => {
    expect((await settled([])).round).toMatchObject({ changes: [], outcomes: { [A]: { reason: 'UnsafePatch' } } });
  });
});
