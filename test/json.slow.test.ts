import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { ROOT } from './support/cli';

test("a text is shared only while V8 hashes its contents, since long ones would collide in V8's table", () => {
  const script = `
    const { shared } = require(${JSON.stringify(join(ROOT, 'lib/src/json.js'))});
    console.log([16_383, 16_384].map((length) => %IsInternalizedString(shared('x'.repeat(length)))).join());`;
  const output = execFileSync(process.execPath, ['--allow-natives-syntax', '-e', script], { encoding: 'utf8' });
  expect(output).toBe('true,false\n');
});
