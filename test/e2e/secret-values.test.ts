// No command but `decrypt` shows the value of a Secret, whether it is read, emitted, in git or live, and no message does.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { generateAgeKey } from '../../src/secrets/encryption';
import { MockHost } from '../git/mock-host';
import { cli, ROOT, Sidecar } from '../support/cli';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { BareRepo, git } from '../support/git';
import { describeWith } from '../support/programs';
import { projectDir } from '../support/temp';

const CONFIG = `
  import { ConfigMap, defineGenerator, Manifest, Secret } from 'cdk8s-derive';
  export default { generators: [defineGenerator({
    name: 'copy',
    for: ConfigMap,
    selector: { matchLabels: { copy: 'yes' } },
    reads: [Secret],
    creates: [Secret],
    async synth(scope, { metadata: { name } }, cluster) {
      const { data } = await cluster.get(Secret, { name: 'login' });
      if (name === 'throws') throw new Error('refused ' + atob(data.password) + ' as ' + data.password);
      new Manifest(scope, 'copy', { apiVersion: 'v1', kind: 'Secret', metadata: { name }, data });
    },
  })] };`;

/** Each source quotes two values in the kind of message that it is named after. One of them is an ordinary word. */
const CARELESS = `
  import { ConfigMap, defineGenerator, defineKind, failed, Manifest, Secret, Service, waiting } from 'cdk8s-derive';
  const Talker = defineKind({ apiVersion: 'example.com/v1', kind: 'Talker', plural: 'talkers' });
  const read = async (cluster) => Object.values((await cluster.get(Secret, { name: 'told' })).data).map(atob).join(' ');
  let cached;
  export default { generators: [defineGenerator({
    name: 'careless',
    for: Talker,
    creates: [ConfigMap, Secret, Service],
    async synth(scope, { metadata: { name }, spec }, cluster) {
      const emit = (kind, fields, metadata) =>
        void new Manifest(scope, kind, { apiVersion: 'v1', kind, metadata: { name, ...metadata }, ...fields });
      const both = await read(cluster);
      cached = both.split(' ')[0];
      if (name === 'throws') throw new Error('threw ' + both + ' ' + btoa(cached));
      if (name === 'fails') return failed('Told', 'failed ' + both);
      if (name === 'waits') return waiting('Told', 'waits ' + JSON.stringify({ both }));
      if (name === 'parses') JSON.parse(both);
      if (name === 'warns') cluster.warn('warned ' + both);
      if (name.startsWith('claims')) cluster.claim('claimed ' + both);
      if (name === 'label') return emit('ConfigMap', {}, { labels: { told: both } });
      if (name === 'leaks') return emit('ConfigMap', { data: { both } });
      if (name === 'schema') return emit('Service', { spec: { ports: [{ port: 1 }], publishNotReadyAddresses: cluster.reveal(both) } });
      if (name === 'server') return emit('Service', { spec: { ports: [{ port: 1 }], externalIPs: [cluster.reveal(both)] } });
      emit('Secret', { stringData: { copy: cached, edition: spec.edition } });
    },
    async status({ metadata: { name } }, { reason, message }, cluster) {
      if (name === 'status-throws') throw new Error('status threw ' + cached);
      const note = name === 'status-reads' ? 'noted ' + (await read(cluster)) : undefined;
      return { note, conditions: [{ type: 'Ready', status: 'False', reason, message }] };
    },
  })] };`;
const TALKERS =
  'throws fails waits parses warns claims claims-too label leaks schema server status-throws status-reads';
const TOLD = { key: 'Planted-7-told', word: 'swordfish' };
const ANY_TOLD = new RegExp(['Planted-7', ...Object.values(TOLD).flatMap((value) => [value, btoa(value)])].join('|'));

const [LIVE, WRITTEN, NEXT] = ['planted-when-live', 'planted-when-written', 'planted-for-next'];
const PLANTED = new RegExp([LIVE, WRITTEN, NEXT].flatMap((value) => [value, btoa(value)]).join('|'));

describeWith(CONTROL_PLANE, 'the values of Secrets', () => {
  let cluster: ControlPlane, cwd: string, key: string;
  const run = (command: string) =>
    cli(command.split(' '), { cwd, env: { KUBECONFIG: cluster.kubeconfig, SOPS_AGE_KEY: key } });
  const apply = (kind: string, metadata: object, fields = {}) =>
    cluster.kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind, metadata, ...fields }));
  const addSource = (name: string) => apply('ConfigMap', { name, labels: { copy: 'yes' } });
  const setLogin = (password: string) => apply('Secret', { name: 'login' }, { stringData: { password } });

  beforeAll(async () => {
    cluster = await ControlPlane.start({ controllers: false, crds: false });
    cwd = projectDir({ 'cdk8s-derive.config.ts': CONFIG });
    key = (await generateAgeKey()).identity;
    addSource('old');
    setLogin(LIVE);
    await run('synth');
    // kubectl keeps a copy of the value in an annotation.
    cluster.kubectl(['apply', '-f', '-'], (await run('decrypt dist')).stdout);
    setLogin(WRITTEN);
    await run('synth');
    await run('synth --out clear --plaintext-secrets');
    setLogin(NEXT);
    ['new', 'throws'].forEach(addSource);
  });
  afterAll(() => cluster?.stop());

  // The second column shows that the command did get as far as the value.
  test.each([
    ['diff', '*** (changed)', 'markdown'],
    ['diff --out clear --plaintext-secrets', '*** (changed)', 'markdown'],
    ['diff --live', '*** (changed)', 'markdown'],
    ['status', 'refused ***'],
    ['explain secret/old', 'differs', 'mermaid'],
    ['explain configmap/throws', 'refused ***'],
    ['capture', 'secret.login.yaml'],
  ])('are in no format of %s', async (...[command, sign, format]) => {
    for (const flags of ['', ' --json', ...(format ? [` --format ${format}`] : [])]) {
      const { stdout, stderr } = await run(command + flags);
      expect(stdout + stderr).not.toMatch(PLANTED);
      expect(stdout).toContain(sign);
      if (command === 'capture') {
        expect(readFileSync(join(cwd, 'captured/default', sign), 'utf8')).not.toMatch(PLANTED);
        rmSync(join(cwd, 'captured'), { recursive: true });
      }
    }
  });

  describe('that a generator quotes', () => {
    const Talker = { apiVersion: 'example.com/v1', kind: 'Talker' };
    let options: { cwd: string; env: NodeJS.ProcessEnv }, repo: BareRepo;
    const talk = (names: string, edition: string) =>
      cluster.apply(
        names.split(' ').map((name) => ({ ...Talker, metadata: { name, namespace: 'default' }, spec: { edition } })),
      );
    const history = (of: BareRepo) => git(of.path, 'log', '--all', '--patch');
    const expectMasked = (text: string, ...signs: string[]) => {
      expect(text).not.toMatch(ANY_TOLD);
      for (const sign of signs) expect(text).toContain(sign);
    };
    const MESSAGES = ['threw *** *** ***', 'failed *** ***', 'invalid JSON'];
    const REFUSALS = ['publishNotReadyAddresses is "*** ***"', 'Invalid value: "*** ***"', 'is not encrypted in git'];

    beforeAll(async () => {
      const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
      const versions = [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }];
      await cluster.apply([
        {
          ...{ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
          metadata: { name: 'talkers.example.com' },
          spec: { group: 'example.com', names: { kind: 'Talker', plural: 'talkers' }, scope: 'Namespaced', versions },
        },
      ]);
      apply('Secret', { name: 'told' }, { stringData: TOLD });
      await eventually(() => talk(TALKERS, '1'));
      const files = { 'cdk8s-derive.config.ts': CARELESS, token: 'secret-token' };
      options = { cwd: projectDir(files), env: { KUBECONFIG: cluster.kubeconfig, SOPS_AGE_KEY: key } };
      repo = new BareRepo();
    });

    test("are not in the sidecar's log, metrics, status, Events or commits", async () => {
      const sidecar = await Sidecar.start(['--repo', repo.url, '--server-dry-run', '--log-level', 'debug'], options);
      try {
        const everything = (kind: string) => cluster.kubectl(['get', kind, '-o', 'json']).replaceAll('\\"', '"');
        await eventually(() => expectMasked(everything('talkers'), ...MESSAGES, ...REFUSALS, 'noted *** ***'));
        await eventually(() => expectMasked(everything('events'), ...MESSAGES, ...REFUSALS));
        await sidecar.untilLogged('status threw ***');
        expectMasked(await (await sidecar.fetch('/metrics')).text(), 'careless');
      } finally {
        await sidecar.stop();
      }
      expectMasked(sidecar.output, ...MESSAGES, 'warned *** ***', 'claimed *** ***');
      expectMasked(history(repo), 'Secret/default/warns');
    });

    test('are not in a pull request', async () => {
      const host = await new MockHost('github').start();
      try {
        const flags = [
          '--pull-request',
          '--git-host',
          'github',
          '--git-api-url',
          `${host.origin}/api/v3`,
          '--git-token-file',
          'token',
        ];
        const { stdout, stderr } = await cli(
          ['sync', '--repo', host.url, '--server-dry-run', '--read-only', ...flags],
          options,
        );
        expectMasked(stdout + stderr, 'threw ***');
        expectMasked(JSON.stringify(host.pulls) + history(host.repo), 'Secret/default/warns');
        expect(host.pulls).toHaveLength(1);
      } finally {
        host.stop();
      }
    });

    test('are in nothing that any command prints or saves', async () => {
      // As another controller might have left it.
      const status = JSON.stringify({ status: { message: `saw ${TOLD.key}` } });
      cluster.kubectl(['patch', 'talker', 'warns', '--subresource=status', '--type=merge', '-p', status]);
      await talk('warns', '2');
      const to = `--repo ${repo.url}`;
      const commands: [command: string, ...signs: string[]][] = [
        ['synth --server-dry-run', ...MESSAGES, ...REFUSALS],
        [`diff ${to} --server-dry-run`, '*** (changed)', ...MESSAGES],
        [`status ${to} --server-dry-run`, ...MESSAGES, ...REFUSALS],
        [`explain talker/schema ${to}`, '*** ***'],
        [`pin secret/warns --to ${repo.head()} ${to}`, 'warns'],
        [`resume --all ${to}`, 'warns'],
        [`sync ${to} --server-dry-run --json`, 'threw ***', 'Invalid value'],
        [`pause talker/warns ${to}`, 'warns'],
        [`approve 0123456789 ${to}`, '0123456789'],
        [`rekey ${to} --age-recipient ${(await generateAgeKey()).recipient}`, 'warns'],
        [`rebind ${to} --dry-run --json`, '{'],
        [`doctor ${to}`, 'can decrypt'],
        ['manifests --image derive --repo https://git.invalid/derived.git', 'talkers'],
        [`adopt ${to} --dry-run`, 'dry run'],
        [`retry --all ${to}`, 'refused'],
        ['capture', 'talker.warns.yaml'],
        [`release careless --hand-over --dry-run ${to}`, 'warns'],
      ];
      for (const [command, ...signs] of commands) {
        const { stdout, stderr } = await cli(command.split(' '), options);
        expectMasked(`${command}: ${stdout}${stderr}`, ...signs);
      }
      const saved = readdirSync(options.cwd, { recursive: true, encoding: 'utf8' }).filter((path) =>
        /\.yaml$/.test(path),
      );
      expectMasked(saved.map((path) => readFileSync(join(options.cwd, path), 'utf8')).join(), 'saw ***');
      expectMasked(history(repo));

      // `watch` is run above, `init` reads no Secret, and `decrypt` is there to show them.
      const covered = [...commands.map(([command]) => command.split(' ')[0]), 'watch', 'init', 'decrypt'];
      expect(readdirSync(join(ROOT, 'src/cli/commands')).sort()).toEqual(covered.map((name) => `${name}.ts`).sort());
    });
  });
});
