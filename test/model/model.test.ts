// Random histories of the whole loop. docs/contributing/model-test.md says what can happen in them, and what is checked.
import { randomInt } from 'node:crypto';
import { generateAgeKey, loadEncryption } from '../../src/secrets/encryption';
import { EVENTS } from './coverage';
import { FEATURES, goTogether, type Features } from './features';
import { featuresOf, historyOf, type History } from './history';
import { RARE } from './rare';
import { play, shrink, told } from './search';

const { CDK8S_DERIVE_QUICK: isQuick, CDK8S_DERIVE_RUNS: runs, CDK8S_DERIVE_SEED: seed } = process.env;
const FIRST_SEED = Number(seed ?? (runs ? randomInt(2 ** 40) : 1));
const HISTORIES = Number(runs ?? (seed ? 1 : isQuick ? 5 : 40));
/** How many histories a search plays before it gives up. */
const PATIENCE = 200;

/** What each history so far has exercised. */
const exercised: ReadonlySet<string>[] = [];

/** Returns how many steps it took. */
async function keepsPromises(history: History, origin: string, encryption?): Promise<number> {
  const { violation, seen, steps } = await play(history, encryption);
  if (violation) throw new Error(`${origin}: ${told(await shrink(history, encryption))}`);
  exercised.push(seen);
  return steps;
}

const playSeed = (seed: number) => keepsPromises(historyOf(seed), `CDK8S_DERIVE_SEED=${seed}`);

function* seedsWith(features: Features, first: number) {
  for (let seed = first, found = 0; found < PATIENCE; seed++) {
    const drawn = featuresOf(seed);
    if (features.every((each) => drawn.includes(each)) && ++found) yield seed;
  }
}

test('every history keeps the promises in git and in the clusters, and comes to rest', async () => {
  const start = process.cpuUsage();
  let steps = 0;
  for (let i = 0; i < HISTORIES; i++) steps += await playSeed(FIRST_SEED + i);
  const cpuSeconds = Math.round(process.cpuUsage(start).user / 1e6);
  if (runs)
    process.stderr.write(`${JSON.stringify({ firstSeed: FIRST_SEED, histories: HISTORIES, steps, cpuSeconds })}\n`);
});

test(`histories exercise every feature${isQuick ? '' : ', every allowed pair of them, and every event'}`, async () => {
  const pairs = FEATURES.flatMap((a, i) => FEATURES.slice(0, i).map((b) => [a, b])).filter(goTogether);
  const goals = isQuick ? FEATURES.map((each) => [each]) : [...pairs, ...Object.keys(EVENTS).map((each) => [each])];
  const isMet = (goal) => exercised.some((seen) => goal.every((each) => seen.has(each)));
  // What the histories so far have missed is sought in more, which are checked like any other.
  for (const [i, goal] of goals.entries()) {
    for (const each of seedsWith(EVENTS[goal[0]] ?? goal, 1000 * (i + 1))) {
      if (isMet(goal)) break;
      await playSeed(each);
    }
    expect({ goal, isMet: isMet(goal) }).toEqual({ goal, isMet: true });
  }
});

test.each(Object.keys(RARE))('the promises hold when %s', async (name) => {
  for (const history of RARE[name].slice(isQuick ? -1 : 0)) await keepsPromises(history, name);
});

test('the promises hold with real encryption', async () => {
  const [ours, appliers] = [await generateAgeKey(), await generateAgeKey()];
  const encryption = await loadEncryption({
    env: { SOPS_AGE_KEY: ours.identity },
    ageRecipients: [appliers.recipient],
  });
  const seeds = seedsWith(['kept values'], 1);
  for (let i = 0; i < (isQuick ? 1 : 3); i++)
    await keepsPromises(historyOf(seeds.next().value), 'with age', encryption);
});
