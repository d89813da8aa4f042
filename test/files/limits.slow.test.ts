import { truncateSync } from 'node:fs';
import { MAX_INPUT_BYTES } from '../../src/yaml/limits';
import { tempDir } from '../support/temp';
import { runScript } from './child';

const levels = (count, line) => Array.from({ length: count }, (_, i) => line(i + 1, i)).join('');

test('input past a limit is refused within a small heap', () => {
  const files = {
    'laughs.yaml': `a0: &a0 [lol]\n${levels(40, (n, m) => `a${n}: &a${n} [*a${m}, *a${m}, *a${m}]\n`)}`,
    'strings.yaml': `a: &a ${'x'.repeat(100_000)}\nb: [${'*a, '.repeat(10_000)}]\n`,
    'merges.yaml': `a0: &a0 {}\n${levels(3000, (n, m) => `a${n}: &a${n} {<<: *a${m}, k${n}: 1}\n`)}`,
    'chain.yaml': `a0: &a0 []\n${levels(300, (n, m) => `a${n}: &a${n} [*a${m}]\n`)}`,
    'deep.yaml': '- '.repeat(1_000_000),
    'deep.json': '{"a":'.repeat(1_000_000),
    'huge.yaml': '',
  };
  const dir = tempDir(files);
  truncateSync(`${dir}/huge.yaml`, MAX_INPUT_BYTES + 1);
  const script = `
    process.chdir(${JSON.stringify(dir)});
    for (const file of ${JSON.stringify(Object.keys(files))}) {
      await load('files/file-input').readFileInput([file], []).catch((error) => console.log(error.message));
    }`;
  const { stdout, status } = runScript(script, { nodeFlags: ['--max-old-space-size=192'] });
  expect(stdout.trim().split('\n')).toEqual([
    expect.stringMatching(/^laughs.yaml:1: aliases expand beyond the limit/),
    expect.stringMatching(/^strings.yaml:1: aliases expand beyond the limit/),
    expect.stringMatching(/^merges.yaml:\d+: aliases expand beyond the limit/),
    expect.stringMatching(/^chain.yaml:1: .* limit of 200 levels/),
    expect.stringMatching(/^deep.yaml:1: .* limit of 200 levels/),
    expect.stringMatching(/^deep.json:1: .* limit of 200 levels/),
    'huge.yaml is larger than the limit of 256 MiB; split it into several files',
  ]);
  expect(status).toBe(0);
});

test('100,000 sources on standard input are within the limits', () => {
  const input = levels(100_000, (n) => `---\napiVersion: v1\nkind: Service\nmetadata:\n  name: s${n}\n`);
  const script = `
    const { store, incomplete } = await load('files/file-input').readFileInput(['-'], [{ kind: load('kube/core').Service }]);
    console.log(store.objects('Service').size, incomplete.length);`;
  expect(runScript(script, { input, nodeFlags: ['--max-old-space-size=384'] }).stdout).toBe('100000 0\n');
});
