import { parseYaml } from '../../src/yaml/parse';
import { expectSame, streamOf, values } from './values';

test('any JSON value that we write is the same value when we read it, and is one document', () => {
  const all = [...values, { '<<': { a: 1 } }];
  const stream = streamOf(all);
  expect(stream.split(/\n(?:---|\.\.\.)/)).toHaveLength(all.length);
  const specs = parseYaml(stream, 'f').map(({ value }) => value.spec);
  expectSame(specs, all);
});
