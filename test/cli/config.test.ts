import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { call } from '../support/call';
import { cli } from '../support/cli';
import { tempDir } from '../support/temp';

const EMPTY = 'apiVersion: v1\nkind: List\nitems: []\n';

function synth(config, args = [], env = {}, launch = call) {
  const cwd = tempDir({ 'sub/in.yaml': EMPTY, 'sub/config.ts': config });
  return launch(['synth', '--config', 'sub/config.ts', ...args], { cwd, env }).then((result) => ({ ...result, cwd }));
}

test.concurrent.each([
  ['the config, relative to its file', [], {}, 'sub/from-config'],
  ['a variable over the config', [], { CDK8S_DERIVE_OUT: 'from-variable' }, 'from-variable'],
  ['a flag over a variable', ['--out', 'from-flag'], { CDK8S_DERIVE_OUT: 'from-variable' }, 'from-flag'],
])('takes %s', async (_what, args, env, out) => {
  const config = `import { defineConfig, strategy } from 'cdk8s-derive';
    export default defineConfig({ generators: [strategy()], from: ['in.yaml'], out: 'from-config' });`;
  const { cwd, stderr } = await synth(config, args, env);
  expect([stderr, existsSync(join(cwd, out, '.cdk8s-derive'))]).toEqual(['', true]);
});

test.concurrent.each([
  ['export default { ageRecipients: [] }', /"ageRecipients" is no setting; write "ageRecipient"/],
  ['export default { patchDelivery: "post" }', /config\.ts: patchDelivery is not valid; give one of carrier, manifest/],
  ['import { strategy } from "cdk8s-derive"; export default { generators: [strategy] }', /generators\[0\] .* call it/],
  [
    'import { strategy as s } from "cdk8s-derive"; export default { generators: [s(), s()] }',
    /two generators have the name/,
  ],
  [
    'export default { guards: { strategy: { removals: { count: 1, fraction: 25 } } } }',
    /guards\.strategy\.removals\.fraction is 25/,
  ],
  ['export default { guards: { typo: {} } }', /guards\.typo names no generator/],
])('explains the mistake in %s', async (config, message) => {
  expect(await synth(config, ['--from', 'sub/in.yaml'])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(message),
  });
});

test.concurrent('a promise that user code drops is reported by its place, and the run goes on', async () => {
  const { status, stderr } = await synth(
    'void Promise.reject(new Error("hunter2"));\nawait new Promise(setImmediate);\nexport default { from: ["in.yaml"] }',
    [],
    {},
    cli,
  );
  expect([status, stderr]).toEqual([
    0,
    expect.stringMatching(/^warning: a promise from \S+config\.ts:1 was rejected, and nothing awaits it\n$/),
  ]);
});

test("watch's help begins with the common flags", async () => {
  const { stdout } = await cli(['watch', '--help']);
  expect(stdout.match(/(?<=^ {2})--[\w-]+/gm).slice(0, 2)).toEqual(['--config', '--repo']);
});
