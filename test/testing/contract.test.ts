// The simulated half of the contract. test/e2e/contract.test.ts holds the real programs to the same histories.
import { HISTORIES } from '../contract/histories';
import { play } from '../contract/play';
import { simulatedWorld } from '../contract/simulated-world';

describe.each(['argo-cd', 'flux'] as const)('the simulated cluster with %s', (applier) => {
  for (const history of HISTORIES) test(history.title, () => play(history, simulatedWorld(applier, 'shop'), 'shop'));
});
