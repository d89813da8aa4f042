import { createHash } from 'node:crypto';
import {
  ConfigMap,
  defineCrd,
  defineGenerator,
  Deployment,
  failed,
  Job,
  PersistentVolumeClaim,
  Secret,
  TargetCluster,
  waiting,
} from '../../src/index';
import { diffLines, diffMarkdown } from '../../src/report/diff-text';
import { alone } from '../../src/report/differences';
import { explanationLines } from '../../src/report/explanation';
import { unpainted } from '../../src/report/text';
import { explain } from '../../src/review/explain';
import { overlaid } from '../../src/review/overlaid';
import { schemaIn } from '../../src/kube/schema/crds';
import { sourceStatuses } from '../../src/review/source-status';
import { statusForHealth } from '../../src/testing/health';
import { emit, namespace, newEncryption, widget, widgets, World } from '../engine/world';
import { PLANTED, PLANTED_BASE64 } from '../secrets/fixtures';
import { SealedWorld, sealingKey } from '../secrets/sealed-world';
import { diff, outlook } from './outlook';
import { add, App, APP_SPEC, apps, Team, teams } from './platform';

jest.mock('../../src/review/history', () => ({ historyOf: async () => undefined }));

const manifest = ({ apiVersion, kind }, name, fields, metadata = {}) => ({
  ...{ apiVersion, kind, metadata: { name, namespace: 'shop', ...metadata } },
  ...fields,
});
const live = (object) => ({
  ...object,
  metadata: { uid: `uid-${object.metadata.name}`, generation: 1, ...object.metadata },
});
const app = (name, spec = {}) => manifest(App, name, { spec: { image: 'web:1', ...spec } });
const team = (apps) => manifest(Team, 'blue', { spec: { apps } });
const secret = (name, data = { key: PLANTED_BASE64 }) => manifest(Secret, name, { data });
const CHECKSUM = 'spec.template.metadata.annotations.checksum';
const IMAGE = 'spec.template.spec.containers[name=main].image';

/** A cluster that has all that follows from some objects. */
async function running(objects, generators = [teams, apps()], isHealthy = (_name) => true) {
  const world = new World(generators, { encryption: await newEncryption() }).put(...objects.map(live));
  do {
    for (const object of (await world.output()).map(live))
      world.put({ ...object, status: statusForHealth(object, isHealthy(object.metadata.name)) });
  } while ((await world.round()).plan.changes.length > 0);
  return world;
}

describe('an overlay', () => {
  test('goes through chained generators and past a gate, and changes nothing', async () => {
    const world = await running([team({ web: 'web:1' })]);
    const [files, objects] = [new Map(world.files), structuredClone(world.objects)];
    const { lines, differences, standing } = await diff(world, { overlay: [team({ web: 'web:2', api: 'api:1' })] });
    expect(lines).toEqual([
      'added App/shop/api',
      'changed App/shop/web spec.image',
      'added Job/shop/api-migrate-1',
      'added Job/shop/web-migrate-2',
      'added Secret/shop/api',
      'added Deployment/shop/api after Job/shop/api-migrate-1',
      `changed Deployment/shop/web ${IMAGE} after Job/shop/web-migrate-2`,
      'retiring Job/shop/web-migrate-1 after Job/shop/web-migrate-2',
    ]);
    expect(standing).toBe(0);
    expect(differences[0].content.metadata.ownerReferences).toMatchObject([{ uid: 'uid-blue' }]);
    expect([world.files, structuredClone(world.objects)]).toEqual([files, objects]);
  });

  test('removes what a chained source made when that is no longer emitted', async () => {
    const world = await running([team({ web: 'web:1', api: 'api:1' })]);
    expect((await diff(world, { overlay: [team({ web: 'web:1' })] })).lines).toEqual(
      ['App/shop/api', 'Deployment/shop/api', 'Job/shop/api-migrate-1', 'Secret/shop/api'].map(
        (name) => `removed ${name}`,
      ),
    );
  });

  test.each([true, false])('shows only its own change, with Secrets readable: %s', async (readsSecrets) => {
    const world = await running(
      [app('web'), app('stuck'), app('broken', { image: 'a:latest' })],
      undefined,
      (name) => !name.startsWith('stuck'),
    );
    world.put(live(app('unwritten')));
    expect(await diff(world, { readsSecrets, overlay: [app('web', { replicas: 3 })] })).toMatchObject({
      lines: ['changed Deployment/shop/web spec.replicas'],
      sources: [],
      outcomes: { generated: 1, waiting: 0, failed: 0 },
    });
    expect((await diff(world, { readsSecrets, overlay: [app('web')] })).lines).toEqual([]);
  });

  test('shows that a value of a Secret and its checksum change, and neither value', async () => {
    const { lines, differences } = await diff(await running([app('web')]), {
      overlay: [app('web', { user: PLANTED })],
    });
    expect(lines).toEqual([`changed Deployment/shop/web ${CHECKSUM}`, 'changed Secret/shop/web data.user']);
    expect(differences.map(({ fields }) => fields[0].after)).toEqual(['(not known)', '*** (changed)']);
  });

  test('says why a source would fail, with no change for it and no blame on a stand-in', async () => {
    const world = await running([app('web')]);
    for (const name of ['web', 'new']) {
      expect(await diff(world, { overlay: [app(name, { image: 'web:latest' })] })).toMatchObject({
        lines: [],
        sources: [{ outcome: 'failed', message: 'pin the image to a version', readAt: 'overlay.yaml:1' }],
      });
    }
  });

  test('looks up what is live and what comes with it, and reaches the sources that read it', async () => {
    const settings = (name, tier) => manifest(ConfigMap, name, { data: { tier } });
    const world = await running([app('web', { settings: 'old' }), app('api'), settings('old', 'a')]);
    const changed = (name) => [`changed Deployment/shop/${name} spec.template.metadata.annotations.tier`];
    const linesFor = async (...overlay) => (await diff(world, { overlay })).lines;
    expect(await linesFor(settings('old', 'b'))).toEqual(changed('web'));
    expect(await linesFor(app('api', { settings: 'old' }))).toEqual(changed('api'));
    expect(await linesFor(app('api', { settings: 'new' }), settings('new', 'c'))).toEqual(changed('api'));
    expect(await diff(world, { overlay: [app('api', { settings: 'new' })] })).toMatchObject({
      lines: [],
      sources: [{ outcome: 'waiting', message: 'ConfigMap new is missing' }],
    });
  });

  test('keeps the uid and status of an edited source, whatever the file has, and counts its generation', async () => {
    const generator = widgets({
      synth(scope, { metadata: { name, uid, generation }, status }) {
        emit(scope, ConfigMap, name, { data: { seen: `${uid} ${generation} ${status?.phase}` } });
      },
    });
    const world = await running([{ ...widget('a'), status: { phase: 'Up' } }], generator);
    const seenFor = async (object) => {
      const [change] = (await diff(world, { overlay: [object] })).differences;
      return change?.content?.data.seen ?? change?.fields[0].after;
    };
    const saved = { uid: 'stale', generation: 7, resourceVersion: '1' };
    expect(await seenFor({ ...widget('a', { size: 2 }, saved), status: { phase: 'Down' } })).toBe('uid-a 2 Up');
    expect(await seenFor(widget('a', {}, { labels: { tier: 'gold' } }))).toBeUndefined();
    expect(await seenFor(widget('b', {}, saved))).toMatch(/^00000000-0000-0000-0000-\w{12} 1 undefined$/);
  });

  test('shows the data of a new source, which waits for its finalizer', async () => {
    const generator = widgets({
      creates: [PersistentVolumeClaim],
      synth: (scope) => void emit(scope, PersistentVolumeClaim, 'data', { spec: {} }),
      finalize() {},
    });
    const world = await running([{ ...namespace('cdk8s-derive') }], generator);
    const { lines, sources } = await diff(world, { overlay: [widget('a')] });
    expect(lines).toContain('added PersistentVolumeClaim/shop/data');
    expect(sources).toEqual([]);
  });

  test('runs the other sources once, although it checks its own with other stand-ins', async () => {
    const runs = [];
    const { synth, ...props } = apps();
    const counting = { ...props, synth: (...args) => (runs.push(args[1].metadata.name), synth(...args)) };
    const world = await running([app('web'), app('other')]);
    const { differences } = await diff(world, { generators: counting, overlay: [app('web', { user: 'new' })] });
    expect(differences[0].fields).toMatchObject([{ after: '(not known)' }]);
    expect(runs.filter((name) => name === 'other')).toHaveLength(1);
  });

  test('in a former version is read with the names of today', async () => {
    const formerVersions = { v1alpha1: { 'spec.size': 'spec.replicas' } };
    const kind = defineCrd({ apiVersion: App.apiVersion, kind: 'App', spec: APP_SPEC, formerVersions });
    const world = await running([app('web')], apps({ kind }));
    world.options.input = {
      schema: (apiVersion, name) => (name === 'App' ? schemaIn(kind.crd, apiVersion) : undefined),
    };
    const overlay = [{ ...app('web', { size: 4 }), apiVersion: 'example.com/v1alpha1' }];
    expect(await diff(world, { overlay })).toMatchObject({ problems: [], differences: [{ fields: [{ after: 4 }] }] });
  });

  test('that has a generator parse a Secret which may not be read does not fail for that', async () => {
    const generator = widgets({
      reads: [Secret],
      async synth(scope, { spec }, cluster) {
        const found = spec.from && (await cluster.get(Secret, { name: spec.from }));
        if (spec.from && !found) return waiting('NoSecret', 'none');
        if (found) JSON.parse(atob(found.data.key));
        emit(scope, ConfigMap, 'a');
      },
    });
    const world = await running([widget('a')], generator);
    expect(await diff(world, { overlay: [widget('a', { from: 'json' })] })).toMatchObject({
      sources: [],
      unknown: ['Widget/shop/a: its output'],
    });
  });

  test('is marked as behind a gate in text, Markdown, status and explain', async () => {
    const [world, props] = [await running([app('web'), app('other')]), { overlay: [app('web', { image: 'web:2' })] }];
    const report = await diff(world, props);
    const view = { groups: report.differences.map(alone), report, conclusion: '' };
    expect(diffLines(view, unpainted).join('\n')).toMatch(
      /^changed +Deployment\/shop\/web from App\/shop\/web \(behind a health gate\)\n +once Job\/shop\/web-migrate-2 is healthy$/m,
    );
    expect(diffMarkdown(view)).toContain('**changed, behind a health gate** `Deployment/shop/web`');

    const review = await overlaid(await outlook(world, props));
    expect((await sourceStatuses(review)).map(({ status }) => status)).toMatchObject([
      {
        source: 'App/shop/web',
        state: 'waiting',
        objectsBehindHealthGate: ['Deployment/shop/web', 'Job/shop/web-migrate-1'],
      },
    ]);
    expect(explanationLines(await explain('deployment/web', review), unpainted)).toContain(
      '  pending    to be changed behind a health gate, once Job/shop/web-migrate-2 is healthy',
    );
  });
});

describe('a gate', () => {
  const gated = (behind, closed = () => waiting('Migrating', 'not yet')) =>
    widgets({
      creates: [Job, ConfigMap],
      async synth(scope, { metadata: { name }, spec }, cluster) {
        const containers = [{ name: 'main', image: 'a' }];
        const job = emit(scope, Job, `${name}-${spec.v ?? 1}`, { spec: { template: { spec: { containers } } } });
        return (await cluster.isHealthy(job)) ? behind(scope, spec) : closed();
      },
    });
  const config = (scope) => void emit(scope, ConfigMap, 'behind');

  test('hides no failure behind it', async () => {
    const world = await running(
      [widget('a')],
      gated((scope, { v }) => (v ? failed('Bad', 'no good') : config(scope))),
    );
    expect((await diff(world, { overlay: [widget('a', { v: 2 })] })).sources).toMatchObject([
      { outcome: 'failed', message: 'behind a health gate: no good' },
    ]);
  });

  test('stays closed if its Job has failed and does not change', async () => {
    const world = await running([widget('a')], gated(config), () => false);
    const job = [...world.objects.values()].find(({ kind }) => kind === 'Job');
    expect((await diff(world)).lines).toEqual([expect.stringContaining('ConfigMap/shop/behind')]);
    world.put({ ...job, status: { conditions: [{ type: 'Failed', status: 'True' }] } });
    expect((await diff(world)).lines).toEqual([]);
  });

  test('hides no failure before it', async () => {
    const world = await running([widget('a')], gated(config), () => false);
    const generators = gated(config, () => failed('JobFailed', 'the Job has failed'));
    expect((await diff(world, { generators })).sources).toMatchObject([
      { outcome: 'failed', message: 'the Job has failed' },
    ]);
  });

  test('that drops its output while it is closed shows the removal and the return', async () => {
    const world = await running(
      [widget('a')],
      gated(config, () => undefined),
    );
    const { lines } = await diff(world, { overlay: [widget('a', { v: 2 })] });
    expect(lines.filter((line) => line.includes('ConfigMap'))).toEqual([
      'retiring ConfigMap/shop/behind',
      expect.stringMatching(/^changed ConfigMap\/shop\/behind .*after Job\/shop\/a-2$/),
    ]);
  });

  test('opens for `health` too, and in a cluster that is not read', async () => {
    const generator = widgets({
      targetClusters: ['eu'],
      async synth(scope, _source, cluster) {
        const there = new TargetCluster(scope, 'eu', { name: 'eu' });
        if ((await cluster.health(emit(there, ConfigMap, 'first'))).state === 'healthy') config(there);
      },
    });
    expect((await diff(new World([generator]), { overlay: [widget('a')] })).lines).toEqual([
      'added eu:ConfigMap/shop/first',
      expect.stringMatching(/^added eu:ConfigMap\/shop\/behind after/),
    ]);
  });

  test('is not closed by a checksum that is not known', async () => {
    const generator = widgets({
      creates: [Secret, Deployment, ConfigMap],
      async synth(scope, { spec }, cluster) {
        const password = await cluster.keepSecret({ name: 'db', key: 'password' });
        const metadata = { annotations: { sum: await cluster.checksum(password) } };
        const template = { metadata, spec: { containers: [{ name: 'main', image: 'a' }] } };
        const parts = [
          emit(scope, Secret, 'db', { stringData: { password, user: 'a' } }),
          emit(scope, Deployment, 'db', { spec: { template } }),
        ];
        for (const part of parts) if (!(await cluster.isHealthy(part))) return;
        emit(scope, ConfigMap, 'behind', { data: { v: spec.v ?? '1' } });
      },
    });
    const world = await running([widget('a')], generator);
    expect(await diff(world)).toMatchObject({ lines: [], sources: [], held: [] });
    expect((await diff(world, { overlay: [widget('a', { v: '2' })] })).lines).toEqual([
      'changed ConfigMap/shop/behind data.v',
    ]);
  });
});

describe('a change of generator, without the key and the right to read Secrets', () => {
  const PORT =
    'spec.template.spec.containers[name=main].ports[containerPort=80] spec.template.spec.containers[name=main].ports[containerPort=81]';

  test('shows nothing if there is none, and says what was not compared', async () => {
    const world = await running([
      app('web', { license: 'license' }),
      app('waits', { license: 'absent' }),
      secret('license'),
    ]);
    const { lines, unknown, problems, outcomes } = await diff(world);
    expect({ lines, problems, failed: outcomes.failed }).toEqual({ lines: [], problems: [], failed: 0 });
    expect(unknown).toEqual(
      expect.arrayContaining([
        `Deployment/shop/web: ${CHECKSUM}`,
        'Secret/shop/web: its values',
        'Secret/shop/license: what follows from it',
        'Deployment/shop/waits: the whole object',
      ]),
    );
  });

  test('shows in every instance, also behind a gate and beside a Secret that is looked up', async () => {
    const objects = [app('web', { license: 'license' }), app('stuck'), secret('license')];
    const world = await running(objects, undefined, (name) => !name.startsWith('stuck'));
    const { lines, differences } = await diff(world, { generators: [teams, apps({ port: 81 })] });
    expect(lines).toEqual([
      `changed Deployment/shop/web ${PORT}`,
      'added Deployment/shop/stuck after Job/shop/stuck-migrate-1',
    ]);
    expect(differences[1].content.spec.template.metadata.annotations).toEqual({ checksum: '(not known)' });
  });

  const reading = (synth) => widgets({ reads: [Secret], creates: [Secret, ConfigMap], synth });
  const copying = (more = {}) =>
    reading(async (scope, _source, cluster) => {
      const { data, type, metadata } = (await cluster.get(Secret, { name: 'from' })) ?? {};
      if (!data) return waiting('NoSecret', 'none');
      emit(scope, Secret, 'copy', { type, data: { ...data, ...more } }, { labels: metadata.labels });
    });

  test('takes no key or label of a copied Secret for removed, and sees one that is added', async () => {
    const from = {
      ...manifest(Secret, 'from', { type: 'Opaque' }, { labels: { a: 'b' } }),
      data: { key: PLANTED_BASE64 },
    };
    const world = await running([widget('a'), from], copying());
    expect(await diff(world)).toMatchObject({ lines: [], unknown: expect.arrayContaining(['Secret/shop/copy: data']) });
    expect((await diff(world, { generators: copying({ extra: 'YQ==' }) })).lines).toEqual([
      'changed Secret/shop/copy data.extra',
    ]);
  });

  test.each([true, false])('takes an optional Secret for no change, if it exists: %s', async (exists) => {
    const optional = (size) =>
      reading(async (scope, _source, cluster) => {
        const found = await cluster.get(Secret, { name: 'tls' });
        emit(scope, ConfigMap, 'a', { data: { size, tls: String(Boolean(found)) } });
      });
    const world = await running([widget('a'), ...(exists ? [secret('tls')] : [])], optional('1'));
    expect((await diff(world)).lines).toEqual([]);
    expect((await diff(world, { generators: optional('2') })).lines).toEqual(['changed ConfigMap/shop/a data.size']);
  });

  test('leaves out a source that lists Secrets, is one, or cannot do with a guess', async () => {
    const hash = (value) => createHash('sha256').update(value).digest('hex');
    const generators = [
      reading(async (scope, { metadata: { name } }, cluster) => {
        if (name === 'parses') JSON.parse(atob((await cluster.get(Secret, { name: 'json' })).data.key));
        else await cluster.list(Secret, { namespace: 'shop' });
        emit(scope, ConfigMap, name);
      }),
      defineGenerator({
        name: 'sums',
        for: Secret,
        creates: [ConfigMap],
        synth: (scope, { data }) => void add(scope, ConfigMap, 'sum', { data: { sum: hash(data.key) } }),
      }),
    ];
    const world = await running(
      [widget('parses'), widget('lists'), secret('json', { key: btoa('{"a":1}') })],
      generators,
    );
    expect(await diff(world)).toMatchObject({
      ...{ lines: [], sources: [], problems: [], held: [], standing: 2 },
      unknown: [
        'Widget/shop/lists: its output',
        'Widget/shop/parses: its output',
        'generator/sums: the sources that are Secrets',
      ],
    });
  });

  test('shows what becomes of a sealed Secret', async () => {
    const sealing = (stringData) =>
      widgets({ creates: [Secret], synth: (scope) => void (stringData && emit(scope, Secret, 'a', { stringData })) });
    const { key, certificateFile: sealedSecretsCert } = await sealingKey();
    const world = await Object.assign(new SealedWorld(sealing({ a: 'b' })), { key }).sealingFor(sealedSecretsCert);
    await world.put(widget('a')).settle();
    const linesFor = async (stringData) =>
      (await diff(world, { generators: sealing(stringData), sealedSecretsCert })).lines.filter((line) =>
        line.includes('Secret'),
      );
    expect(await linesFor({ a: 'b' })).toEqual([]);
    expect(await linesFor({ a: 'b', c: 'd' })).toEqual(['changed Secret/shop/a data.c']);
    expect(await linesFor(undefined)).toEqual(['retiring Secret/shop/a']);
  });

  test('that emits a new version of its own kind is judged by the CRD that comes with it', async () => {
    const world = await running([team({ web: 'web:1' })], [teams, apps()]);
    world.options.input = {
      schema: (version, name) => (name === 'App' ? (schemaIn(App.crd, version) ?? 'not-served') : undefined),
    };
    const kind = defineCrd({ apiVersion: 'example.com/v2', kind: 'App', spec: APP_SPEC, formerVersions: { v1: {} } });
    const synth = (scope) => void add(scope, kind, 'web', { spec: { image: 'web:1' } });
    const { lines, sources } = await diff(world, {
      generators: [{ ...teams, creates: [kind], synth }, apps({ kind })],
    });
    expect(sources.filter(({ outcome }) => outcome === 'failed')).toEqual([]);
    expect(lines).toContain('changed App/shop/web apiVersion');
  });

  test('that fails whatever the Secret holds is a failure', async () => {
    const world = await running([widget('a'), secret('from')], copying());
    const generators = reading(async (_scope, _source, cluster) => {
      await cluster.get(Secret, { name: 'from' });
      throw new Error('a slip');
    });
    expect((await diff(world, { generators })).sources).toMatchObject([{ outcome: 'failed', message: 'a slip' }]);
  });
});

test('with the key and all rights, a preview that goes wrong shows no value of a Secret', async () => {
  const generator = widgets({
    reads: [Secret],
    creates: [Secret, ConfigMap],
    async synth(scope, { metadata: { name }, spec }, cluster) {
      const value = atob((await cluster.get(Secret, { name: spec.from })).data.key);
      if (name === 'throws') throw new Error(`got ${value}`);
      emit(scope, name === 'copies' ? Secret : ConfigMap, name, {
        [name === 'copies' ? 'stringData' : 'data']: { value },
      });
    },
  });
  const world = await running([secret('live')], generator);
  for (const from of ['live', 'laid']) {
    const overlay = [secret('laid'), ...['throws', 'copies', 'leaks'].map((name) => widget(name, { from }))];
    const result = await diff(world, { overlay, readsSecrets: true, keys: world.options.encryption });
    expect(result).toMatchObject({ lines: ['added Secret/shop/copies'], outcomes: { failed: 2 } });
    expect(JSON.stringify(result)).not.toMatch(new RegExp(`${PLANTED}|${PLANTED_BASE64}`));
  }
});
