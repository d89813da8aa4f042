// A plain app has no deletion guard, so `fromFiles` does not go on with input that may lack objects.
import { LiveCluster, toYaml } from '../../src/index';
import { Widget, widget } from '../engine/world';
import { tempDir } from '../support/temp';

const exported = (name) => widget(name, { host: 'orders-db' }, { resourceVersion: '7' });
const stream = (...objects) => objects.map(toYaml).join('---\n');
const beside = (text) => LiveCluster.fromFiles(tempDir({ 'whole.yaml': stream(exported('z')), 'b.yaml': text }));

afterEach(() => jest.restoreAllMocks());

test.each([
  ['an empty file', '', 'is empty'],
  ['an export that is cut in a value', stream(exported('a')).slice(0, -4), 'does not end in a newline'],
  ['a cut before the last name', `${stream(widget('a'))}---\napiVersion: v1\nkind: Service`, 'no metadata.name'],
  ['one page', toYaml({ apiVersion: 'v1', kind: 'List', metadata: { continue: 'x' }, items: [] }), 'one page'],
])('%s throws, although other files are whole', (_, text, problem) => {
  expect(() => beside(text)).toThrow(new RegExp(`b\\.yaml.*${problem}`));
});

test('a file written by hand is read without its final newline', async () => {
  const warn = jest.spyOn(process, 'emitWarning').mockImplementation();
  const cluster = beside(stream(widget('a'), widget('b')).trimEnd());
  expect((await cluster.list(Widget)).map(({ metadata }) => metadata.name)).toEqual(['a', 'b', 'z']);
  expect(warn.mock.calls).toEqual([[expect.stringContaining('b.yaml does not end in a newline')]]);
});
