import { tempDir } from '../support/temp';
import { runScript } from './child';
import { CHANGES, changesOf, NEW, open, STARTS, tree } from './output';

test.each(STARTS)('the next run cleans up after a kill that started from %s', async (_, start) => {
  const dir = tempDir(start);
  const { signal } = runScript(`
    const fs = require('node:fs');
    const { renameSync } = fs;
    fs.renameSync = (from, to) => (/dist\\/c/.test(to) ? process.kill(process.pid, 'SIGKILL') : renameSync(from, to));
    const destination = new (load('files/directory').DirectoryDestination)(${JSON.stringify(`${dir}/dist`)});
    await destination.refresh();
    await destination.write(${JSON.stringify(changesOf(CHANGES))});`);
  expect(signal).toBe('SIGKILL');
  expect(Object.keys(tree(dir)).join()).toContain('.cdk8s-derive.tmp-');
  await (await open(dir)).write(changesOf(CHANGES));
  expect(tree(dir)).toEqual({ ...NEW, 'dist/README.md': start['dist/README.md'] });
});
