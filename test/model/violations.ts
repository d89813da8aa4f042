// All that the checks can find, with the number of the promise that each breaks.

export const PROBLEMS = {
  'never at rest': 1,
  'a restart changes something': 1,
  'a plan differs from a fresh one': 7,
  'a wanted object is deleted': 2,
  'an object goes back to an old version': 2,
  'an orphan is deleted': 2,
  'removals exceed the budget': 2,
  'a paused object is written': 4,
  'a pin is wrong': 4,
  'an invalid object is written': 3,
  'a sound source is held up': 3,
  'an applier stays stuck': 3,
  'an object is left behind': 3,
  "somebody else's is touched": 4,
  'a source is damaged': 5,
  'a patch is wrong': 5,
  'a Secret is in clear': 6,
  'applied, and an object is not live': 8,
  'applied, and a removed object is live': 8,
  'Ready is wrong': 8,
  'data is deleted unasked': 9,
  'a kept value changes': 9,
  'a kept value is not rotated': 9,
  'broken before made': 10,
  'the engine throws': 3,
};

export type Problem = keyof typeof PROBLEMS;

export interface Violation {
  readonly problem: Problem;
  readonly message: string;
}
