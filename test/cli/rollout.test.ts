// A roll-out through the commands, with files as the input.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { call } from '../support/call';
import { cli, ROOT } from '../support/cli';
import { tempDir, writeFiles } from '../support/temp';

const source = (name, tier) => ({
  apiVersion: 'example.com/v1',
  kind: 'Widget',
  metadata: { name, namespace: 'shop', uid: name, labels: { tier } },
});

/** `to` calls a helper in another file, so its own text never changes. */
function project(label: string) {
  return tempDir({
    'in.json': [source('a', 'canary'), source('y', 'stable'), source('z', 'stable')]
      .map((each) => JSON.stringify(each))
      .join('\n---\n'),
    'label.ts': `export const label = (name: string) => { ${label} };`,
    'cdk8s-derive.config.ts': `
      import { ConfigMap, defineGenerator, defineKind, Manifest, rollout } from 'cdk8s-derive';
      import { label } from './label';
      const version = (labelOf) => defineGenerator({
        name: 'widgets',
        for: defineKind({ apiVersion: 'example.com/v1', kind: 'Widget', plural: 'widgets' }),
        creates: [ConfigMap],
        synth(scope, { metadata: { name } }) {
          const data = { label: labelOf(name) };
          new Manifest(scope, 'map', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
        },
      });
      const [from, waves] = [version(() => 'v1'), [{ selector: { matchLabels: { tier: 'canary' } } }]];
      const generator = process.env.PLAIN ? from : rollout({ from, to: version(label), waves, soak: '1h' });
      export default { from: ['in.json'], generators: [generator] };`,
  });
}

test('diff shows each wave beforehand, and synth goes from wave to wave on approval', async () => {
  const cwd = project(`if (name === 'z') throw new Error('no such field'); return 'v2';`);
  const run = (...args) => call(args, { cwd });
  await call(['synth'], { cwd, env: { PLAIN: '1' } });

  const { status, stdout } = await run('diff');
  const [now, later] = stdout.split('Later, for widgets, wave 2 (the rest, 2 sources): 1 changed, 1 failure\n');
  expect(status).toBe(1);
  expect(now).toMatch(/ConfigMap\/shop\/a .*\+ data.label: v2/s);
  expect(later).toMatch(/^failed +Widget\/shop\/z .*no such field.*ConfigMap\/shop\/y .*\+ data.label: v2/s);

  writeFiles(cwd, { 'label.ts': `export const label = () => 'v2';` });
  const [, id] = /approve (widgets-\w+)/.exec((await run('synth')).stdout);
  expect(await run('synth', '--check')).toMatchObject({ status: 0 });
  expect((await run('approve', id)).stdout).toContain('the roll-out of widgets goes on to wave 2');
  expect(JSON.parse((await run('synth', '--json')).stdout)).toMatchObject({
    outcomes: { generated: 3 },
    rollouts: [{ state: 'complete' }],
  });
});

test('a "to" that ends the process stops the roll-out, and "from" still serves that source', async () => {
  const cwd = project(`process.kill(process.pid, 'SIGKILL'); for (;;);`);
  const { status, stdout } = await cli(['synth', '--json'], { cwd });
  expect(status).toBe(3);
  expect(JSON.parse(stdout)).toMatchObject({
    outcomes: { generated: 3 },
    rollouts: [{ stopped: { source: 'Widget/shop/a', message: expect.stringContaining('ended the process') } }],
  });
});

test('the default revision follows the files that the config imports, wherever they are', () => {
  const script = `require(${JSON.stringify(join(ROOT, 'lib/src/config/resolve'))})
    .resolveOptions(['repo'], { repo: 'unused' }, {}).then(({ codeRevision }) => console.log(codeRevision))`;
  const [first, moved, edited] = ['v2', 'v2', 'v3'].map((label) =>
    execFileSync(process.execPath, ['-e', script], { cwd: project(`return '${label}';`), encoding: 'utf8' }),
  );
  expect(first).toMatch(/^[\da-f]{10} \(cdk8s-derive \d/);
  expect([moved === first, edited === first]).toEqual([true, false]);
});
