import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from '../support/cli';
import { typeCheck } from '../support/shell';

const folders = [
  'namespace-defaults',
  'web-app',
  'uptime-config',
  'restart-on-change',
  'pull-secret',
  'helm-release',
  'database',
  'platform',
  'fleet',
  'cdk8s-app',
].map((name) => join(ROOT, 'examples', name));

test('the examples type-check under strict, with no cast and no any', async () => {
  await typeCheck(folders);
  const escapes: string[] = [];
  for (const path of folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))) {
    const visit = (node: ts.Node) => {
      const isEscape = ts.isAssertionExpression(node) || ts.isNonNullExpression(node);
      if (isEscape || node.kind === ts.SyntaxKind.AnyKeyword) escapes.push(`${path}: ${node.getText()}`);
      node.forEachChild(visit);
    };
    if (path.endsWith('.ts'))
      visit(ts.createSourceFile(path, readFileSync(path, 'utf8'), ts.ScriptTarget.Latest, true));
  }
  expect(escapes).toEqual([]);
});

test('namespace-defaults is under 40 lines', () => {
  expect(readFileSync(join(folders[0], 'namespace-defaults.ts'), 'utf8').split('\n').length).toBeLessThan(40);
});
