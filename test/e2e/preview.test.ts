// Previews on a real API server, by the account that `manifests --preview` prints. kubectl is the applier.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { generateAgeKey } from '../../src/secrets/encryption';
import { toYaml } from '../../src/yaml/stringify';
import { App, Team } from '../review/platform';
import { PLANTED, PLANTED_BASE64 } from '../secrets/fixtures';
import { call } from '../support/call';
import { CLI, cli, ROOT } from '../support/cli';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { BareRepo, git } from '../support/git';
import { scriptOf } from '../support/pipelines';
import { describeWith } from '../support/programs';
import { shell } from '../support/shell';
import { tempDir, writeFiles } from '../support/temp';

const USER = 'system:serviceaccount:cdk8s-derive:cdk8s-derive-preview';
const JOB = { apiVersion: 'batch/v1', kind: 'Job' };

const config = (apps = 'apps()') => ({
  'cdk8s-derive.config.ts': `import { defineCrd } from 'cdk8s-derive';
import { APP_SPEC, apps, teams } from '${join(ROOT, 'test/review/platform')}';
const kindWith = (spec) => defineCrd({ apiVersion: 'example.com/v1', kind: 'App', spec });
export default { generators: [${apps}, teams] };
`,
});
const object = (kind, name, spec) => ({
  apiVersion: 'example.com/v1',
  kind,
  metadata: { name, namespace: 'shop' },
  spec,
});
const WEB = { image: 'web:1', replicas: 2, license: 'license' };

describeWith(CONTROL_PLANE, 'a preview', () => {
  let cluster, kubeconfig, repo;

  beforeAll(async () => {
    cluster = await ControlPlane.start({ controllers: false, extraCrds: [Team.crd, App.crd] });
    await cluster.createNamespaces('shop');
    await cluster.apply([
      {
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'license', namespace: 'shop' },
        stringData: { key: PLANTED },
      },
      object('Team', 'blue', { apps: { api: 'api:1' } }),
      object('App', 'stuck', { image: 'stuck:1' }),
    ]);
    cluster.kubectl(['apply', '-f', '-'], toYaml(object('App', 'web', WEB)));

    const cwd = tempDir(config());
    const env = { KUBECONFIG: cluster.kubeconfig, SOPS_AGE_KEY: (await generateAgeKey()).identity };
    const done = new Date().toISOString().replace(/\.\d+/, '');
    const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
    for (const completes of [[], ['web', 'api'], []]) {
      expect(await call(['synth'], { cwd, env })).toMatchObject({ status: 0 });
      const { stdout } = await call(['decrypt', 'dist'], { cwd, env });
      cluster.kubectl(['apply', '--server-side', '-f', '-'], stdout);
      const status = { startTime: done, completionTime: done, succeeded: 1, conditions };
      for (const name of completes) await cluster.patch(JOB, `shop/${name}-migrate-1`, { status }, 'status');
    }
    repo = new BareRepo();
    git(cwd, 'init', '--quiet', '--initial-branch=main');
    git(cwd, 'add', 'dist');
    git(cwd, 'commit', '--quiet', '--message', 'Output');
    git(cwd, 'push', '--quiet', repo.url, 'main');

    await cluster.apply(JSON.parse((await call(['manifests', '--preview', '--json'], { cwd })).stdout).items);
    kubeconfig = await cluster.serviceAccountKubeconfig('cdk8s-derive', 'cdk8s-derive-preview');
  });
  afterAll(() => cluster?.stop());

  /** It checks that nothing is written, and no value of a Secret printed. */
  async function run(args, { overlay, apps } = {}) {
    const cwd = tempDir({ ...config(apps), ...(overlay && { 'change/it.yaml': toYaml(overlay) }) });
    const head = repo.head();
    const flags = ['--repo', repo.url, ...(overlay ? ['--overlay', 'change'] : [])];
    const result = await cli([...args, ...flags], { cwd, env: { KUBECONFIG: kubeconfig } });
    expect([result.stderr, cluster.writesBy(USER), repo.head()]).toEqual(['', [], head]);
    expect(result.stdout).not.toMatch(new RegExp(`${PLANTED}|${PLANTED_BASE64}`));
    return result;
  }
  async function changesOf(props) {
    const { status, stdout } = await run(['diff', '--json'], props);
    const { changes, ...rest } = JSON.parse(stdout);
    const lines = changes.map(
      ({ action, object, behindHealthGate }) => `${action} ${object}${behindHealthGate ? ', gated' : ''}`,
    );
    return { status, lines, changes, ...rest };
  }

  test('has an account that can neither read a Secret nor write', () => {
    const rules = cluster.kubectl(['auth', 'can-i', '--list', '--no-headers', '--as', USER]).split('\n');
    const ours = rules.filter((rule) => /^[a-z]/.test(rule) && !rule.startsWith('self'));
    expect(ours.filter((rule) => !/\[(get|list)\]$/.test(rule.trim()) || rule.startsWith('secrets'))).toEqual([]);
    expect(ours).toContainEqual(expect.stringMatching(/^apps.example.com .*\[list\]/));
  });

  test("of a Team's change goes through its Apps and their gates", async () => {
    const overlay = object('Team', 'blue', { apps: { api: 'api:2', new: 'new:1' } });
    expect(await changesOf({ overlay })).toMatchObject({
      status: 1,
      lines: [
        ...[
          'changed App/shop/api',
          'added App/shop/new',
          'added Job/shop/api-migrate-2',
          'added Job/shop/new-migrate-1',
        ],
        'added Secret/shop/new',
        ...[
          'changed Deployment/shop/api, gated',
          'added Deployment/shop/new, gated',
          'retiring Job/shop/api-migrate-1, gated',
        ],
      ],
    });
    expect((await run(['status'], { overlay })).stdout).toMatch(
      /App\/shop\/new .*behind a health gate: Deployment\/shop\/new\n/,
    );
    expect((await run(['explain', 'deployment/new'], { overlay })).stdout).toContain(
      'once Job/shop/new-migrate-1 is healthy',
    );
  });

  test('of a source as it is shows nothing, and a field that is left out goes back to its default', async () => {
    const saved = await cluster.get(App, 'shop/web');
    expect(await changesOf({ overlay: saved })).toMatchObject({ status: 0, lines: [] });
    expect(await changesOf({ overlay: object('App', 'web', { ...WEB, replicas: undefined }) })).toMatchObject({
      changes: [{ object: 'Deployment/shop/web', fields: [{ field: 'spec.replicas', before: 2, after: 1 }] }],
      uncompared: expect.arrayContaining([
        expect.objectContaining({ object: 'Secret/shop/license', lacksRight: true }),
      ]),
    });
  });

  test('fails for a field that the API server would refuse', async () => {
    expect(await run(['diff'], { overlay: object('App', 'web', { image: 'web:2', replica: 3 }) })).toMatchObject({
      status: 3,
      stdout: expect.stringMatching(
        /^failed +change\/it.yaml:1: the API server would refuse App\/shop\/web: spec.replica is not/m,
      ),
    });
  });

  test('of a change of generator shows each live source, and no checksum', async () => {
    expect((await changesOf()).lines).toEqual(['added Deployment/shop/stuck, gated']);
    expect(await changesOf({ apps: 'apps({ port: 81 })' })).toMatchObject({
      status: 1,
      lines: ['changed Deployment/shop/api', 'changed Deployment/shop/web', 'added Deployment/shop/stuck, gated'],
    });
  });

  const STRICTER =
    'apps({ kind: kindWith(APP_SPEC.omit({ license: true }).extend({ replicas: APP_SPEC.shape.replicas.unwrap().max(1).default(1) })) })';

  test('of a change of schema names the sources and fields that it breaks', async () => {
    const { status, stdout } = await run(['diff'], { apps: STRICTER });
    expect(status).toBe(3);
    expect(stdout).toMatch(/^schema +App\/shop\/web: the new schema rejects it: spec.replicas is 2; /m);
    expect(stdout).toMatch(/^schema +App\/shop\/web: the new schema drops spec.license, /m);
    expect(stdout).toMatch(/^The new schema breaks 1 live object\./m);
  });

  test.each(['GitHub', 'GitLab'])('is made by the pipeline for %s', async (host) => {
    /** Runs a job on a request that changes some files. Resolves to what it has to say. */
    const job = async (name, files) => {
      const dir = tempDir({
        ...config(),
        'tenants/others.yaml': toYaml(object('App', 'others', { image: 'a:latest' })),
      });
      const commit = () => [git(dir, 'add', '--all'), git(dir, 'commit', '--quiet', '--message', 'Edit')];
      git(dir, 'init', '--quiet');
      commit();
      writeFiles(dir, files);
      symlinkSync(
        join(tempDir({ 'a.yaml': toYaml(object('App', 'linked', { image: 'a:1' })) }), 'a.yaml'),
        join(dir, 'tenants/link.yaml'),
      );
      commit();
      mkdirSync(join(dir, 'node_modules/.bin'), { recursive: true });
      symlinkSync(CLI, join(dir, 'node_modules/.bin/cdk8s-derive'));
      const temp = tempDir();
      const hosted =
        host === 'GitHub'
          ? {
              CDK8S_DERIVE_REPO: repo.url,
              PREVIEW_KUBECONFIG: readFileSync(kubeconfig, 'utf8'),
              RUNNER_TEMP: temp,
              GITHUB_STEP_SUMMARY: join(temp, 'md'),
            }
          : {
              DERIVED_REPO: repo.url,
              PREVIEW_KUBECONFIG: kubeconfig,
              CI_MERGE_REQUEST_DIFF_BASE_SHA: git(dir, 'rev-parse', 'HEAD^').trim(),
            };
      const passed = await shell(dir, scriptOf(host, name), { TENANTS: 'tenants', ...hosted }).then(
        () => true,
        () => false,
      );
      return { passed, text: readFileSync(join(dir, `${name}.md`), 'utf8') };
    };
    const web = (spec) => ({ 'tenants/my web.yaml': toYaml(object('App', 'web', { ...WEB, ...spec })) });

    // Neither the request's code, nor the files that it leaves alone, nor its link count.
    const good = await job('preview', { ...web({ replicas: 3 }), 'cdk8s-derive.config.ts': 'process.exit(9);' });
    expect(good).toEqual({ passed: true, text: expect.stringContaining('Files: 1 changed.') });
    expect(await job('preview', web({ image: 'web:latest' }))).toEqual({
      passed: false,
      text: expect.stringContaining('pin the image'),
    });
    expect(await job('live', config('apps({ port: 81 })'))).toEqual({
      passed: true,
      text: expect.stringContaining('Files: 2 changed.'),
    });
    expect(await job('live', config(STRICTER))).toEqual({
      passed: false,
      text: expect.stringContaining('spec.license'),
    });
  });
});
