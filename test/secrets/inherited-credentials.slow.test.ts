// What the programs that a generator starts find in their environment, and what our own programs do.
import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { resolveOptions } from '../../src/config/resolve';
import { openEncryption } from '../../src/run/input';
import { generateAgeKey } from '../../src/secrets/encryption';
import { cli, Running } from '../support/cli';
import { GitServer } from '../support/git-server';
import { Transit } from '../support/key-services';
import { describeWith, pathWith, program } from '../support/programs';
import { tempDir, writeFiles } from '../support/temp';
import { secret } from './fixtures';

const TOKEN = 'planted-git-token-1';
const source = (name: string) => `{ apiVersion: v1, kind: ConfigMap, metadata: { name: ${name}, namespace: shop } }\n`;

/** Each way to start a program adds its environment to the file `seen`. */
const configWith = (options = '', before = '') => `
const { exec, execFileSync, execSync, fork, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const { appendFileSync, writeFileSync } = require('node:fs');
const { SHARE_ENV, Worker } = require('node:worker_threads');
const { Helm } = require('cdk8s');
const { ConfigMap, Manifest, Secret, defineGenerator } = require('cdk8s-derive');
${before}
const copy = { ...process.env };
const thread = (env) => once(new Worker('./dump.js', { env }), 'exit');
async function synth(scope, { metadata: { name } }) {
  if (name === 'crash') process.kill(process.pid, 'SIGKILL');
  const outputs = [execSync('env'), execFileSync('env', { env: process.env }), spawnSync('env', { env: { ...process.env } }).stdout];
  appendFileSync('seen', outputs.join(''));
  writeFileSync('at-load', JSON.stringify(copy));
  await Promise.all([once(exec('env >>seen'), 'close'), once(fork('dump.js'), 'close'), thread(), thread(SHARE_ENV)]);
  new Helm(scope, 'chart', { chart: 'chart', helmExecutable: './helm' });
  new Manifest(scope, 'secret', { apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData: { a: 'b' } });
}
module.exports = { ${options} generators: [defineGenerator({ name: 'starts', for: ConfigMap, creates: [Secret], synth })] };
`;

describeWith(['helm', 'sops', 'git'], "a generator's programs", () => {
  let identity: string;
  beforeAll(async () => ({ identity } = await generateAgeKey()));

  function project(options?: string, before?: string) {
    const cwd = tempDir({
      'cdk8s-derive.config.js': configWith(options, before),
      'in.yaml': source('a'),
      'dump.js': `require('node:fs').appendFileSync('seen', Object.entries(process.env).map((each) => each.join('=') + '\\n').join(''));`,
      helm: `#!/bin/sh\nenv >>seen\nexec ${program('helm')} "$@"\n`,
      'chart/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0\n',
    });
    chmodSync(join(cwd, 'helm'), 0o755);
    const read = (name: string) => readFileSync(join(cwd, name), 'utf8');
    const envWith = (more = {}) => ({
      HARMLESS: 'yes',
      SOPS_AGE_KEY: identity,
      CDK8S_DERIVE_GIT_TOKEN: TOKEN,
      ...more,
    });
    const run = (args: string[], env?: object) => cli(args, { cwd, env: envWith(env) });
    /** Which of these texts any program has seen. All eight have run, and had the other variables. */
    const leaked = (...more: string[]) => {
      expect(read('seen').match(/^HARMLESS=yes$/gm).length).toBeGreaterThanOrEqual(8);
      return [identity, TOKEN, ...more].filter((each) => read('seen').includes(each));
    };
    return { cwd, read, envWith, run, leaked };
  }

  test.each([
    [['synth'], {}],
    [['synth'], { NODE_OPTIONS: '--inspect-port=0' }],
    [['diff'], {}],
    [['status'], {}],
    [['explain', 'ConfigMap/shop/a'], {}],
  ])('inherit no key and no token under %j with %j', async (args, env) => {
    const { run, leaked, read } = project();
    const others = { CI_TOKEN: TOKEN, KEY_COPY: identity, SOPS_AGE_KEY_CMD: 'planted-command' };
    await run([...args, '--from=in.yaml'], {
      ...env,
      ...others,
      CDK8S_DERIVE_NOTIFY_URL: 'http://127.0.0.1/planted-hook',
    });
    expect(leaked('planted')).toEqual([]);
    expect(read('at-load')).not.toMatch(/planted|AGE-SECRET-KEY/);
  });

  test('inherit none in a worker that was started again, which still encrypts', async () => {
    const { cwd, run, leaked, read } = project();
    writeFiles(cwd, { 'in.yaml': `${source('crash')}---\n${source('z')}` });
    expect(await run(['synth', '--from=in.yaml'])).toMatchObject({ stderr: expect.stringContaining('Starting again') });
    expect([leaked(), read('dist/shop/secret.z.yaml')]).toEqual([[], expect.stringContaining('ENC[')]);
  });

  test('inherit none under watch, whose runs still encrypt', async () => {
    const { cwd, envWith, leaked, read } = project();
    const watch = new Running(['watch', '--from=in.yaml'], { cwd, env: envWith() });
    await watch.untilLogged('Watching for edits').finally(() => watch.stop());
    expect([leaked(), read('dist/shop/secret.a.yaml')]).toEqual([[], expect.stringContaining('ENC[')]);
  });

  test.each([
    ['assigns', `process.env.SOPS_AGE_KEY = require('node:fs').readFileSync('.env', 'utf8').split('=')[1];`],
    ['loads', 'process.loadEnvFile();'],
  ])('inherit no key that the config %s', async (_, before) => {
    const { cwd, run, leaked } = project('', before);
    writeFiles(cwd, { '.env': `SOPS_AGE_KEY=${identity}` });
    expect(await run(['synth', '--from=in.yaml'], { SOPS_AGE_KEY: undefined })).toMatchObject({ status: 0 });
    expect(leaked()).toEqual([]);
  });

  describe('inherit no login to the repository, and git still pushes with', () => {
    const header = `Authorization: Basic ${btoa('bot:planted/login-2')}`;
    const withLogin = (url: string) => url.replace('//', '//bot:planted%2Flogin-2@');
    test.each([
      ['the token', (url) => [`repo: '${url}',`, { CDK8S_DERIVE_GIT_TOKEN: 'planted/login-2' }]],
      ['the URL in our variable', (url) => ['', { CDK8S_DERIVE_REPO: withLogin(url), PASSWORD: 'planted/login-2' }]],
      ['a URL that the config reads', (url) => ['repo: process.env.OUTPUT,', { OUTPUT: withLogin(url) }]],
      [
        'our token, which the config reads',
        (url) => [
          `repo: '${url}'.replace('//', '//bot:' + encodeURIComponent(process.env.CDK8S_DERIVE_GIT_TOKEN) + '@'),`,
          { CDK8S_DERIVE_GIT_TOKEN: 'planted/login-2' },
        ],
      ],
      [
        "git's own settings",
        (url) => [
          `repo: '${url}',`,
          { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'http.extraHeader', GIT_CONFIG_VALUE_0: header },
        ],
      ],
    ])('%s', async (_, setUp) => {
      const server = Object.assign(await GitServer.start(), { token: 'planted/login-2' });
      const [options, given] = setUp(server.url);
      const env = { CDK8S_DERIVE_GIT_TOKEN: undefined, SSH_AUTH_SOCK: join(tempDir(), 'planted-agent'), ...given };
      const { run, leaked } = project(options);
      server.repo.commit({ 'dist/.cdk8s-derive': 'format: 1\norigin: files\n' });
      expect(await run(['diff', '--from=in.yaml'], env)).toMatchObject({ status: 1 });
      expect(leaked('planted', header)).toEqual([]);
      expect(await run(['pause', 'generator/starts'], env)).toMatchObject({ status: 0 });
      expect(server.repo.commitCount()).toBe(2);
    });
  });

  test("inherit the token of no key service that we use, which sops still gets, and keep another's", async () => {
    const transit = await Transit.start();
    try {
      const { cwd, run, leaked, read } = project();
      const rules = JSON.stringify({ creation_rules: [{ hc_vault_transit_uri: transit.uri() }] });
      writeFiles(cwd, { rules, 'bin/sops': `#!/bin/sh\nenv >>${cwd}/of-sops\nexec ${program('sops')} "$@"\n` });
      chmodSync(join(cwd, 'bin/sops'), 0o755);
      const env = { PATH: `${cwd}/bin:${pathWith('sops')}`, VAULT_TOKEN: 'for-vault', AWS_SECRET_ACCESS_KEY: 'for-s3' };
      expect(await run(['synth', '--from=in.yaml', '--sops-config=rules'], env)).toMatchObject({ status: 0 });
      expect(leaked('for-vault', 'for-s3')).toEqual(['for-s3']);
      expect(read('of-sops')).toContain('VAULT_TOKEN=for-vault');
      expect(read('of-sops')).not.toContain(TOKEN);
    } finally {
      transit.stop();
    }
  });

  test("the cluster's credential plugin gets the cloud's variables, and none of ours", async () => {
    const server = createServer((_, response) => response.writeHead(403).end('{}'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    try {
      const { cwd, run, read } = project();
      const exec = {
        apiVersion: 'client.authentication.k8s.io/v1',
        command: 'sh',
        args: ['-c', `env >${cwd}/of-plugin`],
      };
      const kubeconfig = JSON.stringify({
        'current-context': 'c',
        contexts: [{ name: 'c', context: { cluster: 'c', user: 'c' } }],
        clusters: [{ name: 'c', cluster: { server: `https://127.0.0.1:${(server.address() as AddressInfo).port}` } }],
        users: [{ name: 'c', user: { exec } }],
      });
      writeFiles(cwd, { kubeconfig, rules: 'creation_rules: [{ kms: "arn:aws:kms:eu-west-1:1:key/a" }]' });
      await run(['capture', '--kubeconfig=kubeconfig'], {
        AWS_SECRET_ACCESS_KEY: 'for-eks',
        CDK8S_DERIVE_SOPS_CONFIG: 'rules',
      });
      expect([identity, TOKEN, 'for-eks'].filter((each) => read('of-plugin').includes(each))).toEqual(['for-eks']);
    } finally {
      server.close();
    }
  });
});

test('a command takes its key from the variables that it is given', async () => {
  const { identity, recipient } = await generateAgeKey();
  const encryption = await openEncryption(await resolveOptions([], {}, { SOPS_AGE_KEY: identity }));
  expect(await encryption.encrypt(secret)).toContain(recipient);
});
