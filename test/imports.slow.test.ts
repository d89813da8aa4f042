import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from './support/temp';
import { ROOT } from './support/upstream';

const contents = (dir) => Object.fromEntries(readdirSync(dir).map((f) => [f, readFileSync(join(dir, f), 'utf8')]));

test('imports/ is what `npm run import` makes', () => {
  const out = tempDir();
  execFileSync(process.execPath, ['scripts/import.mjs', out], { cwd: ROOT, stdio: 'pipe' });
  expect(contents(join(ROOT, 'imports'))).toEqual(contents(out));
});
