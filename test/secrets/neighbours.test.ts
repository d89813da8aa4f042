import { fileText } from '../../src/output/generated-files';
import { plainPath } from '../../src/output/layout';
import { idOf } from '../../src/kube/objects';
import { PreviousOutput } from '../../src/output/previous-output';
import { annotationsFor } from '../../src/output/provenance';
import { SecretWriter } from '../../src/output/secret-writer';

/** The first letter of a Secret's name stands for its rule. */
const secret = (ref: string, more = {}) => {
  const [namespace, name] = ref.split('/');
  const annotations = annotationsFor({ generator: 'widgets', source: 'Widget/shop/a' });
  return { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name, annotations }, ...more };
};
const pathOf = (ref: string) => plainPath(idOf(secret(ref)));
const filesOf = (refs: string[], more: object = { sops: {} }) =>
  new Map(refs.map((ref) => [pathOf(ref), fileText(secret(ref, more))]));

function setUp(files) {
  const encryption = {
    ruleFor: jest.fn(({ metadata }) => metadata.name[0]),
    encrypt: async () => 'ciphertext',
    decrypt: jest.fn(),
  };
  const output = new PreviousOutput(encryption);
  output.update(files);
  const near = (ref, among: 'all' | 'encrypted' = 'encrypted') => output.secrets.near(secret(ref), pathOf(ref), among);
  return { encryption, output, near };
}

test.each([
  ['its rule and folder', 'shop/a9', ['shop/a1']],
  ['its rule', 'new/a9', ['bar/a2', 'shop/a1']],
  ['its cluster', 'shop/z9', ['bar/a2', 'shop/a1', 'shop/b1']],
])('a new Secret is compared with those of %s, if there are none nearer', (_what, ref, expected) => {
  expect(setUp(filesOf(['shop/b1', 'shop/a1', 'bar/a2'])).near(ref)).toEqual(expected.map(pathOf));
});

test('the neighbours follow files that come, go and are written in clear', () => {
  const { output, near } = setUp(filesOf(['shop/a2', 'shop/a3', 'shop/a4']));
  output.update(new Map([...filesOf(['shop/a4', 'shop/a1']), ...filesOf(['shop/a3'], {})]));
  expect(near('shop/a9')).toEqual(['shop/a1', 'shop/a4'].map(pathOf));
  expect(near('shop/a9', 'all')).toEqual(['shop/a1', 'shop/a3', 'shop/a4'].map(pathOf));
  output.update(filesOf(['bar/a1']));
  expect(near('shop/a9')).toEqual([pathOf('bar/a1')]);
});

test('a new Secret among 10,000 looks at a few of them, even if none shares its rule', async () => {
  const { encryption, output } = setUp(filesOf(Array.from({ length: 10_000 }, (_, i) => `n${i % 100}/a${i}`)));
  const [at, keys] = [jest.spyOn(output, 'at'), jest.spyOn(output.files, 'keys')];
  encryption.ruleFor.mockClear();
  await new SecretWriter(encryption, false, output).text({ secret: secret('new/z'), path: pathOf('new/z') });
  expect([at, keys, encryption.ruleFor].map(({ mock }) => mock.calls.length)).toEqual([20, 0, 1]);
});
