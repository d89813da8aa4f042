// The work of rounds that read and write a real repository.
import { deliverRound } from '../../src/run/deliver';
import { testWork } from '../engine/work-history';
import { remote, useSandbox } from './fixtures';

const sandbox = useSandbox();

testWork(async () => {
  const repo = remote({ README: 'Derived objects.' });
  let git = await sandbox.open(repo.path);
  return {
    async deliver(plan) {
      await git.refresh();
      return deliverRound({ destination: git, git, announce: async () => {} }, plan);
    },
    remove: (path) => void repo.commit({ [`dist/${path}`]: null }),
    restart: async () => void (git = await sandbox.open(repo.path)),
  };
}, 4);
