// What a sidecar with a scope reads from a real API server, the rights that it needs, and shards in one directory.
import { join } from 'node:path';
import { ClusterClient } from '../../src/cluster/client';
import { ClusterInput } from '../../src/cluster/cluster-input';
import { DEFAULT_SETTINGS, Engine, watchSpecsOf } from '../../src/engine';
import { ConfigMap, defineGenerator, defineKind, Manifest } from '../../src/index';
import { parseSelector } from '../../src/kube/selectors';
import { isInShard } from '../../src/output/shards';
import { generateAgeKey } from '../../src/secrets/encryption';
import { call } from '../support/call';
import { Sidecar } from '../support/cli';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { BareRepo } from '../support/git';
import { describeWith } from '../support/programs';
import { CONFIG_MAP } from '../support/sources';
import { projectDir } from '../support/temp';
import { parseObjects } from '../support/upstream';

const Account = defineKind({ apiVersion: 'v1', kind: 'ServiceAccount', plural: 'serviceaccounts' });

const configMap = (ref, labels, data = {}) => {
  const [namespace, name] = ref.split('/');
  return { ...CONFIG_MAP, metadata: { namespace, name, labels }, data };
};

const MARKER = 'dist/.cdk8s-derive';
const KINDS = ['configmaps', 'serviceaccounts'];

/** Lets the user `tenant` read some resources. */
const allow = (kind, resources, namespace) =>
  [
    { kind, rules: [{ apiGroups: [''], resources, verbs: ['get', 'list', 'watch'] }] },
    { kind: `${kind}Binding`, roleRef: { kind, name: 'tenant' }, subjects: [{ kind: 'User', name: 'tenant' }] },
  ].map((each) => ({ apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'tenant', namespace }, ...each }));

describeWith([...CONTROL_PLANE, 'git'], 'a scope', () => {
  let cluster: ControlPlane;
  const cleanUps = [];

  beforeAll(async () => {
    cluster = await ControlPlane.start({ controllers: false, crds: [], users: ['tenant'] });
  });
  afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));
  afterAll(() => cluster?.stop());

  /** A ServiceAccount for each ConfigMap, with the value of the ConfigMap that `data.from` names, or the size of a list. */
  const accounts = (label) =>
    defineGenerator({
      name: 'accounts',
      for: ConfigMap,
      creates: [Account],
      selector: { matchLabels: { test: label } },
      async synth(scope, { metadata: { name }, data: { from, count } = {} }, lookups) {
        const [namespace, other] = from?.split('/') ?? [];
        const found = from && (await lookups.get(ConfigMap, { namespace, name: other }));
        const all = count && (await lookups.list(ConfigMap, { selector: { matchLabels: { test: label } } }));
        const annotations = { value: all ? String(all.length) : (found?.data.value ?? 'none') };
        new Manifest(scope, 'account', { apiVersion: 'v1', kind: Account.kind, metadata: { name, annotations } });
      },
    });

  /** The engine on watches, with a map for git. */
  async function follow(generator, scope, files = new Map(), user = 'admin') {
    const settings = { ...DEFAULT_SETTINGS, ...scope };
    const client = await ClusterClient.connect({ kubeconfig: cluster.kubeconfigFor(user) });
    const input = await ClusterInput.read(client, watchSpecsOf([generator], settings), { timings: { pollMs: 100 } });
    const engine = new Engine({ generators: [generator], settings, input });
    const stop = new AbortController();
    const watching = input.watch(stop.signal);
    cleanUps.push(async () => {
      stop.abort();
      await watching;
      client.close();
    });
    const round = async () => {
      const plan = await engine.round(files, { now: new Date() });
      for (const { path, text } of plan.changes) {
        if (text === undefined) files.delete(path);
        else files.set(path, text);
      }
      const outcomes = [...plan.decisions.values()].map(({ task, outcome }) => [task.source.ref, outcome]);
      return { ...plan, outcomes: Object.fromEntries(outcomes) };
    };
    const valueOf = async (ref) => {
      await round();
      return parseObjects(files.get(`${ref.replace('/', '/serviceaccount.')}.yaml`) ?? '')[0]?.metadata.annotations
        .value;
    };
    const untilValue = (ref, value) => eventually(async () => expect(await valueOf(ref)).toBe(value));
    return { files, round, valueOf, untilValue, held: ({ id }) => [...input.store.objects(id).keys()].sort() };
  }

  test('holds its namespaces, and follows another from the first lookup there', async () => {
    const labels = { test: 'near' };
    await cluster.createNamespaces('near', 'far', 'farther');
    await cluster.apply([
      configMap('near/reader', labels, { from: 'far/base' }),
      configMap('near/odd', labels, { from: 'No Namespace/base' }),
      configMap('far/base', labels, { value: 'one' }),
      configMap('farther/idle', labels),
    ]);
    const { valueOf, untilValue, held, files } = await follow(accounts('near'), { namespaces: ['near'] });
    expect(held(ConfigMap)).toEqual(['near/odd', 'near/reader']);

    expect([await valueOf('near/reader'), await valueOf('near/odd')]).toEqual(['one', 'none']);
    expect(held(ConfigMap)).toEqual(['far/base', 'near/odd', 'near/reader']);
    await cluster.apply(configMap('far/base', labels, { value: 'two' }));
    await untilValue('near/reader', 'two');

    await cluster.apply(configMap('near/counter', labels, { count: 'all' }));
    await untilValue('near/counter', '5');
    await cluster.delete(CONFIG_MAP, 'farther/idle');
    await untilValue('near/counter', '4');
    expect([...files.keys()].filter((path) => path.startsWith('far'))).toEqual([]);
  });

  test('fails only the source whose lookup is forbidden, and keeps the files of a namespace that it cannot read', async () => {
    const labels = { test: 'own' };
    await cluster.createNamespaces('own', 'closed');
    await cluster.apply([
      configMap('own/plain', labels),
      configMap('own/nosy', labels, { from: 'closed/base' }),
      configMap('closed/base', labels, { value: 'one' }),
    ]);
    const earlier = await follow(accounts('own'), { namespaces: ['closed'] });
    await earlier.round();
    await cluster.apply([...allow('ClusterRole', ['namespaces']), ...allow('Role', KINDS, 'own')]);

    const { round, untilValue, files } = await eventually(() =>
      follow(accounts('own'), { namespaces: ['own'] }, earlier.files, 'tenant'),
    );
    await untilValue('own/plain', 'none');
    const { outcomes, held } = await round();
    expect(outcomes['own/nosy']).toMatchObject({
      reason: 'ReadFailed',
      message: expect.stringContaining('grant get, list and watch on configmaps in namespace closed'),
    });
    expect(held).toMatchObject([{ why: expect.stringContaining('outside --namespace') }]);
    expect(files.get('closed/serviceaccount.base.yaml')).toContain('ownerReferences');

    await cluster.apply(allow('Role', KINDS, 'closed'));
    await untilValue('own/nosy', 'one');
  });

  test('goes on in its other namespaces while one is missing or forbidden, and keeps the files of that one', async () => {
    const labels = { test: 'gaps' };
    await cluster.createNamespaces('open', 'shut');
    await cluster.apply([configMap('open/db', labels), configMap('shut/db', labels)]);
    const scope = { namespaces: ['unborn', 'open', 'shut'] };
    const earlier = await follow(accounts('gaps'), { namespaces: ['shut'] });
    await earlier.round();
    await cluster.apply([...allow('ClusterRole', ['namespaces']), ...allow('Role', KINDS, 'open')]);

    const { round, untilValue, files } = await eventually(() =>
      follow(accounts('gaps'), scope, earlier.files, 'tenant'),
    );
    await untilValue('open/db', 'none');
    const forbidden = (name) => expect.stringContaining(`on configmaps in namespace ${name}; its output is kept`);
    expect(await round()).toMatchObject({ changes: [], held: [], problems: [forbidden('shut')] });
    expect(files.has('shut/serviceaccount.db.yaml')).toBe(true);

    await cluster.createNamespaces('unborn');
    await cluster.apply([configMap('unborn/db', labels), ...allow('Role', KINDS, 'shut')]);
    await eventually(async () => expect((await round()).problems).toEqual([forbidden('unborn')]));
    await cluster.apply(allow('Role', KINDS, 'unborn'));
    await untilValue('unborn/db', 'none');
    expect((await round()).problems).toEqual([]);
  });

  test('keeps only the names of what the selector leaves out, and takes none of it for absent', async () => {
    const [gold, iron] = ['gold', 'iron'].map((tier) => ({ test: 'tiers', tier }));
    const scope = (tier) => ({ selector: parseSelector(`tier=${tier}`) });
    await cluster.createNamespaces('mixed', 'later');
    await cluster.apply([
      configMap('mixed/mine', gold, { from: 'later/base' }),
      configMap('mixed/leaver', gold),
      configMap('mixed/theirs', iron),
    ]);
    const theirs = await follow(accounts('tiers'), scope('iron'));
    await theirs.round();
    await cluster.apply(parseObjects(theirs.files.get('mixed/serviceaccount.theirs.yaml')));

    const first = await follow(accounts('tiers'), scope('gold'));
    expect(await first.valueOf('mixed/mine')).toBe('none');
    expect([first.held(ConfigMap), first.held(Account)]).toEqual([['mixed/leaver', 'mixed/mine'], []]);
    await cluster.apply(configMap('later/base', {}, { value: 'one' }));
    await first.untilValue('mixed/mine', 'one');

    await cluster.apply(configMap('mixed/leaver', iron));
    const isHeld = { changes: [], held: [{ why: expect.stringContaining('outside --namespace or --selector') }] };
    await eventually(async () => expect(await first.round()).toMatchObject(isHeld));
    const restarted = await follow(accounts('tiers'), scope('gold'), first.files);
    expect(await restarted.round()).toMatchObject(isHeld);

    await cluster.delete(CONFIG_MAP, 'mixed/leaver');
    await eventually(async () => expect((await restarted.round()).held).toEqual([]));
    expect(first.files.has('mixed/serviceaccount.leaver.yaml')).toBe(false);
  });

  describe('as manifests prints it', () => {
    const config = `import { ConfigMap, defineAggregate, defineGenerator, defineKind, Manifest, Secret } from 'cdk8s-derive';
      const Class = defineKind({ apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', plural: 'priorityclasses', scope: 'Cluster' });
      const selector = { matchLabels: { test: process.env.SOURCES ?? 'none' } };
      const emit = (scope, kind, metadata, fields) => new Manifest(scope, 'it', { apiVersion: 'v1', kind, metadata, ...fields });
      const passwords = defineGenerator({
        name: 'passwords', for: ConfigMap, selector, creates: [Secret], readsElsewhere: [],
        async synth(scope, { metadata: { name }, data }, cluster) {
          const given = data?.from && (await cluster.get(Secret, { name: data.from }));
          const password = await cluster.keepSecret({ name, key: 'password' });
          if (!data?.from || given) emit(scope, 'Secret', { name }, { stringData: { password } });
        },
      });
      const classes = defineGenerator({
        name: 'classes', for: Class, selector, creates: [ConfigMap],
        synth: (scope, { metadata: { name } }) => void emit(scope, 'ConfigMap', { name, namespace: 'default' }),
      });
      const census = defineAggregate({
        name: 'census', for: [ConfigMap], selector, creates: [ConfigMap], share: () => 1,
        synth: (scope, { length }) => void emit(scope, 'ConfigMap', { name: 'census', namespace: 'default' }, { data: { count: 'is ' + length } }),
      });
      export default { generators: [passwords, classes, ...(process.env.SOURCES === 'shards' ? [census] : [])] };`;
    let cwd;
    beforeAll(async () => {
      cwd = projectDir({ 'cdk8s-derive.config.ts': config, key: (await generateAgeKey()).identity });
    });

    /** Applies an install, and returns the flags of each Deployment, with local files in place of its Secrets. */
    async function install(name, repo, ...more) {
      const options = { cwd, env: { SOURCES: name } };
      const given = ['--image=derive', '--repo=git://example.com/a.git', '--applier=none', `--name=${name}`, ...more];
      const { stdout, stderr } = await call(['manifests', ...given], options);
      expect(stderr).toBe('');
      const objects = parseObjects(stdout);
      await cluster.apply(objects);
      const kubeconfig = await cluster.serviceAccountKubeconfig('cdk8s-derive', name);
      const local = ['--repo', repo.url, '--age-key-file', join(cwd, 'key'), '--kubeconfig', kubeconfig];
      const pods = objects
        .filter(({ kind }) => kind === 'Deployment')
        .map(({ spec }) => spec.template.spec.containers[0].args.slice(2))
        .map((args) => [...args.filter((arg) => !/^--(listen|repo|age-key-file)=/.test(arg)), ...local]);
      const start = async (flags) => {
        const sidecar = await Sidecar.start(flags, options);
        cleanUps.push(() => sidecar.stop('SIGKILL'));
        return sidecar;
      };
      return { objects, pods, options, start };
    }

    test('needs only Roles in its namespaces, and is forbidden a Secret elsewhere', async () => {
      const secret = (namespace) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'seed' } });
      await cluster.createNamespaces('shop', 'cart', 'bank');
      await cluster.apply([secret('shop'), secret('bank'), configMap('shop/db', { test: 'roles' }, { from: 'seed' })]);
      const repo = new BareRepo();
      const { objects, pods, options, start } = await install('roles', repo, '--namespace=shop', '--namespace=cart');
      const { rules } = objects.find(({ kind }) => kind === 'ClusterRole');
      expect(new Set(rules.flatMap(({ resources }) => resources))).toEqual(
        new Set(['namespaces', 'applications', 'gitrepositories', 'kustomizations']),
      );

      const sidecar = await start(pods[0]);
      await cluster.apply(configMap('cart/db', { test: 'roles' }));
      const both = ['dist/cart/secret.db.yaml', 'dist/shop/secret.db.yaml'];
      await eventually(() => expect(repo.paths()).toEqual(expect.arrayContaining(both)));
      expect(sidecar.logs.filter(({ level }) => level !== 'info')).toEqual([]);

      const read = (namespace) =>
        cluster.kubectl(['--kubeconfig', pods[0].at(-1), '-n', namespace, 'get', 'secret', 'seed']);
      expect(read('shop')).toContain('seed');
      expect(() => read('bank')).toThrow('Forbidden');

      const { stdout } = await call(['doctor', '--json', ...pods[0], '--namespace=bank'], options);
      const failed = JSON.parse(stdout).checks.filter(({ result }) => result === 'failed');
      expect(failed.map(({ message }) => /^cannot (.*?), needed/.exec(message)?.[1])).toEqual([
        'list, watch configmaps in namespace bank',
        'create events in namespace bank',
        'get, list, watch secrets in namespace bank',
      ]);
    });

    test('serves every source from shards, and rewrites nothing when their number changes', async () => {
      const labels = { test: 'shards' };
      const namespaces = Array.from({ length: 8 }, (_, i) => `team-${i}`);
      const shardOf = (name, count) => [1, 2, 3].find((index) => isInShard(name, { index, count }));
      expect(new Set(namespaces.map((name) => shardOf(name, 3))).size).toBe(3);
      await cluster.createNamespaces(...namespaces);
      await cluster.apply([
        ...namespaces.map((name) => configMap(`${name}/db`, labels)),
        { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'high', labels }, value: 1 },
      ]);
      const repo = new BareRepo();
      const untilServed = (names) =>
        eventually(() => {
          const files = repo.files();
          const secrets = Object.keys(files).filter((path) => path.endsWith('/secret.db.yaml'));
          expect(secrets.map((path) => path.split('/')[1])).toEqual(names.toSorted());
          expect(files['dist/default/configmap.census.yaml']).toContain(`is ${names.length}`);
          expect(files['dist/default/configmap.high.yaml']).toBeDefined();
        });
      const two = await install('shards', repo, '--shards=2');
      const old = await Promise.all(two.pods.map(two.start));
      await untilServed(namespaces);
      const { [MARKER]: marker, ...output } = repo.files();

      // The Deployments roll one by one. The second keeps its old flag, and the third starts before the first.
      const three = await install('shards', repo, '--shards=3');
      const third = await three.start(three.pods[2]);
      await third.untilLogged('Shard 3 has nothing to do');
      await old[0].stop();
      const all = [await three.start(three.pods[0]), old[1], third];
      for (const sidecar of all.slice(1)) await sidecar.untilLogged(/"shards":3.*"Watching"/s);
      expect(repo.files()).toEqual({ ...output, [MARKER]: marker.replace('shards: 2', 'shards: 3') });

      const gone = namespaces.find((name) => shardOf(name, 3) === 3);
      await cluster.createNamespaces('newcomer');
      await cluster.apply(configMap('newcomer/db', labels));
      await cluster.delete(CONFIG_MAP, `${gone}/db`);
      await untilServed([...namespaces.filter((name) => name !== gone), 'newcomer']);
      expect(all.flatMap(({ logs }) => logs.filter(({ level }) => level !== 'info'))).toHaveLength(1);
    });
  });
});
