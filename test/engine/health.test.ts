// What a source says of itself with no code, and what a generator can ask.
import { z } from 'zod';
import {
  ConfigMap,
  defineAggregate,
  defineCrd,
  defineGenerator,
  defineKind,
  Deployment,
  failed,
  HorizontalPodAutoscaler,
  Job,
  Manifest,
  removeOutput,
  Secret,
  waiting,
} from '../../src';
import { Scenario } from '../../src/testing';

const App = defineCrd({
  apiVersion: 'example.com/v1',
  kind: 'App',
  spec: z.object({ image: z.string().default('one'), scaled: z.boolean().default(false) }),
  status: z.object({ url: z.string() }),
});
const web = { namespace: 'shop', name: 'web' };
const app = (spec = {}, name = 'web') => ({
  apiVersion: App.apiVersion,
  kind: 'App',
  metadata: { ...web, name },
  spec,
});
const make = (scope, { apiVersion, kind }, fields = {}, name = 'web') =>
  new Manifest(scope, `${kind}-${name}`, { apiVersion, kind, metadata: { name }, ...fields });
const pods = (image, rest = {}) => ({
  spec: {
    template: { metadata: { labels: { app: 'web' } }, spec: { containers: [{ name: 'main', image }] } },
    ...rest,
  },
});
const workload = (scope, image, rest = {}) =>
  make(scope, Deployment, pods(image, { selector: { matchLabels: { app: 'web' } }, ...rest }));
const apps = (props = {}) =>
  defineGenerator({
    name: 'apps',
    for: App,
    creates: [Deployment, Job, ConfigMap, Secret, HorizontalPodAutoscaler],
    synth: (scope, { spec }) => void workload(scope, spec.image),
    ...props,
  });
const started = async (generators, applier = 'argo-cd') => {
  const scenario = new Scenario(generators, { applier }).apply(app());
  await scenario.run();
  return scenario;
};
const statusOf = (scenario, name = 'web') => scenario.live(App, { ...web, name }).status;
const readiness = (scenario, name = 'web') => {
  const [{ status, reason, message }, ...others] = statusOf(scenario, name).conditions;
  return [[status, reason, ...others.map(({ type }) => type)].join(' '), message];
};
const failure = (type, status, reason, message) => ({ status: { conditions: [{ type, status, reason, message }] } });

describe('a source with no status hook', () => {
  test('names the object in the way, is stalled by its failure, and is ready once it is healthy', async () => {
    const scenario = await started(apps());
    expect(readiness(scenario)).toEqual([
      'False Progressing Reconciling',
      'Deployment/shop/web is not healthy: 0 of 1 pods are ready',
    ]);
    await scenario
      .patch(Deployment, web, failure('Progressing', 'False', 'ProgressDeadlineExceeded', 'Too slow.'))
      .run();
    expect(readiness(scenario)).toEqual([
      'False Unhealthy Stalled',
      'Deployment/shop/web has failed: ProgressDeadlineExceeded: Too slow.',
    ]);
    const { ran } = await scenario.setHealthy(Deployment, web).run();
    expect([readiness(scenario), statusOf(scenario).observedGeneration, ran]).toEqual([['True Generated', ''], 1, []]);
  });

  test('tells a failed Job behind a gate from one that runs', async () => {
    const answers = [];
    const synth = async (scope, { spec }, cluster) => {
      answers.push(await cluster.health(make(scope, Job, pods(spec.image))));
      return waiting('Migrating', 'The migration is not done.');
    };
    const scenario = await started(apps({ synth }));
    expect(readiness(scenario)).toEqual([
      'False Migrating Reconciling',
      'The migration is not done. Job/shop/web is not healthy: it has not completed',
    ]);
    await scenario.patch(Job, web, failure('Failed', 'True', 'BackoffLimitExceeded', 'Gave up.')).run();
    const message = 'Job/shop/web has failed: BackoffLimitExceeded: Gave up.';
    expect(readiness(scenario)).toEqual(['False Unhealthy Stalled', `The migration is not done. ${message}`]);
    expect([answers[0], answers.at(-1)]).toEqual([
      { state: 'progressing', object: 'Job/shop/web', message: 'Waiting for Job/shop/web to be applied.' },
      { state: 'failed', object: 'Job/shop/web', message },
    ]);
  });

  test.each([
    [failed('BadImage', 'No such image.'), ['False BadImage Stalled', 'No such image.']],
    [removeOutput('Turned off.'), ['True Skipped', 'Turned off.']],
  ])('shows what its generator returns: %j', async (outcome, expected) => {
    expect(readiness(await started(apps({ synth: () => outcome })))).toEqual(expected);
  });

  test('names the part that has failed, before one that is on its way', async () => {
    const synth = (scope, _app, _cluster, part) => void make(scope, Job, pods('one'), part);
    const scenario = await started(apps({ parts: () => ['a', 'b'], synth }));
    await scenario.patch(Job, { ...web, name: 'b' }, failure('Failed', 'True', 'Late')).run();
    expect(readiness(scenario)).toEqual(['False Unhealthy Stalled', 'b: Job/shop/b has failed: Late']);
  });

  test('quotes no Secret value that a controller has put in its message', async () => {
    const synth = (scope) => {
      make(scope, Secret, { stringData: { password: 'correct-horse-battery' } });
      make(scope, Job, pods('one'));
    };
    const scenario = await started(apps({ synth }));
    await scenario.patch(Job, web, failure('Failed', 'True', 'Denied', 'Wrong: correct-horse-battery')).run();
    expect(readiness(scenario)[1]).toMatch(/^Job\/shop\/web has failed: Denied: Wrong: (?!correct)/);
  });

  test('stays ready while it is paused, until it is unhealthy or edited', async () => {
    const scenario = await started(apps());
    const pause = (value) =>
      scenario.patch(App, web, { metadata: { annotations: { 'cdk8s-derive/paused': value } } }).run();
    await scenario.setHealthy(Deployment, web).run();
    await pause('true');
    expect(readiness(scenario)[0]).toBe('True Paused');
    await scenario.setHealthy(Deployment, web, false).run();
    expect(readiness(scenario)).toEqual([
      'False Progressing Reconciling',
      expect.stringMatching(/not healthy.*resume/),
    ]);
    await scenario
      .setHealthy(Deployment, web)
      .patch(App, web, { spec: { image: 'two' } })
      .run();
    await scenario.restart().run();
    expect([readiness(scenario)[0], statusOf(scenario).observedGeneration]).toEqual(['False Paused Reconciling', 1]);
    await pause(null);
    await scenario.setHealthy(Deployment, web).run();
    expect([readiness(scenario)[0], statusOf(scenario).observedGeneration]).toEqual(['True Generated', 2]);
  });
});

describe('a status hook', () => {
  test('adds its fields and conditions', async () => {
    const extra = { type: 'Published', status: 'True', reason: 'Yes', message: '' };
    const scenario = await started(apps({ status: () => ({ url: 'here', conditions: [extra] }) }));
    expect([readiness(scenario)[0], statusOf(scenario).url]).toEqual([
      'False Progressing Reconciling Published',
      'here',
    ]);
  });

  test('has the last word on Ready', async () => {
    const conditions = [{ type: 'Ready', status: 'True', reason: 'Mine', message: '' }];
    expect(readiness(await started(apps({ status: () => ({ conditions }) })))[0]).toBe('True Mine');
  });

  test('that throws leaves readiness unknown', async () => {
    const status = () => {
      throw new Error('oops');
    };
    expect(readiness(await started(apps({ synth: () => undefined, status })))[0]).toBe('Unknown Error Reconciling');
  });
});

describe('a source that is shared', () => {
  test('is ready once all of its generators are', async () => {
    const second = apps({ name: 'jobs', synth: (scope) => void make(scope, Job, pods('one')) });
    const scenario = await started([apps(), second]);
    await scenario.setHealthy(Deployment, web).run();
    expect(readiness(scenario)).toEqual(['False Progressing Reconciling', expect.stringContaining('Job/shop/web')]);
    await scenario.setHealthy(Job, web).run();
    expect(readiness(scenario)[0]).toBe('True Generated');
  });

  test("follows its aggregate, and stays ready while another's share goes out", async () => {
    const proxy = { namespace: 'default', name: 'web' };
    const all = defineAggregate({
      name: 'all',
      for: [App],
      creates: [Deployment],
      share: ({ spec }) => spec.image,
      synth: (scope, shares) =>
        void make(scope, Deployment, {
          metadata: proxy,
          ...pods(shares.map(({ value }) => value).join('-'), { selector: { matchLabels: { app: 'web' } } }),
        }),
    });
    const scenario = new Scenario(all, { applier: 'argo-cd' }).apply({ ...app(), metadata: proxy }, app());
    await scenario.run();
    expect(readiness(scenario)).toEqual(['False Progressing Reconciling', expect.stringContaining('generator all')]);
    await scenario.setHealthy(Deployment, proxy).run();
    await scenario.apply(app({}, 'new')).run();
    expect(['web', 'new'].map((name) => readiness(scenario, name)[0])).toEqual([
      'True Generated',
      'False Progressing Reconciling',
    ]);
  });

  test('stays ready when another share makes its aggregate throw, and is told whom to ask otherwise', async () => {
    const synth = (_scope, shares) => {
      if (shares.length > 1) throw new Error('App/shop/new is odd');
    };
    const scenario = await started(defineAggregate({ name: 'all', for: [App], share: () => 1, synth }));
    await scenario.apply(app({}, 'new')).run();
    expect(readiness(scenario)[0]).toBe('True Generated');
    expect(readiness(scenario, 'new')).toEqual([
      'False Error Stalled',
      expect.stringMatching(/^The output.*an operator/),
    ]);
  });
});

describe('a kind', () => {
  const props = { apiVersion: 'queues.example.com/v1', kind: 'Queue', plural: 'queues' };
  const withKind = async (Queue) => {
    const scenario = await started(apps({ creates: [Queue], synth: (scope) => void make(scope, Queue) }));
    return { scenario, set: (status) => scenario.patch(Queue, web, { status }).run() };
  };

  test('with a status in its schema is not healthy without one', async () => {
    const schema = { type: 'object', properties: { status: { type: 'object' } } };
    const { scenario, set } = await withKind(defineKind({ ...props, schema }));
    expect(readiness(scenario)[1]).toContain('it has no status yet');
    await set({ phase: 'Up' });
    expect(readiness(scenario)[0]).toBe('True Generated');
  });

  test('can say when it is healthy, and a rule that throws only delays its source', async () => {
    const healthy = ({ status }) =>
      status.phase === 'Broken' ? { state: 'failed', message: 'It broke.' } : status.phase === 'Up';
    const { scenario, set } = await withKind(defineKind({ ...props, healthy }));
    expect(readiness(scenario)).toEqual(['False Progressing Reconciling', expect.stringContaining('threw')]);
    await set({ phase: 'Broken' });
    expect(readiness(scenario)).toEqual(['False Unhealthy Stalled', 'Queue/shop/web has failed: It broke.']);
    await set({ phase: 'Up', observedGeneration: 0 });
    expect(readiness(scenario)[0]).toBe('False Progressing Reconciling');
    await set({ observedGeneration: 1 });
    expect(readiness(scenario)[0]).toBe('True Generated');
  });
});

describe('what others change', () => {
  test('a Job does not delete itself, which would have it run again', async () => {
    const synth = (scope) => void make(scope, Job, pods('one', { ttlSecondsAfterFinished: 0 }));
    expect((await started(apps({ synth }))).live(Job, web).spec).toEqual(pods('one').spec);
  });

  const scaling = apps({
    synth(scope, { spec: { image, scaled } }) {
      workload(scope, image, scaled ? {} : { replicas: 12 });
      const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
      if (scaled) make(scope, HorizontalPodAutoscaler, { spec: { scaleTargetRef, maxReplicas: 20 } });
    },
  });

  test.each(['argo-cd', 'flux'])('replicas that go to an autoscaler stay under %s', async (applier) => {
    const scenario = await started(scaling, applier);
    const { objects } = await scenario.patch(App, web, { spec: { scaled: true } }).run();
    expect(objects.map(({ kind, spec }) => [kind, spec.replicas])).toEqual([
      ['Deployment', undefined],
      ['HorizontalPodAutoscaler', undefined],
    ]);
    await scenario.patch(App, web, { spec: { image: 'two' } }).run();
    expect(scenario.live(Deployment, web).spec).toMatchObject({ replicas: 12, ...pods('two').spec });
  });
});
