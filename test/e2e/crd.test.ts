// What a real API server makes of the CRDs from `defineCrd`.
import { z } from 'zod';
import { defineCrd, defineGenerator } from '../../src/index';
import { derive } from '../../src/testing';
import { Sidecar } from '../support/cli';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { BareRepo, git } from '../support/git';
import { describeWith } from '../support/programs';
import { projectDir } from '../support/temp';

const asJson = (value) => JSON.parse(JSON.stringify(value));
const rules = (...all) => ({ 'x-kubernetes-validations': all.map((rule) => (rule.rule ? rule : { rule })) });
const manifest = ({ apiVersion, kind }, name, spec) => ({ apiVersion, kind, metadata: { name }, spec });

describeWith(CONTROL_PLANE, 'a CRD from defineCrd', () => {
  let cluster: ControlPlane;
  beforeAll(async () => void (cluster = await ControlPlane.start({ controllers: false, crds: false })));
  afterAll(() => cluster?.stop());

  /** Argo CD compares a CRD with what the API server has stored, so the two must have the same schema. */
  async function install({ crd }) {
    const [stored] = await cluster.apply([asJson(crd)]);
    expect(stored.spec.versions).toEqual(asJson(crd.spec.versions));
  }

  test.each([
    ['Empty', z.object({})],
    ['Nested', z.object({ a: z.object({}), b: z.array(z.strictObject({})), c: z.looseObject({}) })],
    ['Blank', z.object({ a: z.string().meta({ description: '', 'x-kubernetes-validations': [] }) })],
    [
      'Falsy',
      z.object({ a: z.boolean().default(false), b: z.string().default(''), c: z.array(z.int().min(0)).default([]) }),
    ],
    ['Null', z.object({ a: z.int().nullable().default(null), b: z.literal(null) })],
    [
      'Ruled',
      z.object({ a: z.coerce.number().meta(rules('self > 0.0')), b: z.int().catch(1) }).meta(rules('self.b > 0')),
    ],
  ])('is stored as it is written: %s', (kind, spec) =>
    install(defineCrd({ apiVersion: 'sync.example.com/v1', kind, spec })),
  );

  describe('gives a hook the same from the cluster as from a file', () => {
    const inner = z.object({ a: z.int().default(1), b: z.object({ c: z.int().default(2) }).default({}) });
    const legacy = (value) => (typeof value === 'string' ? { host: value } : value);
    // The schema, what the tenant writes, and what the hook gets.
    const CASES = {
      nullInUnion: [z.union([z.int(), z.null()]).default(30), null, null],
      nullable: [z.int().nullable().default(30), null, null],
      nullInEnum: [z.enum(['a']).nullable().default('a'), null, null],
      nullInLiteral: [z.literal(['a', null]), null, null],
      nullInBranch: [z.union([z.int(), z.string().nullable()]).default(1), null, null],
      nullAsUnknown: [z.unknown().default(1), null, null],
      nullInMap: [z.record(z.string(), z.unknown()), { a: null, b: [{ c: null }] }, { a: null, b: [{ c: null }] }],
      nullInList: [z.array(z.union([z.int(), z.null()])), [1, null], [1, null]],
      nullInTuple: [z.tuple([z.int(), z.string().nullable()]), [1, null], [1, null]],
      nullNotAllowed: [z.int().default(30), null, 30],
      blankKey: [z.coerce.number().default(30), null, 30],
      coerced: [z.coerce.number().min(1), '8080', 8080],
      coercedItems: [z.array(z.coerce.string()), [1, true], ['1', 'true']],
      coercedBranch: [z.union([z.literal('auto'), z.coerce.string()]), 1.5, '1.5'],
      caught: [z.enum(['a', 'b']).catch('a'), 7, 'a'],
      caughtObject: [z.object({ a: z.int() }).catch({ a: 0 }), { a: 'x' }, { a: 0 }],
      preprocessed: [z.preprocess(legacy, z.object({ host: z.string() })), 'db', { host: 'db' }],
      preprocessedKey: [z.preprocess((v) => ({ a: v?.old }), inner.pick({ a: true })), { old: 5 }, { a: 5 }],
      preprocessedNull: [z.preprocess((v) => (v === null ? 0 : v), z.int().default(1)), null, 0],
      defaultObject: [inner.default({}), undefined, { a: 1, b: { c: 2 } }],
      defaultInItem: [z.array(inner), [{}], [{ a: 1, b: { c: 2 } }]],
      anyCase: [z.string().regex(/^[a-z]+$/i), 'Web', 'Web'],
      manyLines: [z.string().regex(/^b$/m), 'a\nb', 'a\nb'],
      trimmed: [z.string().trim().max(3).regex(/^\w+$/), ' web ', 'web'],
      lowered: [
        z
          .string()
          .toLowerCase()
          .regex(/^[a-z]+$/),
        'Web',
        'web',
      ],
      byPattern: [z.looseRecord(z.string().regex(/^a/), z.int()), { a1: 1 }, { a1: 1 }],
    };
    const column = (i) => Object.fromEntries(Object.entries(CASES).map(([name, row]) => [name, row[i]]));
    const Mixed = defineCrd({ apiVersion: 'example.com/v1', kind: 'Mixed', spec: z.object(column(0)) });
    const Whole = defineCrd({
      ...{ apiVersion: 'example.com/v1', kind: 'Whole', columns: { A: 'spec.a' } },
      spec: z.preprocess(({ old, ...rest }) => ({ a: old, ...rest }), inner.pick({ a: true })),
    });

    async function seen(kind, object) {
      let result;
      const synth = (_scope, { spec }) => void (result = spec);
      const { outcomes } = await derive(defineGenerator({ name: 'echo', for: kind, synth }), object);
      return result ?? outcomes;
    }

    test.each([
      ['for each field', Mixed, column(1), column(2)],
      ['for a spec that is preprocessed as a whole', Whole, { old: 5 }, { a: 5 }],
    ])('%s', async (_, kind, spec, expected) => {
      await install(kind);
      const written = manifest(kind, 'a', spec);
      const [stored] = await cluster.apply(written);
      expect([await seen(kind, written), await seen(kind, stored)]).toEqual([expected, expected]);
    });

    test('and still refuses what a pattern with a flag refuses', async () => {
      await install(Mixed);
      await expect(cluster.apply(manifest(Mixed, 'b', { ...column(1), anyCase: '1' }))).rejects.toThrow('spec.anyCase');
    });
  });

  describe('with renamed fields', () => {
    const Disk = defineCrd({
      ...{ apiVersion: 'example.com/v1', kind: 'Disk', columns: { Min: 'spec.scaling.min' } },
      spec: z
        .object({
          class: z.string().max(20).meta(rules('self == oldSelf')),
          gigabytes: z
            .int()
            .min(1)
            .default(5)
            .meta(rules({ rule: 'self >= oldSelf', message: 'cannot shrink' })),
          scaling: z
            .object({ min: z.int().default(1), max: z.int().default(3) })
            .meta(rules({ rule: 'self.min <= self.max', messageExpression: '"at most %d".format([self.max])' }))
            .default({ min: 1, max: 3 }),
          backup: z.object({ to: z.string() }).meta(rules('self == oldSelf')).optional(),
          hosts: z.array(z.string().max(20)).max(5).default([]),
          ports: z
            .array(z.object({ port: z.int() }).meta(rules('self.port != 22')))
            .max(5)
            .optional(),
          extra: z.unknown().optional(),
        })
        .meta(rules('self.hosts.all(h, h.matches("^[a-z]+$"))', '!has(self.backup) || self.class != "self.class"')),
      formerVersions: {
        v1alpha1: {
          ...{ 'spec.storage-class': 'spec.class', 'spec.size': 'spec.gigabytes', 'spec.least': 'spec.scaling.min' },
          ...{ 'spec.copy': 'spec.backup', 'spec.net.names': 'spec.hosts', 'spec.more': 'spec.extra' },
          'spec.ports[].number': 'spec.ports[].port',
        },
      },
    });
    beforeAll(() => install(Disk));
    let count = 0;
    const old = (spec) => ['v1alpha1', { 'storage-class': 'ssd', ...spec }];
    const now = (spec) => ['v1', { class: 'ssd', ...spec }];
    async function applyInTurn(steps, name = `disk-${count++}`) {
      for (const [version, spec] of steps)
        await cluster.apply(manifest({ ...Disk, apiVersion: `example.com/${version}` }, name, spec));
    }

    test.each([
      ['only what is required', old({}), now({})],
      ['a move that grows the disk', old({ size: 7, copy: { to: 'a' } }), now({ gigabytes: 8, backup: { to: 'a' } })],
      ['a move back', now({ gigabytes: 8, hosts: ['a'] }), old({ size: 8, net: { names: ['a'] } })],
      ['an edit to both names', now({ size: 7, gigabytes: 7 }), now({ size: 8, gigabytes: 8 })],
      ['an edit beside a former name', now({ size: 1, gigabytes: 7 }), now({ size: 1, gigabytes: 8 })],
      ['a value within a default', old({ least: 3, ports: [{ number: 80 }] })],
    ])('takes %s', (_, ...steps) => expect(applyInTurn(steps)).resolves.toBeUndefined());

    test.each([
      ['a required field under no name', 'spec.class: Required', ['v1alpha1', {}]],
      ['the same in a list', 'port: Required', old({ ports: [{}] })],
      ['a bound under a former name', 'spec.size', old({ size: 0 })],
      ['a rule under a former name', 'failed rule: self.hosts.all', old({ net: { names: ['A'] } })],
      ['a rule in a list', 'failed rule: self.port != 22', old({ ports: [{ number: 22 }] })],
      ['a rule against a default beside the field', 'at most 3', old({ least: 4 })],
      ['a rule against the default of the field', 'at most 0', now({ scaling: { max: 0 } })],
      ['a rule with a string that reads as a field', 'failed rule', now({ class: 'self.class', copy: { to: 'a' } })],
      ['a fixed value that changes as it moves', 'failed rule: self == oldSelf', old({}), now({ class: 'hdd' })],
      ['the same for an object', 'spec.backup', old({ copy: { to: 'a' } }), now({ backup: { to: 'b' } })],
      ['a step below the default', 'cannot shrink', old({}), old({ size: 4 })],
      ['an edit with no effect', 'spec.size has no effect', now({ gigabytes: 7 }), now({ gigabytes: 7, size: 8 })],
    ])('refuses %s', (_, words, ...steps) => expect(applyInTurn(steps)).rejects.toThrow(words));

    test('shows the value in a column under either name', async () => {
      await applyInTurn([old({ least: 2 })], 'old');
      await applyInTurn([now({ least: 2, scaling: { min: 3 } })], 'new');
      expect(cluster.kubectl(['get', 'disks', 'old', 'new', '--no-headers'])).toMatch(/^old +2 .*\nnew +3 /);
    });
  });

  test('a field is renamed, and the image rolled back, with no change to the output', async () => {
    const release = (version, field, more = '') => {
      const definition = `defineCrd({ apiVersion: 'example.com/${version}', kind: 'App', ${more}
        spec: z.object({ ${field}: z.int().default(1), note: z.string().optional() }) })`;
      const config = `
        import { ConfigMap, defineCrd, defineGenerator, Manifest } from 'cdk8s-derive';
        import { z } from '${require.resolve('zod')}';
        export default { generators: [defineGenerator({ name: 'app', for: ${definition}, creates: [ConfigMap],
          synth(scope, { metadata: { name }, spec }) {
            new Manifest(scope, 'a', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { pods: String(spec.${field}), note: spec.note } });
          } })] };`;
      const options = {
        cwd: projectDir({ 'cdk8s-derive.config.ts': config }),
        env: { KUBECONFIG: cluster.kubeconfig },
      };
      const kind = new Function('defineCrd', 'z', `return ${definition}`)(defineCrd, z);
      return { kind, start: () => Sidecar.start(['--repo', repo.url, '--applier', 'none'], options) };
    };
    const repo = new BareRepo();
    const before = release('v1alpha1', 'size');
    const after = release('v1', 'replicas', "formerVersions: { v1alpha1: { 'spec.size': 'spec.replicas' } },");
    const WAYS = { client: [], server: ['--server-side'], stays: [], 'stays-server': ['--server-side'], default: [] };
    const tenants = Object.fromEntries(
      Object.keys(WAYS).map((name) => [name, manifest(before.kind, name, { size: 3 })]),
    );
    tenants.default.spec = {};
    const kubectl = (verb, name) => cluster.kubectl([verb, ...WAYS[name], '-f', '-'], JSON.stringify(tenants[name]));
    const fileOf = (name) => Object.entries(repo.files()).find(([path]) => path.endsWith(`.${name}.yaml`))?.[1];
    /** Every tenant edits another field, which shows when the sidecar has read them all. */
    async function round(note) {
      for (const name in WAYS) {
        tenants[name].spec.note = note;
        kubectl('apply', name);
      }
      await eventually(() => Object.keys(WAYS).every((name) => fileOf(name)?.includes(`note: ${note}`)));
    }

    await install(before.kind);
    let sidecar = await before.start();
    try {
      await round('first');
      await sidecar.stop();
      sidecar = await after.start();
      await round('image-before-crd');
      expect(fileOf('client')).toContain('apiVersion: example.com/v1alpha1');

      await install(after.kind);
      for (const name of ['client', 'server']) tenants[name] = manifest(after.kind, name, { replicas: 3 });
      await round('moved');
      await sidecar.stop();
      sidecar = await before.start();
      // The default that was stored under the former name is still there.
      tenants.default = manifest(after.kind, 'default', { replicas: 2 });
      await round('rolled-back');
    } finally {
      await sidecar.stop();
    }

    const pods = (name) =>
      git(repo.path, 'log', '-p', '--reverse', 'main', '--', `*.${name}.yaml`).match(/^\+ +pods.*/gm);
    const counts = Object.keys(WAYS).map((name) => pods(name).join().replace(/\D/g, ''));
    expect(counts).toEqual(['3', '3', '3', '3', '12']);
    // It exits with 1 for any drift.
    for (const name in WAYS) expect(kubectl('diff', name)).toBe('');
    await expect(cluster.apply(asJson(before.kind.crd))).rejects.toThrow('status.storedVersions');

    // The former name can go, and its version cannot.
    await expect(cluster.apply(asJson(release('v1', 'replicas').kind.crd))).rejects.toThrow('status.storedVersions');
    await install(release('v1', 'replicas', 'formerVersions: { v1alpha1: {} },').kind);
    for (const name of ['client', 'server']) {
      kubectl('apply', name);
      expect((await cluster.get(after.kind, name)).spec.replicas).toBe(3);
    }
  });
});
