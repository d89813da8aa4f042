// Others can write anything to the files that the engine reads back.
import fc from 'fast-check';
import { DeriveError } from '../../src/errors';
import { controlText } from '../../src/output/records/control';
import { HEADER } from '../../src/output/provenance';
import { parseYaml } from '../../src/yaml/parse';
import { toYaml } from '../../src/yaml/stringify';
import { runs } from '../support/property';
import { widget, widgets, World } from './world';

/** Cuts a piece out of a text and puts another in, or replaces one value of its document. */
function damaged(text) {
  const index = fc.nat(text.length);
  const spliced = fc
    .tuple(index, fc.nat(20), fc.string({ unit: 'binary' }))
    .map(([at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut));
  const replaced = fc.tuple(fc.nat(25), fc.jsonValue({ maxDepth: 2 })).map(([nth, value]) => {
    let seen = 0;
    return (
      HEADER +
      toYaml(JSON.parse(JSON.stringify(parseYaml(text, '')[0].value, (_key, old) => (seen++ === nth ? value : old))))
    );
  });
  return fc.oneof(spliced, replaced);
}

test.each(['.cdk8s-derive', '.cdk8s-derive.control', 'shop/configmap.a.yaml'])(
  'a damaged %s gives a plan or a clear error',
  async (path) => {
    const original = new World(widgets()).put(widget('a'));
    await original.round();
    original.files.set(
      '.cdk8s-derive.control',
      controlText({ paused: [{ target: 'Widget/shop/b', pinnedTo: 'abc' }], approved: ['x'] }),
    );
    const property = fc.asyncProperty(damaged(original.files.get(path)), fc.boolean(), async (text, wanted) => {
      const world = new World(widgets()).put(widget('a', { empty: !wanted }), ...(await original.output()));
      world.files = new Map([...original.files, [path, text]]);
      const error = await world.round().then(
        () => undefined,
        (thrown) => thrown,
      );
      // An object's file can harm only its own source, so it never stops the round.
      if (!path.startsWith('.') || error === undefined) return expect(error).toBeUndefined();
      expect(error).toBeInstanceOf(DeriveError);
      expect(error.message).toMatch(/\.cdk8s-derive|rebind/);
    });
    await fc.assert(property, runs(300));
  },
);
