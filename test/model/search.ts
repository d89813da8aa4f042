// Plays histories, and shrinks one that breaks a promise until it can be read.
import { checkRest } from './checks/rest';
import { isWhole } from './features';
import type { History, Step } from './history';
import { standInEncryption } from './repository';
import { PROBLEMS, type Violation } from './violations';
import { World } from './world';

export interface Played {
  readonly violation?: Violation;
  /** How many of its steps were taken. */
  readonly steps: number;
  /** The features and events that it exercised. */
  readonly seen: ReadonlySet<string>;
}

interface Shrunk {
  readonly history: History;
  readonly violation: Violation;
}

export async function play({ features, steps }: History, encryption = standInEncryption()): Promise<Played> {
  const world = new World(features, encryption);
  let taken = 0;
  try {
    while (taken < steps.length && world.violations.length === 0) await world.take(...steps[taken++]);
    if (world.violations.length === 0) await checkRest(world);
  } catch (error) {
    world.report('the engine throws', error.stack);
  }
  return { violation: world.violations[0], steps: taken, seen: world.coverage.seen };
}

/** Leaves out steps, features and parts of steps for as long as the same problem is left. */
export async function shrink(history: History, encryption?): Promise<Shrunk> {
  let { violation } = await play(history, encryption);
  const accepts = async (candidate: History): Promise<boolean> => {
    const played = await play(candidate, encryption);
    const isSame = played.violation?.problem === violation.problem;
    if (isSame)
      [history, violation] = [{ ...candidate, steps: candidate.steps.slice(0, played.steps) }, played.violation];
    return isSame;
  };
  const replacing = (at: number, count: number, ...steps: Step[]) =>
    accepts({ ...history, steps: history.steps.toSpliced(at, count, ...steps) });

  await accepts(history);
  for (let before; before !== JSON.stringify(history);) {
    before = JSON.stringify(history);
    for (const feature of history.features) {
      const features = history.features.filter((each) => each !== feature);
      if (isWhole(features)) await accepts({ ...history, features });
    }
    for (let size = Math.ceil(history.steps.length / 2); size > 0; size = size > 1 ? Math.ceil(size / 2) : 0)
      for (let at = history.steps.length - size; at >= 0; at -= size)
        if (at < history.steps.length) await replacing(at, size);
    for (let at = 0; at < history.steps.length; at++)
      for (let i = 0, simpler; (simpler = history.steps[at] && simplerSteps(history.steps[at])[i]);)
        if (!(await replacing(at, 1, simpler))) i++;
  }
  return { history, violation };
}

function simplerSteps([name, ...args]: Step): Step[] {
  if (name === 'turns' || name === 'soak') return [['turn'], ...(args[0] === 2 ? [] : [['turns', 2] as const])];
  const last = args.at(-1);
  if (!last || typeof last !== 'object' || name === 'edit') return [];
  const { has = [], ...fields } = last as { has?: string[] };
  const without = (field: string) => Object.fromEntries(Object.entries(last).filter(([key]) => key !== field));
  return [
    ...Object.keys(fields).flatMap((field) => (field === 'value' ? [] : [without(field)])),
    ...has.map((item) => ({ ...last, has: has.filter((each) => each !== item) })),
  ].map((simpler) => [name, ...args.slice(0, -1), simpler]);
}

/** The history is printed as `rare.ts` takes it. */
export function told({ history: { features, steps }, violation: { problem, message } }: Shrunk): string {
  const code = (value: unknown) =>
    JSON.stringify(value)
      .replace(/"(\w+)":/g, '$1: ')
      .replace(/,/g, ', ')
      .replace(/"/g, "'");
  return [
    `${problem} (promise ${PROBLEMS[problem]}): ${message}`,
    `  features: ${code(features)},`,
    '  steps: [',
    ...steps.map((step) => `    ${code(step)},`),
    '  ],',
  ].join('\n');
}
