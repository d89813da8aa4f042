// The real half of the contract. test/testing/contract.test.ts holds the simulation to the same histories.
import { HISTORIES } from '../contract/histories';
import { play } from '../contract/play';
import { realWorld } from '../contract/real-world';
import { Argo, ARGO } from '../support/argo';
import { ControlPlane } from '../support/control-plane';
import { Flux, FLUX, hasFlux } from '../support/flux';
import { describeWith } from '../support/programs';

describeWith(hasFlux ? FLUX : ARGO, `a real cluster with ${hasFlux ? 'Flux' : 'Argo CD'}`, () => {
  let cluster: ControlPlane, applier: Argo | Flux, plays: Promise<void>[];
  beforeAll(async () => {
    cluster = await ControlPlane.start({ crds: false });
    // Each step asks the applier to look, so it need not poll.
    applier = await (hasFlux ? Flux : Argo).start(cluster, { resyncSeconds: 3600 });
    // They mostly wait, and jest would run only five at once.
    plays = HISTORIES.map((history, i) => play(history, realWorld(cluster, applier, `history-${i}`), `history-${i}`));
    await Promise.allSettled(plays);
  });
  afterAll(() => Promise.all([applier?.stop(), cluster?.stop()]));

  HISTORIES.forEach(({ title }, i) => test(title, () => plays[i]));
});
