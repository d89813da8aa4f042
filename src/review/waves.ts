// What the waves that have yet to begin would change.
import type { Difference, WavePreview } from '../report/differences';
import { sourceReport } from '../report/report';
import { describeWave } from '../report/rollouts';
import { compareWithOutput } from './diff';
import type { Outlook } from './review';

/** From one more round, with every source on `to`. A version that has stopped is not run again, since it may hang. */
export async function comingWaves(review: Outlook): Promise<WavePreview[]> {
  const { rollouts = [] } = review.round;
  const unfinished = rollouts.filter(({ stopped, wave, waves }) => !stopped && wave < waves.length);
  if (unfinished.length === 0 || review.overlay) return [];
  // The guard will judge each wave by itself, so what it would hold of all together says nothing.
  const allWaves = unfinished.map(({ generator }) => generator);
  const { plan, differences } = await compareWithOutput(await review.again({ allWaves, allowDeletes: true }));
  const failed = [...plan.decisions.values()].filter(({ outcome }) => outcome.outcome === 'failed');

  return unfinished.flatMap((rollout) => {
    const { generator } = rollout;
    const versions = [rollout, plan.rollouts?.find((each) => each.generator === generator)];
    return Array.from({ length: rollout.waves.length - rollout.wave }, (_, i): WavePreview => {
      const wave = rollout.wave + i + 1;
      // An object may be a source for only one of the two versions.
      const members = new Set(versions.flatMap((each) => each?.waves[wave - 1]?.sources ?? []));
      const isInWave = (each: Pick<Difference, 'generator' | 'source'>): boolean =>
        each.generator === generator && members.has(String(each.source));
      return {
        generator,
        wave,
        title: `${generator}, ${describeWave(rollout, wave)}`,
        changes: differences.filter(isInWave),
        failures: failed.map((decision) => sourceReport(decision, review.input)).filter(isInWave),
      };
    });
  });
}
