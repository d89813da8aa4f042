import { UnknownRevision } from '../../src/git/failures';
import { BareRepo } from '../support/git';
import { useSandbox } from './fixtures';

const sandbox = useSandbox();

test('a branch is told from the default one, and has only its own commits', async () => {
  const repo = new BareRepo();
  const derived = await sandbox.read(repo.url, { branch: 'derived' });
  expect([await derived.isDefaultBranch(), await derived.recentCommits()]).toEqual([true, []]);

  const first = repo.commit({ a: '1' });
  await derived.refresh();
  await derived.write([], 'Branch off');
  expect(await derived.isDefaultBranch()).toBe(false);
  await derived.write([{ path: 'a.yaml', text: 'a: 1\n' }], 'Add');
  repo.commit({ a: '2' });
  expect(await derived.recentCommits()).toEqual([repo.head('derived'), first]);
  expect(await (await sandbox.read(repo.url)).isDefaultBranch()).toBe(true);
  await expect(derived.readAt('f'.repeat(40))).rejects.toThrow(UnknownRevision);
});
