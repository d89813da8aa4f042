// One-shot commands with a generator that hangs or ends its process.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI, cli } from '../support/cli';
import { eventually } from '../support/eventually';
import { projectDir, writeFiles } from '../support/temp';
import { MOODS, moody, PLANTED, plantedSecret, SMALL_HEAP, UNRULY_CONFIG } from '../support/unruly';

const TAKEN = { apiVersion: 'v1', kind: 'Service', metadata: { namespace: 'shop', name: 'taken' } };
const yaml = (...objects) =>
  [plantedSecret('shop'), TAKEN, ...objects].map((each) => JSON.stringify(each)).join('\n---\n');
const REASONS = { ...MOODS, 'loops-in-adopt': 'TimedOut' };
const project = () => projectDir({ 'cdk8s-derive.config.mjs': UNRULY_CONFIG });
const SYNTH = ['synth', '--json', '--no-owner-references'];

async function synth(cwd: string, timeout: string, ...objects) {
  writeFiles(cwd, { 'in.yaml': yaml(...objects) });
  const result = await cli([...SYNTH, '--from', 'in.yaml', '--generator-timeout', timeout], { cwd, env: SMALL_HEAP });
  return { ...result, ...JSON.parse(result.stdout) };
}

/** Each group shares a run, and has at most two that end the process. */
test.each([
  ['3s', ['loops', 'loops-in-where', 'hangs']],
  ['3s', ['loops-on-promises', 'loops-in-lazy']],
  ['3s', ['loops-in-adopt', 'loops-in-a-validation', 'exits-in-to-json']],
  ['60s', ['fills-the-heap', 'fills-buffers', 'exits', 'awaits-late', 'throws-in-timer', 'fails-a-stream']],
])('with a time-out of %s, each of %j fails its own source, which keeps its output', async (timeout, moods) => {
  const cwd = project();
  await synth(cwd, '60s', ...[...moods, 'well'].map((name) => moody('shop', name)));
  const bad = moods.map((mood) => moody('shop', mood, { mood, port: '81' }));
  const { status, changes, sources, stdout, stderr } = await synth(
    cwd,
    timeout,
    ...bad,
    moody('shop', 'well', { port: '81' }),
  );

  expect(status).toBe(3);
  expect(changes).toMatchObject([{ action: 'changed', object: 'Service/shop/well' }]);
  expect(sources).toMatchObject(
    moods.toSorted().map((mood) => ({ source: `ConfigMap/shop/${mood}`, outcome: 'failed', reason: REASONS[mood] })),
  );
  for (const mood of moods) expect(readFileSync(join(cwd, `dist/shop/service.${mood}.yaml`), 'utf8')).toContain(': 80');
  expect(stdout + stderr).not.toContain(PLANTED);
});

(existsSync('/proc/self') ? test : test.skip)('a program that a hook waits for ends with the worker', async () => {
  const cwd = project();
  const { sources } = await synth(cwd, '3s', moody('shop', 'a', { mood: 'waits-for-a-program' }));
  expect(sources).toMatchObject([{ reason: MOODS['waits-for-a-program'] }]);
  const pid = readFileSync(join(cwd, 'program.pid'), 'utf8').trim();
  await eventually(() => !/^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).stdout));
});

test.each(['diff', 'status', 'explain configmap/shop/a', 'approve'])('%s is contained too', async (command) => {
  const cwd = project();
  writeFiles(cwd, { 'in.yaml': yaml(moody('shop', 'a', { mood: 'fills-the-heap' })) });
  const { status, stderr } = await cli([...command.split(' '), '--from', 'in.yaml'], { cwd, env: SMALL_HEAP });
  expect([status, stderr]).toEqual([expect.any(Number), expect.stringMatching(/Starting again.*ConfigMap\/shop\/a/)]);
});

test('what a generator prints is masked, as is the complaint of a program that it runs', async () => {
  const { status, stderr } = await synth(project(), '60s', moody('shop', 'a', { mood: 'prints' }));
  expect([status, stderr]).toEqual([0, expect.stringMatching(/said \*{3} \{ secret: '\*{3}' \}\n.*absent\/\*{3}/)]);
});

test('a generator that ends the process for every source fails as a whole, and the others work', async () => {
  const bad = Array.from({ length: 20 }, (_, i) => moody('shop', `bad-${i}`, { mood: 'fills-the-heap' }));
  const { changes, outcomes, stderr } = await synth(
    project(),
    '60s',
    ...bad,
    moody('shop', 'a', {}, { generator: 'other' }),
  );
  expect(outcomes).toMatchObject({ failed: 20, generated: 1 });
  expect(changes).toContainEqual(expect.objectContaining({ object: 'Service/shop/a' }));
  expect(stderr.match(/Starting again/g)).toHaveLength(3);
});

test('with input that cannot be read twice, the source is named and nothing is written', async () => {
  const stdin = yaml(moody('shop', 'bad', { mood: 'backtracks' }));
  const { status, stderr } = await cli([...SYNTH, '--from', '-', '--generator-timeout', '2s'], {
    cwd: project(),
    stdin,
  });
  expect([status, stderr]).toEqual([2, expect.stringMatching(/^error: ConfigMap\/shop\/bad: "synth" of generator/)]);
});

test("the worker can read a file that the shell's process substitution names", () => {
  const cwd = project();
  writeFiles(cwd, { 'in.yaml': yaml(moody('shop', 'a')) });
  const script = `"$0" "$1" ${SYNTH.join(' ')} --from /dev/fd/7 7< in.yaml`;
  const { stdout } = spawnSync('sh', ['-c', script, process.execPath, CLI], { cwd, encoding: 'utf8' });
  expect(stdout).toContain('Service/shop/a');
});
