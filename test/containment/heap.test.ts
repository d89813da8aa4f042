import { frugalArguments, heapArguments } from '../../src/containment/heap';

const MIB = 2 ** 20;
const inContainer = (mib: number, NODE_OPTIONS = '') => {
  jest.spyOn(process, 'constrainedMemory').mockReturnValue(mib * MIB);
  jest.replaceProperty(process, 'env', { ...process.env, NODE_OPTIONS });
};
afterEach(() => jest.restoreAllMocks());

test.each([
  ['there is no limit', 0, ''],
  ["the limit is beyond the machine's memory", 2 ** 44, ''],
  ["Node's own half is more", 512, ''],
  ['the user has chosen', 1024, '--max-old-space-size=300'],
])('the heap is left alone when %s', (_why, mib, options) => {
  inContainer(mib, options);
  expect(heapArguments()).toEqual([]);
});

test('the size of the young generation is left to a user who has chosen it', () => {
  inContainer(0);
  expect(frugalArguments().join()).toContain('semi-space');
  inContainer(0, '--max-semi-space-size=64');
  expect(frugalArguments().join()).not.toContain('semi-space');
});
