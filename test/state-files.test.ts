import { BUDGET_FILE, CONTROL_FILE, MARKER_FILE, ROLLOUT_FILE } from '../src/output/layout';
import { readSpending } from '../src/output/records/budget';
import { readControl } from '../src/output/records/control';
import { DROPPED_FILE, DroppedRecipients } from '../src/output/records/dropped-recipients';
import { recordedOrigin } from '../src/output/records/marker';
import { readRollouts } from '../src/output/records/rollouts';

const READERS = {
  [MARKER_FILE]: recordedOrigin,
  [CONTROL_FILE]: readControl,
  [BUDGET_FILE]: (files) => readSpending(files, BUDGET_FILE),
  [ROLLOUT_FILE]: (files) => readRollouts(files.get(ROLLOUT_FILE)),
  [DROPPED_FILE]: (files) => DroppedRecipients.in(files),
};
const read = (path, text) => READERS[path](new Map([[path, text]]));

describe.each(Object.keys(READERS))('%s', (path) => {
  test.each([
    ['a merge conflict', '<<<<<<< HEAD\na: 1\n=======\n'],
    ['a list', '[a]'],
    ['not a file', null],
  ])('is damaged when it is %s', (_what, text) => {
    expect(() => read(path, text)).toThrow(new RegExp(`^${path} is damaged \\(.+\\); restore it from git`));
  });
});

test.each([
  [MARKER_FILE, 'format: 1', 'origin is missing'],
  [MARKER_FILE, '{ format: 1, origin: files, shards: 100 }', 'shards is 100'],
  [MARKER_FILE, '{ format: 1, origin: files, shards: }', 'shards has no value'],
  [MARKER_FILE, '{ format: 99, origin: [] }', 'upgrade cdk8s-derive'],
  [CONTROL_FILE, 'pause: []', 'pause is not a known field'],
  [BUDGET_FILE, 'spent: [{ generator: a, action: removed, path: a, at: soon }]', '"soon" is not a time'],
  [ROLLOUT_FILE, 'web:', 'web has no value'],
  [ROLLOUT_FILE, 'web: { attempt: 1, wave: 1, code: a, healthySince: soon }', '"soon" is not a time'],
  [DROPPED_FILE, 'dropped: { age1a: nowhere }', 'age1a is neither'],
  [DROPPED_FILE, 'droped: { age1a: everywhere }', 'droped is not a known field'],
])('the error for a %s with %s says what is wrong', (path, text, words) => {
  expect(() => read(path, text)).toThrow(words);
});

test('a text is parsed once while it is in use, and forgotten after that', () => {
  const version = (wave) => readRollouts(`web: { attempt: 1, code: a, wave: ${wave} }`);
  const [used, unused] = [version(0), version(1)];
  for (let wave = 2; wave < 10; wave++) {
    version(wave);
    expect(version(0)).toBe(used);
  }
  expect(version(1)).not.toBe(unused);
});
