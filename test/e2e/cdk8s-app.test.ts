// The examples that patch, fan out, render a chart and read the cluster, each through git and Argo CD.
import { execFile } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { k8s } from 'cdk8s-plus-34';
import { z } from 'zod';
import { Cache } from '../../examples/helm-release/helm-release';
import { GatewayClass } from '../../imports/gateway.networking.k8s.io';
import { ConfigMap, defineCrd, Deployment, kindOf, LiveCluster, Namespace, Secret, Service } from '../../src/index';
import { generateAgeKey } from '../../src/secrets/encryption';
import { Argo, ARGO } from '../support/argo';
import { CLI, cli, ROOT } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';
import { shell } from '../support/shell';
import { egress, gatewayClass, router } from '../support/sources';
import { tempDir } from '../support/temp';
import { parseObjects, readObjects } from '../support/upstream';

const example = (...path: string[]) => join(ROOT, 'examples', ...path);
const POLICY = 'admissionregistration.k8s.io/v1';

describeWith([...ARGO, 'helm'], 'with Argo CD', () => {
  let cluster: ControlPlane, argo: Argo, keyFile: string;
  beforeAll(async () => {
    keyFile = join(tempDir({ key: (await generateAgeKey()).identity }), 'key');
    cluster = await ControlPlane.start({ extraCrds: [Cache.crd] });
    const started = await Argo.start(cluster);
    const bin = tempDir();
    symlinkSync(CLI, join(bin, 'cdk8s-derive'));
    const PATH = [bin, dirname(process.execPath), process.env.PATH].join(delimiter);
    const plugin = readFileSync(join(ROOT, 'deploy/argocd-plugin/plugin.yaml'), 'utf8');
    await started.startPlugin(plugin, { PATH, SOPS_AGE_KEY_FILE: keyFile });
    argo = started;
  });
  afterAll(() => Promise.all([argo?.stop(), cluster?.stop()]));
  const world = () => eventually(() => argo !== undefined && { cluster, argo });
  const scenario = sceneTest(world);
  const flagsFor = (name) => ['--config', example(name, 'cdk8s-derive.config.ts'), '--age-key-file', keyFile];

  /** An example's fixtures as objects of a scene. */
  const fixturesOf = (name, scene, namespace = scene.name) =>
    readObjects(example(name, 'fixtures')).map(({ metadata, ...object }) => ({
      ...object,
      metadata: {
        ...metadata,
        namespace: metadata.namespace && namespace,
        labels: { ...metadata.labels, scene: scene.name },
      },
    }));

  scenario(
    'a Deployment that Argo CD manages is restarted when its Secret changes, with no fight',
    'restart',
    async (scene) => {
      const flags = flagsFor('restart-on-change');
      const [deployment, secret] = fixturesOf('restart-on-change', scene);
      const theirs = argo.createRepo('tenant');
      const publish = (object) => theirs.commit({ 'dist/web.yaml': JSON.stringify(object) });
      publish(deployment);
      await cluster.apply(secret);
      await argo.createApplication({ name: 'tenant', repoUrl: theirs.url });
      await scene.startSidecar(flags);
      await scene.startApplier();
      const live = () => cluster.get(Deployment, 'restart/web');
      const checksum = async () => (await live())?.spec.template.metadata.annotations?.['example.com/secrets'];
      const first = await eventually(async () => (await checksum()) ?? false);

      await scene.killSidecar();
      await cluster.patch(Secret, 'restart/database', { stringData: { password: 'second-example' } });
      await scene.startSidecar(flags);
      await eventually(async () => expect(await checksum()).not.toBe(first));
      await argo.untilSynced('tenant', theirs);
      await scene.expectStill();

      // The tenant's own manifest takes the key, and gives it back.
      const { template } = deployment.spec;
      const annotations = { 'example.com/secrets': 'mine' };
      publish({
        ...deployment,
        spec: { ...deployment.spec, template: { ...template, metadata: { ...template.metadata, annotations } } },
      });
      expect((await scene.untilEvent('web', 'Clash')).message).toContain('is held by "argocd-controller"');
      await argo.untilSynced('tenant', theirs);
      await scene.expectStill();
      expect(await checksum()).toBe('mine');
      publish(deployment);
      await eventually(async () => expect(await checksum()).toMatch(/^[\da-f]{32}$/));

      const labelled = (value) => ({
        ...deployment,
        metadata: {
          ...deployment.metadata,
          labels: { ...deployment.metadata.labels, 'example.com/restart-on-change': value },
        },
      });
      publish(labelled('false'));
      await eventually(async () => expect([await checksum(), scene.manifests()]).toEqual([undefined, []]));
      publish(labelled('true'));
      await eventually(async () => (await checksum()) ?? false);

      // The generator is not loaded here, so the carrier in git has to tell where the patch is.
      await scene.killSidecar();
      const released = await scene.run('release', ['restart-on-change']);
      expect(released).toMatchObject({
        status: 0,
        stdout: expect.stringContaining('Deployment/restart/web of spec.template'),
      });
      expect([await checksum(), scene.repo.paths()]).toEqual([
        undefined,
        expect.not.arrayContaining([expect.stringMatching(/_keys|yaml/)]),
      ]);
      expect((await live()).spec.template.spec.containers[0].image).toBe('web:1.0');
      await argo.deleteApplication('tenant');
    },
  );

  scenario(
    'a pull Secret reaches every labelled namespace, but for the one where its name is taken',
    'pull',
    async (scene) => {
      await cluster.createNamespaces('platform', 'team-a');
      await cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'team-a', name: 'registry' } });
      const source = (await cluster.apply(fixturesOf('pull-secret', scene, 'platform'))).at(-1);
      await scene.startSidecar(flagsFor('pull-secret'));
      await scene.startApplier({ plugin: 'cdk8s-derive' });
      const copied = (namespace) =>
        eventually(async () => expect((await cluster.get(Secret, `${namespace}/registry`))?.data).toEqual(source.data));
      await copied('team-b');
      await cluster.patch(Namespace, 'pull', { metadata: { labels: { 'example.com/pull': 'true' } } });
      await copied('pull');
      await scene.sidecar.untilLogged('Secret/team-a/registry exists already');
      expect((await cluster.get(Secret, 'team-a/registry')).data).toBeUndefined();
    },
  );

  scenario('each Cache gets its Helm chart, and keeps its password across a restart', 'helm', async (scene) => {
    await cluster.apply(fixturesOf('helm-release', scene));
    await scene.startSidecar(flagsFor('helm-release'));
    await scene.startApplier({ plugin: 'cdk8s-derive' });
    const limited = (limit) =>
      eventually(async () =>
        expect((await cluster.get(Deployment, 'helm/carts')).spec.template.spec.containers[0].args).toContain(limit),
      );
    await limited('64mb');
    const secret = scene.repo.read('dist/helm/secret.carts.yaml');

    await scene.killSidecar();
    await cluster.patch(Cache, 'helm/carts', { spec: { megabytes: 128 } });
    await scene.startSidecar(flagsFor('helm-release'));
    await limited('128mb');
    expect(scene.repo.read('dist/helm/secret.carts.yaml')).toBe(secret);
    await eventually(() =>
      expect(cluster.kubectl(['get', 'caches', '-n', 'helm'])).toMatch(
        /MEGABYTES +READY.*\ncarts +128 +False +Progressing/,
      ),
    );
  });

  scenario(
    'a plain app reads the cluster and ends by itself, and the sidecar keeps its chart current',
    'plain',
    async (scene) => {
      await cluster.apply([router(scene), egress(scene, 'db', 5432)]);
      const output = tempDir();
      const env = { ...process.env, LIVE: '1', KUBECONFIG: cluster.kubeconfig };
      await promisify(execFile)('npx', ['cdk8s', 'synth', '--no-check-upgrade', '--output', output], {
        cwd: ROOT,
        env,
      });
      const text = readFileSync(join(output, 'routes.k8s.yaml'), 'utf8');
      scene.repo.commit({ 'dist/routes.k8s.yaml': text });
      await scene.startApplier();
      const port = (expected) =>
        eventually(async () => expect((await cluster.get(Service, 'plain/db')).spec.ports[0].port).toBe(expected));
      await port(5432);
      const { uid } = (await cluster.get(Service, 'plain/db')).metadata;

      // The Service has an owner, so Argo CD leaves it, and the chart takes it over.
      scene.repo.commit({ 'dist/routes.k8s.yaml': null });
      await scene.startSidecar(flagsFor('cdk8s-app'));
      await cluster.apply(egress(scene, 'db', 5433));
      await port(5433);
      expect((await cluster.get(Service, 'plain/db')).metadata.uid).toBe(uid);
    },
  );

  sceneTest(world, test)(
    "the printed rights do for a patch and no more, and a policy's refusal reaches the source",
    'rights',
    async (scene) => {
      const cwd = tempDir({
        'cdk8s-derive.config.ts': `import { defineGenerator, defineKind, Deployment, MetadataPatch } from 'cdk8s-derive';
      export default { generators: [defineGenerator({
        name: 'teams',
        for: defineKind({ apiVersion: 'example.com/v1', kind: 'Cache', plural: 'caches' }),
        creates: [Deployment],
        patches: [Deployment],
        async synth(scope, { metadata }, cluster) {
          const target = await cluster.get(Deployment, { name: 'web' });
          new MetadataPatch(scope, 'patch', { target, labels: { team: metadata.labels.team }, podAnnotations: { a: 'b' } });
        },
        status: (_, { applied, reason, message }) => ({ conditions: [{ type: 'Ready', status: applied ? 'True' : 'False', reason, message }] }),
      })] };`,
      });
      const flags = ['--namespace', 'rights', '--server-dry-run'];
      const printed = await cli(
        ['manifests', ...flags, '--image', 'image', '--repo', scene.repo.url, '--applier', 'none'],
        { cwd },
      );
      const resourceRules = [
        { apiGroups: ['apps'], apiVersions: ['v1'], resources: ['deployments'], operations: ['UPDATE'] },
      ];
      const validations = [
        { expression: "object.metadata.?labels.?team.orValue('') != 'nobody'", message: 'no such team' },
      ];
      const cache = (team) => scene.object(Cache, 'a', { metadata: { labels: { scene: 'rights', team } } });
      await cluster.apply([
        ...parseObjects(printed.stdout),
        {
          apiVersion: POLICY,
          kind: 'ValidatingAdmissionPolicy',
          metadata: { name: 'teams' },
          spec: { matchConstraints: { resourceRules }, validations },
        },
        {
          apiVersion: POLICY,
          kind: 'ValidatingAdmissionPolicyBinding',
          metadata: { name: 'teams' },
          spec: { policyName: 'teams', validationActions: ['Deny'] },
        },
        fixturesOf('restart-on-change', scene)[0],
        cache('nobody'),
      ]);
      const kubeconfig = await cluster.serviceAccountKubeconfig('cdk8s-derive', 'cdk8s-derive');
      const patch =
        (body, ...more) =>
        () =>
          cluster.kubectl([
            'patch',
            'deployment/web',
            '-n',
            'rights',
            '--type=merge',
            '-p',
            JSON.stringify(body),
            ...more,
          ]);
      const asSidecar = '--as=system:serviceaccount:cdk8s-derive:cdk8s-derive';
      await eventually(() =>
        expect(patch({ metadata: { labels: { team: 'nobody' } } }, '--dry-run=server')).toThrow('no such team'),
      );
      expect(patch({ spec: { template: { spec: { hostNetwork: true } } } }, asSidecar)).toThrow(
        'only try this in a dry run',
      );

      await scene.startSidecar([...flags, '--kubeconfig', kubeconfig], { cwd });
      await scene.startApplier();
      const ready = (fields) =>
        eventually(async () =>
          expect((await cluster.get(Cache, 'rights/a')).status.conditions).toMatchObject([fields]),
        );
      await ready({ status: 'False', message: expect.stringContaining('no such team') });
      await cluster.apply(cache('shop'));
      await ready({ status: 'True' });
      expect((await cluster.get(Deployment, 'rights/web')).metadata.labels.team).toBe('shop');
    },
  );

  scenario('a key on an object that has no field managers can be changed and taken off', 'bare', async (scene) => {
    const cwd = tempDir({
      'cdk8s-derive.config.ts': `import { ConfigMap, defineGenerator, MetadataPatch, ServiceAccount } from 'cdk8s-derive';
      export default { generators: [defineGenerator({
        name: 'roles',
        for: ConfigMap,
        patches: [ServiceAccount],
        async synth(scope, { data }, cluster) {
          new MetadataPatch(scope, 'patch', { target: await cluster.get(ServiceAccount, { name: 'default' }), labels: data });
        },
      })] };`,
    });
    const account = await cluster.create({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { namespace: 'bare', name: 'default' },
    });
    expect(account.metadata.managedFields).toBeUndefined();
    await cluster.apply(scene.object(ConfigMap, 'roles', { data: { role: 'a' } }));
    expect(await scene.run('diff', ['--live'], { cwd })).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/differs +ServiceAccount\/bare\/default.*\n +\+ metadata.labels.role: a/),
    });
    await scene.startSidecar([], { cwd });
    await scene.startApplier();
    for (const data of [{ role: 'a' }, { role: 'b' }, undefined]) {
      await cluster.apply(scene.object(ConfigMap, 'roles', { data }));
      await eventually(async () => expect((await cluster.get(account, 'bare/default')).metadata.labels).toEqual(data));
    }
  });

  sceneTest(world, test)('the API server picks what a selector matches', 'selected', async (scene) => {
    const labels = { a: { tier: 'web' }, b: { tier: 'db', 'example.com/old': '' }, c: { tier: 'db' }, d: {} };
    for (const [name, each] of Object.entries(labels)) {
      const object = scene.object(ConfigMap, name, {});
      await cluster.apply({ ...object, metadata: { ...object.metadata, labels: { ...each, ours: 'yes' } } });
    }
    const live = await LiveCluster.connect({ kubeconfig: cluster.kubeconfig });
    const names = async (...matchExpressions) => {
      const selector = { matchLabels: { ours: 'yes' }, matchExpressions };
      return (await live.list(ConfigMap, { namespace: scene.name, selector })).map(({ metadata }) => metadata.name);
    };
    expect(await names({ key: 'tier', operator: 'In', values: ['web', 'db'] })).toEqual(['a', 'b', 'c']);
    expect(await names({ key: 'tier', operator: 'NotIn', values: ['db'] })).toEqual(['a', 'd']);
    expect(
      await names({ key: 'tier', operator: 'Exists' }, { key: 'example.com/old', operator: 'DoesNotExist' }),
    ).toEqual(['a', 'c']);
  });

  sceneTest(world, test)(
    'a class has the plural and the scope that the cluster has, or the error says so',
    'classes',
    async (scene) => {
      const served = cluster
        .kubectl(['api-resources', '--no-headers', '--verbs=list'])
        .trim()
        .split('\n')
        .map((line) => line.split(/ +/));
      const compared = Object.values(k8s)
        .filter((each) => each.GVK)
        .map((each) => kindOf(each))
        .flatMap(({ apiVersion, kind, plural, scope }) => {
          const row = served.find((each) => each.at(-1) === kind && each.at(-3) === apiVersion);
          return row ? [[`${plural} ${scope === 'Namespaced'}`, `${row[0]} ${row.at(-2)}`]] : [];
        });
      expect(compared.length).toBeGreaterThan(40);
      expect(compared.filter(([ours, theirs]) => ours !== theirs)).toEqual([]);

      const [{ metadata }] = await cluster.apply(gatewayClass(scene, 'classes'));
      const live = await LiveCluster.connect({ kubeconfig: cluster.kubeconfig });
      expect((await live.get(GatewayClass, { name: metadata.name })).metadata.uid).toBe(metadata.uid);
      const cwd = tempDir({
        'cdk8s-derive.config.ts': `import { defineGenerator } from 'cdk8s-derive';
      import { GatewayClass } from '${ROOT}/imports/gateway.networking.k8s.io';
      export default { generators: [defineGenerator({ name: 'a', for: GatewayClass, synth() {} })] };`,
      });
      expect(await scene.run('sync', [], { cwd })).toMatchObject({
        status: 3,
        stdout: expect.stringContaining("kindOf(GatewayClass, { scope: 'Cluster' })"),
      });
    },
  );

  test("a user's jest, which has no flag for ES modules, can read the cluster", async () => {
    const cwd = tempDir({
      'package.json': '{}',
      'live.test.js': `const { LiveCluster, Namespace } = require('${ROOT}/lib/src');
      test('reads', async () => {
        const cluster = await LiveCluster.connect({ kubeconfig: '${cluster.kubeconfig}' });
        expect((await cluster.get(Namespace, { name: 'default' })).status.phase).toBe('Active');
      }, 60000);`,
    });
    const jest = `node ${ROOT}/node_modules/jest/bin/jest.js --runInBand --transform {}`;
    expect(await shell(cwd, jest)).toContain('1 passed');
  });

  test('the API server takes the CRD of any schema, and gives the defaults that the library gives', async () => {
    const spec = z.object({
      name: z
        .string()
        .regex(/^[a-z]+$/)
        .meta({ 'x-kubernetes-validations': [{ rule: "self != 'root'" }] }),
      mail: z.email().optional(),
      id: z.uuid().optional(),
      at: z.iso.datetime().optional(),
      ratio: z.number().gt(0).lt(1).default(0.5),
      size: z.enum(['small', 'large']).default('small'),
      mode: z
        .union([z.literal('a'), z.literal('b')])
        .nullable()
        .optional(),
      port: z.union([z.int(), z.string()]).default('http'),
      tls: z.object({ days: z.int().default(90) }).prefault({}),
      env: z.record(z.string(), z.string()).default({}),
      pair: z.tuple([z.string(), z.int()]).optional(),
      note: z.string().min(1).default(''),
      free: z.unknown().optional(),
      loose: z.looseObject({ a: z.string() }).optional(),
      strict: z.strictObject({ a: z.string() }).optional(),
      store: z.discriminatedUnion('type', [
        z.object({ type: z.literal('s3'), bucket: z.string() }),
        z.object({ type: z.literal('disk') }),
      ]),
    });
    const Thing = defineCrd({
      apiVersion: 'example.com/v1',
      kind: 'Thing',
      scope: 'Cluster',
      spec,
      status: z.object({ at: z.iso.datetime() }),
      columns: { At: 'status.at', Port: 'spec.port', Pair: 'spec.pair' },
    });
    expect(cluster.kubectl(['create', '--warnings-as-errors', '-f', '-'], JSON.stringify(Thing.crd))).toContain(
      'created',
    );
    const given = {
      name: 'a',
      mail: 'a@example.com',
      mode: null,
      pair: ['a', 1],
      free: { a: [1] },
      loose: { a: 'a', b: 1 },
      store: { type: 's3', bucket: 'b' },
    };
    const thing = (fields) => ({
      apiVersion: 'example.com/v1',
      kind: 'Thing',
      metadata: { name: 'a' },
      spec: { ...given, ...fields },
    });
    expect((await eventually(() => cluster.create(thing({})))).spec).toEqual({ ...spec.parse(given), note: undefined });
    for (const bad of [{ name: 'A' }, { name: 'root' }, { ratio: 1 }, { size: 'huge' }, { id: 'x' }])
      await expect(cluster.apply(thing(bad))).rejects.toThrow(`spec.${Object.keys(bad)[0]}`);
  });
});
