import { kustomizationVerdict } from '../../src/appliers/flux-verdict';
import { retry } from '../../src/control/retry';
import { ConfigMap, Deployment, Job, Secret, waiting } from '../../src/index';
import { recordOwnership } from '../../src/kube/live/ownership';
import { planRekey } from '../../src/maintenance/rekey';
import { nextStep } from '../../src/maintenance/release-steps';
import { generatedFiles } from '../../src/output/generated-files';
import { generateAgeKey, loadEncryption } from '../../src/secrets/encryption';
import { Scenario } from '../../src/testing';
import recorded from '../fixtures/flux/statuses.json';
import { emit, newEncryption, Widget, widget, widgets, World } from './world';

const MINUTE = 60_000;
const a = { namespace: 'shop', name: 'a' };
const noBad = ({ data }) => (data.value.startsWith('bad') ? 'that value is not allowed' : undefined);
const status = (_source, { applied, healthy, reason, message }) => ({ applied, healthy, reason, message });

describe('in a Scenario', () => {
  async function refused(generator = widgets({ status })) {
    const scenario = new Scenario(generator).refuse(ConfigMap, a, noBad).apply(widget('a', { value: 'good' }));
    await scenario.run();
    return { scenario, after: await scenario.apply(widget('a', { value: 'bad' }), widget('b')).run() };
  }

  test('a refused update goes back, its source says why, and the others flow', async () => {
    const { after } = await refused();
    expect(after.get(ConfigMap, 'a').data).toEqual({ value: 'good' });
    expect(after.status).toMatchObject({
      'Widget/shop/a': {
        reason: 'Refused',
        message:
          'the API server refuses ConfigMap/shop/a: that value is not allowed; change the source, or it is tried again ' +
          'at 2030-01-01T00:15:00Z or after "cdk8s-derive retry Widget/shop/a"',
      },
      'Widget/shop/b': { applied: true, healthy: true },
    });
  });

  test('a new object that is refused leaves the output', async () => {
    const { objects, changes } = await new Scenario(widgets()).refuse(ConfigMap, a, 'no').apply(widget('a')).run();
    expect([objects, changes]).toEqual([[], ['added ConfigMap/shop/a', 'removed ConfigMap/shop/a']]);
  });

  test('a restart does not send it again, and the waits between retries double', async () => {
    const { scenario } = await refused();
    for (const minutes of [15, 30, 60]) {
      expect(
        (
          await scenario
            .restart()
            .advance((minutes - 1) * MINUTE)
            .run()
        ).changes,
      ).toEqual([]);
      expect((await scenario.advance(MINUTE).run()).changes).toEqual([
        'changed ConfigMap/shop/a',
        'changed ConfigMap/shop/a',
      ]);
    }
    const lifted = await scenario
      .refuse(ConfigMap, a, false)
      .advance(120 * MINUTE)
      .run();
    expect(lifted.status['Widget/shop/a'].applied).toBe(true);
    expect([...scenario.files.keys()].filter((path) => path.startsWith('_refused'))).toEqual([]);
  });

  test.each([
    ['mending', (scenario) => scenario.apply(widget('a', { value: 'better' })), ['changed ConfigMap/shop/a']],
    ['undoing the edit', (scenario) => scenario.apply(widget('a', { value: 'good' })), []],
    ['deleting the source', (scenario) => scenario.delete(Widget, a), ['removed ConfigMap/shop/a']],
  ])('%s ends it, and no record is left', async (_what, act, changes) => {
    const { scenario } = await refused();
    const after = await act(scenario).run();
    expect(after.changes).toEqual(changes);
    expect(Object.values(after.outcomes).filter(({ outcome }) => outcome !== 'generated')).toEqual([]);
    expect([...scenario.files.keys()].filter((path) => path.startsWith('_refused'))).toEqual([]);
  });

  test('other content is tried at once', async () => {
    const { scenario } = await refused();
    expect((await scenario.apply(widget('a', { value: 'bad too' })).run()).changes).toHaveLength(2);
  });

  test("the source's other files go back too, but an object that has been applied is not deleted", async () => {
    const synth = (scope, { spec }) => {
      for (const name of ['a', 'twin', ...(spec.value === 'bad' ? ['new'] : [])])
        emit(scope, ConfigMap, name, { data: spec });
    };
    const scenario = new Scenario(widgets({ synth })).refuse(ConfigMap, a, noBad).apply(widget('a', { value: 'good' }));
    await scenario.run();
    const { objects } = await scenario.apply(widget('a', { value: 'bad' })).run();
    expect(objects.map(({ metadata, data }) => `${metadata.name} ${data.value}`)).toEqual([
      'a good',
      'new bad',
      'twin good',
    ]);
  });

  describe('a generator that waits for its Job', () => {
    const migrations = (props) =>
      widgets({
        creates: [Job, Deployment],
        status,
        async synth(scope, { spec: { image } }, cluster) {
          const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } };
          const job = emit(scope, Job, 'a', { spec: { template } });
          if (!(await cluster.isHealthy(job))) return waiting('Migrating', 'The migration has not completed.');
          emit(scope, Deployment, 'a', { spec: { template: { spec: { containers: [{ name: 'main', image }] } } } });
        },
        ...props,
      });
    const imageOf = (derived) => derived.get(Deployment, 'a')?.spec.template.spec.containers[0].image;

    test('does not take the completion of the old Job for that of the new one', async () => {
      const scenario = new Scenario(migrations({ recreates: [Job] })).apply(widget('a', { image: 'v1' }));
      expect(imageOf(await scenario.run())).toBeUndefined();
      const first = await scenario.setHealthy(Job, a).run();
      expect([imageOf(first), first.status['Widget/shop/a']]).toMatchObject(['v1', { applied: true, healthy: false }]);
      expect((await scenario.setHealthy(Deployment, a).run()).status['Widget/shop/a'].healthy).toBe(true);

      const { uid } = scenario.live(Job, a).metadata;
      expect(
        imageOf(
          await scenario
            .applier(false)
            .apply(widget('a', { image: 'v2' }))
            .run(),
        ),
      ).toBe('v1');
      expect(imageOf(await scenario.applier(true).run())).toBe('v1');
      expect(scenario.live(Job, a).metadata.uid).not.toBe(uid);
      expect(imageOf(await scenario.setHealthy(Job, a).run())).toBe('v2');
    });

    test('has nothing recreated unless it says so', async () => {
      const { objects } = await new Scenario(migrations()).apply(widget('a', { image: 'v1' })).run();
      expect(JSON.stringify(objects)).not.toMatch(/force/i);
    });
  });

  test('a key that is no longer emitted is not applied until it has gone', async () => {
    const synth = (scope, { spec }) => void emit(scope, ConfigMap, 'a', { data: spec });
    const scenario = new Scenario(widgets({ synth, status })).apply(widget('a', { one: '1', two: '' }));
    await scenario.run();
    const lagging = await scenario
      .applier(false)
      .apply(widget('a', { one: '1' }))
      .run();
    expect(lagging.status['Widget/shop/a'].message).toBe('Waiting for data.two of ConfigMap/shop/a to be applied.');
  });
});

test.each([
  [{ recreates: [Job] }, '"recreates" has Job.batch, which "creates" lacks'],
  [{ creates: [Secret], recreates: [Secret] }, 'Argo CD cannot recreate a Secret'],
])('%j is refused', (props, message) => expect(() => widgets(props)).toThrow(message));

describe("with Flux's recorded verdicts", () => {
  const PLACE = { repository: 'derived', branch: 'main', path: 'dist' };
  const repositories = new Map([
    ['flux-system/git', { spec: { url: 'https://example.com/derived', ref: { branch: 'main' } } }],
  ]);
  const spec = { path: 'dist', sourceRef: { kind: 'GitRepository', name: 'git' } };

  /** Flux has tried the output as it is now. */
  function feedbackOf(world, status, appliedFiles = new Map()) {
    const kustomization = {
      kind: 'Kustomization',
      metadata: { name: 'derived', namespace: 'flux-system' },
      spec,
      status,
    };
    const verdict = kustomizationVerdict(kustomization, repositories, PLACE);
    return { root: 'dist', problems: [], verdicts: [{ ...verdict, triedFiles: new Map(world.files), appliedFiles }] };
  }
  const messagesOf = async (world, { plan }) =>
    Object.fromEntries((await world.states(plan)).map(({ source, result }) => [source.ref, result.message]));

  test('the culprit goes back, and a source that is stuck behind it names it', async () => {
    const world = new World(widgets()).put(widget('q'), widget('other'));
    await world.round();
    const round = await world.round({ feedback: feedbackOf(world, recorded.quota) });
    expect(round.changes).toEqual(['removed ConfigMap/shop/q']);
    expect(await messagesOf(world, round)).toEqual({
      'shop/q': expect.stringContaining('exceeded quota'),
      'shop/other':
        'Waiting for ConfigMap/shop/other to be applied; Kustomization/flux-system/derived is stuck on ConfigMap/shop/q ' +
        'of Widget/shop/q, which the API server refuses.',
    });
  });

  test('with pull requests, a warning says that the applier waits for the way back to be merged', async () => {
    const world = new World(widgets()).put(widget('q'));
    await world.round();
    const options = { feedback: feedbackOf(world, recorded.quota), merged: new Map(world.files) };
    await world.round(options);
    expect((await world.round(options)).warnings).toEqual([expect.stringContaining('is stuck until the "reverts"')]);
    expect((await world.round({ ...options, merged: new Map(world.files) })).warnings).toEqual([]);
  });

  test('an outage undoes nothing, and is a problem', async () => {
    const world = new World(widgets()).put(widget('w'));
    await world.round();
    const round = await world.round({ feedback: feedbackOf(world, recorded.webhookDown) });
    expect([round.plan.changes, round.problems]).toEqual([[], [expect.stringContaining('failed calling webhook')]]);
  });

  test('a folder that is missing is only a warning, until something has been applied', async () => {
    const message = 'kustomization path not found: stat /tmp/kustomization-2470827125/dist: no such file or directory';
    const status = { conditions: [{ type: 'Ready', status: 'False', reason: 'ArtifactFailed', message }] };
    const world = new World(widgets()).put(widget('w'));
    const first = await world.round({ feedback: feedbackOf(world, status) });
    expect([first.problems, first.warnings]).toEqual([[], [expect.stringContaining('normal until the first output')]]);
    const later = await world.round({ feedback: feedbackOf(world, { ...status, lastAppliedRevision: 'main@sha1:a' }) });
    expect(later.problems).toEqual([expect.stringContaining('path not found')]);
  });

  test('a verdict on content that has been replaced since undoes nothing, and holds the next edit', async () => {
    const world = new World(widgets()).put(widget('q'));
    await world.round();
    const feedback = feedbackOf(world, recorded.quota);
    await world.put(widget('q', { value: 'new' })).round();
    const { plan, outcomes } = await world.put(widget('q', { value: 'newer' })).round({ feedback });
    expect([plan.changes, outcomes['Widget/shop/q'].reason]).toEqual([[], 'Held']);
    expect((await world.round()).changes).toEqual(['changed ConfigMap/shop/q']);
  });

  test('a retry on request is sent once the applier has got past the refusal', async () => {
    const world = new World(widgets()).put(widget('q'));
    await world.round();
    const feedback = feedbackOf(world, recorded.quota);
    await world.round({ feedback });
    world.write(retry(world.files, [widgets()], { targets: ['configmap/q'], now: world.now }));
    expect((await world.round({ feedback })).plan.changes).toEqual([]);
    expect((await world.round({ feedback: feedbackOf(world, recorded.forceJob) })).changes).toEqual([
      'added ConfigMap/shop/q',
    ]);
  });

  test('an object that is refused as it is live stays, and Flux is told to pass it over', async () => {
    const world = new World(widgets()).put(widget('q'));
    await world.round();
    await world.apply();
    await world.round({ feedback: feedbackOf(world, recorded.quota, new Map(world.files)) });
    expect(world.files.get('shop/configmap.q.yaml')).toContain('kustomize.toolkit.fluxcd.io/ssa: IfNotPresent');
    expect(await world.restart().round()).toMatchObject({
      changes: [],
      outcomes: { 'Widget/shop/q': { reason: 'Refused' } },
    });
    expect((await world.put(widget('q', { empty: true })).round()).changes).toEqual(['retiring ConfigMap/shop/q']);
    expect(world.files.get('shop/configmap.q.yaml')).not.toMatch(/IfNotPresent|Skip/);
  });

  test('an object that Flux passes over leaves in one commit, since it could not be retired', async () => {
    const world = new World(widgets()).put(widget('q'));
    await world.round();
    const [object] = await world.output();
    const live = { ...object, metadata: { ...object.metadata, labels: { 'kustomize.toolkit.fluxcd.io/name': 'a' } } };
    await world.put(live).round({ feedback: feedbackOf(world, recorded.quota, new Map(world.files)) });
    const file = generatedFiles(world.files).find(({ path }) => path.endsWith('.yaml'));
    expect(await nextStep(file, { disposal: 'remove', find: async () => live })).toEqual({ does: 'drop' });
    expect((await world.put(widget('q', { empty: true })).round()).changes).toEqual(['removed ConfigMap/shop/q']);
  });

  test('an object that is no longer wanted is retired as it was applied, not as it was refused', async () => {
    const world = new World(widgets()).put(widget('q', { value: 'good' }));
    await world.round();
    await world.apply();
    const applied = new Map(world.files);
    await world.put(widget('q', { value: 'bad' })).round();
    const feedback = feedbackOf(world, recorded.quota, applied);
    await world.put(widget('q', { empty: true })).round({ feedback });
    expect((await world.round()).changes).toEqual(['retiring ConfigMap/shop/q']);
    expect(world.files.get('shop/configmap.q.yaml')).toContain('value: good');
  });

  test('a refused Secret keeps its new password across a restart, and neither value nor reason gives it away', async () => {
    let made = 0;
    const generator = widgets({
      creates: [Secret],
      async synth(scope, _source, cluster) {
        const password = await cluster.keepSecret({ name: 's', key: 'password' }, () => `planted-${++made}`);
        emit(scope, Secret, 's', { stringData: { password } });
      },
    });
    const world = new World(generator, { encryption: await newEncryption() }).put(widget('s'));
    await world.round();
    const quoting = JSON.parse(JSON.stringify(recorded.secret).replace('Forbidden:', 'planted-1 is Forbidden:'));
    const { outcomes } = await world.round({ feedback: feedbackOf(world, quoting) });
    expect(outcomes['Widget/shop/s'].message).toContain('*** is Forbidden');
    expect([...world.files.values()].join()).not.toMatch(new RegExp(`planted|${btoa('planted-1')}`));
    expect(await world.restart().round()).toMatchObject({
      changes: [],
      outcomes: { 'Widget/shop/s': { reason: 'Refused' } },
    });

    world.now = new Date(world.now.getTime() + 15 * MINUTE);
    await world.round();
    expect([made, atob((await world.output())[0].data.password)]).toEqual([1, 'planted-1']);
  });

  test.each(['new', 'changed'])('a %s Secret that is refused is rekeyed in its record', async (what) => {
    let made = 0;
    const generator = widgets({
      creates: [Secret],
      guard: { disposableKinds: [Secret] },
      async synth(scope, { spec: { key } }, cluster) {
        const value = await cluster.keepSecret({ name: 's', key }, () => `${key}-${++made}`);
        emit(scope, Secret, 's', { stringData: { [key]: value } });
      },
    });
    const [old, next] = [await generateAgeKey(), await generateAgeKey()];
    const keys = (...all) => loadEncryption({ env: { SOPS_AGE_KEY: all.map(({ identity }) => identity).join('\n') } });
    const world = new World(generator, { encryption: await keys(old) });
    if (what === 'changed') await world.put(widget('s', { key: 'first' })).round();
    await world.apply();
    const applied = new Map(world.files);
    await world.put(widget('s', { key: 'second' })).round();
    const value = `second-${made}`;
    await world.round({ feedback: feedbackOf(world, recorded.secret, applied) });

    world.write(await planRekey(world.files, await keys(next, old)));
    expect(await planRekey(world.files, await keys(next))).toMatchObject({ changes: [], problems: [] });
    expect((await planRekey(world.files, await keys(old))).problems.join()).toContain('as kept in _refused/');
    expect(await world.restart(generator, { encryption: await keys(next) }).round()).toMatchObject({
      changes: [],
      outcomes: { 'Widget/shop/s': { reason: 'Refused' } },
    });
    world.now = new Date(world.now.getTime() + 15 * MINUTE);
    await world.round();
    expect((await world.output())[0].data).toEqual({ second: btoa(value) });
  });
});

test("a dry run's objection is shortened", async () => {
  const dryRun = async () => `Job.batch "a" is invalid: spec.template: Invalid value: {${'x'.repeat(900)}}: immutable`;
  const { outcomes } = await new World(widgets(), { input: { dryRun } }).put(widget('a')).round();
  expect(outcomes['Widget/shop/a'].message).toMatch(/spec.template: Invalid value: immutable$/);
});

test('an object that stays unapplied is overdue after five minutes, and one that is deleted has drifted', async () => {
  const world = new World(widgets()).put(widget('a'));
  const stateOf = async () => (await world.states((await world.round()).plan))[0];
  expect((await stateOf()).overdue).toBe(false);
  expect(world.engine.wakeAtMs).toBe(world.now.getTime() + 5 * MINUTE);
  world.now = new Date(world.engine.wakeAtMs);
  expect((await stateOf()).overdue).toBe(true);
  await world.apply();
  expect(await stateOf()).toMatchObject({ overdue: false, drifted: false });
  world.delete(...(await world.output()));
  expect(await stateOf()).toMatchObject({ overdue: false, drifted: true });
});

describe('what an applier would stumble over', () => {
  test.each([
    ['x'.repeat(200_000), undefined],
    ['x'.repeat(300_000), 'ServerSideApply=true'],
    ['<'.repeat(50_000), 'ServerSideApply=true'],
  ])('an object too large for the last-applied annotation is applied server-side (%#)', async (value, option) => {
    const world = new World(widgets()).put(widget('a', { value }));
    await world.round();
    expect((await world.output())[0].metadata.annotations['argocd.argoproj.io/sync-options']).toBe(option);
  });

  test('a change of owner alone comes with an annotation, which goes once it is applied', async () => {
    const tracked = (object) => ({
      ...object,
      metadata: { ...object.metadata, labels: { 'kustomize.toolkit.fluxcd.io/name': 'x' } },
    });
    const world = new World(widgets()).put(widget('a'));
    const applyAndRun = async () => (await world.put(...(await world.output()).map(tracked)).round()).changes;
    await world.round();
    expect(await applyAndRun()).toEqual([]);
    await world.put(widget('a', {}, { uid: 'restored' })).round();
    expect(world.files.get('shop/configmap.a.yaml')).toContain('cdk8s-derive/owners');
    expect(await applyAndRun()).toEqual(['changed ConfigMap/shop/a']);
    expect(world.files.get('shop/configmap.a.yaml')).not.toContain('cdk8s-derive/owners');
  });

  test.each([
    ['argocd-controller', true],
    ['kustomize-controller', false],
  ])('an object that has shrunk under %s goes on with server-side apply: %s', async (manager, stays) => {
    let healthy;
    const synth = async (scope, { spec }, cluster) => {
      healthy = await cluster.isHealthy(emit(scope, ConfigMap, 'a', { data: spec }));
    };
    const world = new World(widgets({ synth }));
    const keysOf = (map) => Object.fromEntries(Object.keys(map).map((key) => [`f:${key}`, {}]));
    const fieldsOf = ({ data, metadata }) => ({
      'f:data': keysOf(data),
      'f:metadata': { 'f:annotations': keysOf(metadata.annotations), 'f:ownerReferences': { 'k:{"uid":"uid-a"}': {} } },
    });
    for (const value of ['x'.repeat(300_000), 'small']) {
      await world.put(widget('a', { value })).round();
      const [object] = await world.output();
      recordOwnership(object, [{ manager, operation: 'Apply', fieldsV1: fieldsOf(object) }]);
      world.store.put(ConfigMap.id, object);
    }
    expect(world.files.get('shop/configmap.a.yaml').includes('ServerSideApply=true')).toBe(stays);
    expect([(await world.round()).changes, healthy]).toEqual([[], true]);
  });

  test("a kind that Argo CD excludes, and an output near Argo CD's size limit, get a warning", async () => {
    const Lease = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      id: 'Lease.coordination.k8s.io',
      scope: 'Namespaced',
    };
    const leases = widgets({
      name: 'leases',
      creates: [Lease],
      synth: (scope, { metadata }) => void emit(scope, Lease, metadata.name),
    });
    const large = [...'abcdefghi'].map((name) => widget(name, { value: 'x'.repeat(1_000_000) }));
    expect((await new World([widgets(), leases]).put(...large).round()).warnings).toEqual([
      expect.stringContaining('Argo CD does not apply Lease.coordination.k8s.io by default'),
      expect.stringContaining('the output has 9 MB of manifests'),
    ]);
  });
});
