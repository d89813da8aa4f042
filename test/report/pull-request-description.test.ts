import { failed } from '../../src/api/outcomes';
import { description } from '../../src/git/pull-requests/description';
import { fileText } from '../../src/output/generated-files';
import { annotationsFor } from '../../src/output/provenance';

const from = (name: string) => ({ generator: 'apps', source: `App/shop/${name}` });

function edit(name: string, before?: object, after?: object, kind = 'ConfigMap') {
  const metadata = { name, namespace: 'shop', annotations: annotationsFor(from(name)) };
  const text = (data) => data && fileText({ apiVersion: 'v1', kind, metadata, data });
  const path = `shop/${kind.toLowerCase()}.${name}.yaml`;
  return [path, { path, before: text(before), text: text(after) }] as const;
}

function failing(messages: string[]) {
  const decisions = messages.map((message, i) => [
    i,
    { task: { provenance: from(`f${i}`) }, outcome: failed('Broken', message) },
  ]);
  return { problems: [], held: [], decisions: new Map(decisions) };
}

test('leads with removals and failures, groups by source, and names fields but no values', () => {
  const edits = new Map([
    edit('a', { port: '1' }, { port: '2' }),
    edit('a', { key: 'b25l' }, { key: 'dHdv' }, 'Secret'),
    edit('z', { port: '1' }),
  ]);
  expect(
    description('Hello.', edits, failing(['no router']))
      .split('\n')
      .filter(Boolean),
  ).toEqual([
    '### Removals (1)',
    '- `App/shop/z` by `apps`',
    '  - removed `ConfigMap/shop/z`',
    '### Failures (1)',
    '- `App/shop/f0` by `apps`',
    '  - `no router`',
    '### Changes (2)',
    '- `App/shop/a` by `apps`',
    '  - changed `ConfigMap/shop/a`: `data.port`',
    '  - changed `Secret/shop/a`',
    '---',
    'Hello.',
  ]);
});

test('stays within 65,535 bytes, with a part of every section and a true count of the rest', () => {
  const many = (make) => Array.from({ length: 1500 }, (_, i) => make(i));
  const edits = new Map([...many((i) => edit(`r${i}`, {})), ...many((i) => edit(`a${i}`, undefined, {}))]);
  const text = description('Hello.', edits, failing(many(() => '語'.repeat(5000))));
  expect(Buffer.byteLength(text)).toBeLessThan(61_000);
  const sections = text.split('### ').slice(1);
  expect(sections).toHaveLength(3);
  for (const section of sections) {
    expect(section.match(/^ {2}- /gm).length + Number(/and (\d+) more/.exec(section)[1])).toBe(1500);
  }
});

test("users' text makes no mention, reference, link, markup, quick action or trailer, even as a commit message", () => {
  const text = '` @all fixes #1 GH-2 !3 <b> [skip ci] https://example.com\r\n/merge\n\nCo-authored-by: A ```';
  const body = description('', new Map([edit('a', {}, { [text]: '1' })]), failing([text]));
  expect(body).not.toMatch(/@|#\d|GH-|!\d|<|\[skip|:\/\/|\r/);
  for (const line of body.split('\n')) {
    expect(line).toMatch(/^(### \w+ \(1\)|---| *- (changed )?`[^`]+`((:| by) `[^`]+`)?|)$/);
  }
});
