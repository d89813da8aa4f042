import { existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { toYaml } from '../../src/yaml/stringify';
import { call } from '../support/call';
import { cli } from '../support/cli';
import { freePort } from '../support/daemon';
import { tempDir, writeFiles } from '../support/temp';

const router = {
  apiVersion: 'netbird.io/v1alpha1',
  kind: 'NetworkRouter',
  metadata: { name: 'hub', namespace: 'vpn' },
};
const egress = (name, port = 80, metadata = {}) => ({
  apiVersion: 'netbird.io/v1alpha1',
  kind: 'NetworkEgress',
  metadata: { name, namespace: 'shop', uid: `uid-${name}`, ...metadata },
  spec: {
    networkRouterRef: { name: 'hub', namespace: 'vpn' },
    target: { ip: { address: '192.0.2.1' } },
    ports: [{ name: 'web', port }],
  },
});
const yaml = (...objects) => objects.map((object) => toYaml(object)).join('---\n');

function tree(dir) {
  const paths = readdirSync(dir, { recursive: true }).filter((path) => statSync(join(dir, path)).isFile());
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(dir, path), 'utf8')]));
}

/** A project whose output is up to date with two egresses. */
async function project(launch = call) {
  const cwd = tempDir({ 'in/all.yaml': yaml(router, egress('a'), egress('b')), 'dist/README.md': 'Mine.\n' });
  const synth = (...args) => launch(['synth', '--from', 'in', ...args], { cwd });
  const first = await synth();
  const dist = join(cwd, 'dist');
  return { cwd, dist, synth, first, before: tree(dist) };
}

test.concurrent('says what it did, and a second run rewrites nothing', async () => {
  const { dist, synth, first } = await project(cli);
  expect(first).toEqual({
    status: 0,
    stderr: '',
    stdout: [
      'added     Service/shop/a from NetworkEgress/shop/a',
      'added     Service/shop/b from NetworkEgress/shop/b',
      '',
      'Sources: 2 generated. Objects: 2 added.',
      'dist is written.\n',
    ].join('\n'),
  });
  const { ino, mtimeMs } = statSync(join(dist, 'shop/service.a.yaml'));
  expect((await synth()).stdout).toContain('dist is up to date');
  expect(statSync(join(dist, 'shop/service.a.yaml'))).toMatchObject({ ino, mtimeMs });
});

test.concurrent('standard input in another order gives the same bytes', async () => {
  const { before } = await project();
  const cwd = tempDir({ 'dist/README.md': 'Mine.\n' });
  await cli(['synth', '--from', '-'], {
    cwd,
    stdin: yaml(egress('b', 80, { resourceVersion: '7' }), egress('a'), router),
  });
  expect(tree(join(cwd, 'dist'))).toEqual(before);
});

test.concurrent('--check writes nothing and exits with 1 on a difference, but not on CRLF', async () => {
  const { cwd, dist, synth, before } = await project();
  const crlf = Object.fromEntries(Object.entries(before).map(([path, text]) => [path, text.replaceAll('\n', '\r\n')]));
  writeFiles(dist, crlf);
  expect((await synth('--check')).status).toBe(0);
  writeFiles(cwd, { 'in/all.yaml': yaml(router, egress('a', 81)) });
  const { status, stdout } = await synth('--check', '--json');
  expect([status, tree(dist)]).toEqual([1, crlf]);
  expect(JSON.parse(stdout)).toMatchObject({
    written: false,
    changes: [
      { action: 'changed', object: 'Service/shop/a', source: 'NetworkEgress/shop/a', path: 'shop/service.a.yaml' },
      { action: 'removed', object: 'Service/shop/b' },
    ],
  });
});

test.concurrent('a wrong field fails its source with the place and the remedy, and the rest is written', async () => {
  const { cwd, dist, synth, before } = await project();
  writeFiles(cwd, { 'in/all.yaml': yaml(egress('a', 70000), router, egress('b', 81)) });
  const { status, stdout } = await synth();
  expect(status).toBe(3);
  expect(stdout).toMatch(
    /failed +NetworkEgress\/shop\/a by network-egress in in\/all\.yaml:1: spec\.ports\[0\]\.port is 70000; set it to at most 65535/,
  );
  expect(tree(dist)).toEqual({ ...before, 'shop/service.b.yaml': expect.stringContaining('port: 81') });
});

test.concurrent.each([
  ['empty', () => '', 3],
  ['cut off within a line', (text) => text.slice(0, text.indexOf('uid-a') + 3), 3],
  ['cut off after a line', (text) => text.slice(0, text.indexOf('uid-a') + 6), 3],
  ['an unrendered template', (text) => `{{- if .Values.on }}\n${text}{{- end }}\n`, 2],
  ['not YAML', () => 'a: [\n', 2],
])('a file that is %s removes nothing', async (_what, spoil, status) => {
  const { cwd, dist, synth, before } = await project();
  writeFiles(cwd, { 'in/all.yaml': spoil(readFileSync(join(cwd, 'in/all.yaml'), 'utf8')) });
  const result = await synth();
  expect([result.status, tree(dist)]).toEqual([status, before]);
  expect(result.stdout + result.stderr).toContain('in/all.yaml');
});

test.concurrent('sources without a uid get no owner, and one warning', async () => {
  const cwd = tempDir({
    'in.yaml': yaml(router, egress('a', 80, { uid: undefined }), egress('b', 80, { uid: undefined })),
  });
  const { status, stdout } = await cli(['synth', '--from', 'in.yaml'], { cwd });
  expect([status, stdout.match(/^warning/gm).length]).toEqual([0, 1]);
  expect(tree(join(cwd, 'dist'))['shop/service.a.yaml']).not.toMatch(/ownerReferences|egress-router/);
});

test.concurrent('no name can leave the directory, forge a line or reach the terminal', async () => {
  const names = [
    '../../escaped',
    'a\nadded     Service/forged',
    '\u001b[2Jx',
    'x\u009b\u202e',
    '--upload-pack=x',
    '__proto__',
  ];
  const hostile = names.flatMap((name) => [egress(name, 80, { uid: 'u' }), egress('a', 80, { namespace: name })]);
  const cwd = tempDir({ 'deep/in.json': JSON.stringify([router, ...hostile]) });
  for (const flags of [[], ['--json']]) {
    const { status, stdout } = await cli(['synth', '--from', 'deep/in.json', '--out', 'deep/dist', ...flags], { cwd });
    expect(status).toBe(3);
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
    expect(stdout).not.toMatch(/^added/m);
  }
  expect(Object.keys(tree(cwd)).sort()).toEqual(['deep/dist/.cdk8s-derive', 'deep/in.json']);
});

test.concurrent("a symlink in place of a namespace's folder is not followed", async () => {
  const [cwd, elsewhere] = [tempDir({ 'in.yaml': yaml(router, egress('a')), 'dist/.keep': '' }), tempDir()];
  symlinkSync(elsewhere, join(cwd, 'dist/shop'));
  expect((await cli(['synth', '--from', 'in.yaml'], { cwd })).status).toBe(3);
  expect(readdirSync(elsewhere)).toEqual([]);
});

describe('when nothing can be done, it exits with 2, says why without a stack trace, and writes nothing', () => {
  test.concurrent.each([
    [['synth', '--from', 'missing.yaml'], /missing\.yaml/],
    [['synth', '--form', 'x'], /unknown option '--form'.*Did you mean --from/s],
    [['snyth'], /Did you mean synth/],
    [['synth'], /kubeconfig/i],
    [['synth', '--from', '.', '--config', 'none.ts'], /none\.ts does not exist/],
    [['synth', '--from', '.', '--age-key-file', 'none.key'], /none\.key/],
    [['synth', '--from', '.', '--selector', 'a=b=c'], /no label selector; write key=value/],
    [['watch', '--debounce', 'soon'], /--debounce is not valid; give a duration/],
    [['watch', '--out', 'a', '--repo', 'b'], /pass one of them/],
    [['sync'], /--repo/],
    [['sync', '--repo', 'no-such-repo.git'], /no-such-repo\.git/],
  ])('%j', async (args, message) => {
    const cwd = tempDir();
    const { status, stdout, stderr } = await cli(args, { cwd });
    expect({ status, stdout, stderr }).toEqual({ status: 2, stdout: '', stderr: expect.stringMatching(message) });
    expect(stderr).not.toMatch(/\n\s+at /);
    expect(readdirSync(cwd)).toEqual([]);
  });

  test.concurrent('a cluster that is out of reach', async () => {
    const [cwd, server] = [tempDir(), `https://127.0.0.1:${await freePort()}`];
    const kubeconfig = {
      'current-context': 'c',
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
      clusters: [{ name: 'c', cluster: { server } }],
      users: [{ name: 'u', user: { token: 't' } }],
    };
    writeFileSync(join(cwd, 'kubeconfig'), toYaml(kubeconfig));
    const { status, stderr } = await cli(['synth', '--kubeconfig', 'kubeconfig'], { cwd });
    expect([status, stderr, existsSync(join(cwd, 'dist'))]).toEqual([2, expect.stringContaining(server), false]);
  });
});
