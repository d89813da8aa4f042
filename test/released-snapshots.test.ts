// The tests of a user's project from the first release. Their snapshots are kept here, since the fixture never changes.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import './fixtures/released-project/generators.test';

test('the snapshots are those of the first release, except that a Secret with a kept value has no owner, and an unready Deployment is named', () => {
  const read = (path) => readFileSync(join(__dirname, path), 'utf8').replace(/^.*\n/, '');
  const owners = [
    /^ {2}ownerReferences:\n(?: {4}.*\n)+(?=data:\n {2}password)/gm,
    /^ {8}"ownerReferences": \[[^\]]*\],\n(?= {6}\},\n {4}\},)/gm,
  ];
  const released = read('fixtures/released-project/__snapshots__/generators.test.ts.snap');
  const present = read('__snapshots__/released-snapshots.test.ts.snap');
  expect(present.replace(/Deployment\S+ is not healthy: [^"]+/g, '').replaceAll('Progressing', 'Generated')).toBe(
    owners.reduce((text, each) => text.replace(each, ''), released),
  );
});
