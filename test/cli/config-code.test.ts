// A config and what it imports are the user's code.
import { cli } from '../support/cli';
import { tempDir } from '../support/temp';

const CONFIG = `import { defineConfig } from 'cdk8s-derive';
import { copy } from './lib/copy.js';
export default defineConfig({ generators: [copy] });
`;

/** The statements are on lines 9 and 15, below types that the compiler removes. */
const generator = (atLoad = '', inSynth = '') => `import { ConfigMap, defineGenerator, Namespace } from 'cdk8s-derive';
import { k8s } from 'cdk8s-plus-27';

interface Labels {
  readonly a: string;
  readonly b?: string;
}

${atLoad}
export const copy = defineGenerator({
  name: 'copy',
  for: Namespace,
  creates: [ConfigMap],
  async synth(scope, { metadata }): Promise<void> {
    ${inSynth}
    new k8s.KubeConfigMap(scope, 'map', { metadata: { name: 'copy', namespace: metadata.name } });
  },
});
`;

function synth(code: string, files = {}) {
  const input = 'apiVersion: v1\nkind: Namespace\nmetadata: { name: shop }\n';
  const cwd = tempDir({ 'cdk8s-derive.config.ts': CONFIG, 'lib/copy.ts': code, 'in.yaml': input, ...files });
  return cli(['synth', '--from', 'in.yaml', '--no-owner-references'], { cwd });
}

test.concurrent.each(['commonjs', 'module'])('a %s package gets the running copy, not its own', async (type) => {
  const { status, stdout } = await synth(generator(), {
    'package.json': JSON.stringify({ type }),
    'node_modules/cdk8s-derive/index.js': 'throw new Error("the installed copy")',
  });
  expect([status, stdout]).toEqual([0, expect.stringContaining('ConfigMap/shop/copy')]);
});

test.concurrent.each([
  ['a throw', 'throw new Error("no luck");', /^error: lib\/copy\.ts:9: no luck\n$/],
  ['a syntax error', 'const a = ;', /^error: lib\/copy\.ts:9: Unexpected token\n$/],
  ['a bad declaration', 'defineGenerator({ name: "Bad" });', /^error: lib\/copy\.ts:9: generator "Bad"/],
  ['a missing package', 'import "absent";', /^error: lib\/copy\.ts:9: Cannot find module 'absent'; install it/],
])('%s at load names the file and line', async (_, statement, message) => {
  expect(await synth(generator(statement))).toMatchObject({ status: 2, stderr: expect.stringMatching(message) });
});

test.concurrent.each([
  ['its own code', 'await 0; (metadata.labels.absent as string).trim();'],
  ['a construct', 'new k8s.KubeSecret(scope, "x"); new k8s.KubeSecret(scope, "x");'],
  ['a lookup', 'await arguments[2].get(ConfigMap, { name: "no-namespace" });'],
])('an error in synth from %s names the file and line', async (_, statement) => {
  const { status, stdout } = await synth(generator('', statement));
  expect([status, stdout]).toEqual([3, expect.stringContaining('(at lib/copy.ts:15)')]);
});

const ALIASED = CONFIG.replace('./lib/copy.js', '@app/copy');

test.concurrent.each([
  [
    'the paths in tsconfig.json',
    {
      'cdk8s-derive.config.ts': ALIASED,
      'tsconfig.json': '{ // a comment\n"compilerOptions": { "paths": { "@app/*": ["./lib/*"] } } }',
    },
  ],
  [
    'TypeScript, and not what was once compiled beside it',
    { 'cdk8s-derive.config.ts': CONFIG.replace('.js', ''), 'lib/copy.js': 'throw new Error("stale")' },
  ],
  [
    'the code, although tsconfig.json extends what is not installed',
    { 'tsconfig.json': '{ "extends": "@absent/tsconfig" }' },
  ],
])('it goes by %s', async (_, files) => {
  expect(await synth(generator(), files)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('ConfigMap/shop/copy'),
  });
});

test.concurrent('an import that fails says why the paths were not followed', async () => {
  const files = { 'cdk8s-derive.config.ts': ALIASED, 'tsconfig.json': '{ "extends": "@absent/tsconfig" }' };
  expect((await synth(generator(), files)).stderr).toMatch(/@app\/copy.*are not followed: .*@absent\/tsconfig/);
});
