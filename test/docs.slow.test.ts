import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fromYaml } from '../src/index';
import { cli, ROOT } from './support/cli';
import { typeCheck } from './support/shell';
import { tempDir } from './support/temp';

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');

test("the complete examples compile, and the README's gives the output that it shows", async () => {
  const [code, shown] = ['ts', 'yaml'].map(
    (language) => read(ROOT, 'README.md').split(`\`\`\`${language}\n`)[1].split('```')[0],
  );
  const metadata = { name: 'web', namespace: 'shop', uid: 'u' };
  const cwd = tempDir({
    'cdk8s-derive.config.ts': `${code}export default { generators: [budgets] };`,
    'in.json': JSON.stringify({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: { selector: { matchLabels: { app: 'web' } } },
    }),
  });
  // As a project from "init" has it.
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(join(ROOT, 'node_modules/cdk8s-plus-34'), join(cwd, 'node_modules/cdk8s-plus-34'));
  const others = [...read(ROOT, 'docs/writing-generators.md').matchAll(/^```ts\n(import .*?)^```$/gms)];
  expect(others.length).toBeGreaterThan(2);
  await typeCheck([
    join(cwd, 'cdk8s-derive.config.ts'),
    tempDir(Object.fromEntries(others.map(([, text], i) => [`${i}.ts`, text]))),
  ]);
  await cli(['synth', '--from', 'in.json'], { cwd });
  expect(fromYaml(read(cwd, 'dist/shop/poddisruptionbudget.web.yaml'))).toMatchObject(fromYaml(shown));
});
