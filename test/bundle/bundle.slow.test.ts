import { dirname } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { generateAgeKey } from '../../src/secrets/encryption';
import { call } from '../support/call';
import { ROOT } from '../support/cli';
import { tempDir } from '../support/temp';
import { parseObjects } from '../support/upstream';
import { aProject } from './project';

const manifests = (cwd: string, ...flags: string[]) =>
  call(['manifests', '--repo=https://example.com/derived.git', '--applier=none', ...flags], { cwd });

test('a bundle is the same in any folder, however it is installed and checked out, and holds only what is used', async () => {
  const [here, there] = [aProject(), aProject({ isLinked: true, lineEnd: '\r\n' })];
  const { stdout, stderr } = await manifests(here, '--include=files', '--read-only');
  expect(stderr).toBe('');
  expect((await manifests(there, '--include=files', '--read-only')).stdout === stdout).toBe(true);

  const objects = parseObjects(stdout);
  const parts = objects.flatMap(({ binaryData }) => (binaryData ? Buffer.from(binaryData.part, 'base64') : []));
  const archive = gunzipSync(Buffer.concat(parts)).toString();
  expect([dirname(here), ROOT, 's3cret'].filter((text) => archive.includes(text))).toEqual([]);
  expect(stdout).toContain('these files of yours: ../shared/index.ts, cdk8s-derive.config.ts, files/more.yaml,');

  // With --read-only, it does not even write to its own ConfigMaps.
  const verbs = objects.flatMap(({ rules = [] }) => rules.flatMap((rule) => rule.verbs));
  expect(new Set(verbs)).toEqual(new Set(['get', 'list', 'watch']));
});

test("takes code that runs a program or reads the pod's own files, and a class that is only called Helm", async () => {
  const config = `import { execFileSync } from 'node:child_process';
    import { readFileSync } from 'node:fs';
    class Helm {}
    export const later = (path) => [new Helm(), execFileSync('git'), readFileSync(path), readFileSync('/etc/hosts'), 'a.txt'];
    export default { generators: [] };`;
  const { status, stderr } = await manifests(tempDir({ 'a.txt': '', 'cdk8s-derive.config.ts': config }));
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
});

describe('manifests refuses', () => {
  const FILES = {
    'a.txt': '',
    'b.txt': '',
    'private/.env': '',
    'node_modules/fast/package.json': '{ "name": "fast", "version": "1.0.0" }',
    'node_modules/fast/index.js': '',
    'node_modules/fast/build/fast.node': '',
  };
  const URL = 'http://receiver/hook/0123';

  test.each([
    ['a chart', "import { Helm } from 'cdk8s';\n(s) => new Helm(s, 'a', {});", [], /ts:2 renders a chart.*--image/],
    ['sops', '', ['--sops-config=.sops.yaml'], /needs sops.*--image/],
    ['a native module', "import 'fast';", [], /fast.node belongs to a native module.*--image/],
    ['an import that is not there', "() => import('./gone');", [], /ts imports .\/gone, which is not there/],
    ['a computed import', '(name) => import(name);', [], /ts:1 computes the name.*--image/],
    ['a pattern of imports', '(name) => require(`./${name}.js`);', [], /ts:1 computes the name.*--image/],
    [
      'a file beside the code that is not included',
      "import fs from 'fs';\nimport { join } from 'path';\n() => fs.readFileSync(join(__dirname, 'a.txt'));",
      [],
      /ts:3 reads a.txt.*--include a.txt/,
    ],
    ['a file in a template', "() => require('fs').readFileSync(`${__dirname}/a.txt`);", [], /ts:1 reads a.txt/],
    [
      'a file in a URL',
      "import fs from 'fs';\n() => fs.readFileSync(new URL('./a.txt', import.meta.url));",
      [],
      /ts:2 reads a.txt/,
    ],
    [
      'a file that is not included',
      "import { Include } from 'cdk8s';\n(s) => new Include(s, 'a', { url: 'b.txt' });",
      ['--include=a.txt'],
      /ts:2 reads b.txt.*--include b.txt/,
    ],
    ['what fails to load', "process.loadEnvFile('private/.env');", [], /does not load from its bundle.*\.env/],
    ['a .env file', '', ['--include=private'], /private\/.env may hold secrets/],
    ['a file that an option names', '', ['--include=a.txt', '--git-token-file=a.txt'], /a.txt holds a credential/],
    ["a Receiver's address", `// ${URL}`, [`--notify-url=${URL}`], /ts:1 holds the address of the webhook/],
    ['a key', '\n// KEY', [], /ts:2 holds a private key/],
    ['--include with --image', '', ['--include=a.txt', '--image=a'], /pass one or the other/],
  ])('%s', async (_, code, flags, message) => {
    const config = `${code.replace('KEY', (await generateAgeKey()).identity)}\nexport default { generators: [] };`;
    const result = await manifests(tempDir({ ...FILES, 'cdk8s-derive.config.ts': config }), ...flags);
    expect({ ...result, stdout: result.stdout.length }).toEqual({
      status: 2,
      stdout: 0,
      stderr: expect.stringMatching(message),
    });
  });
});
