// fixtures/format-1/dist is an output directory as the first release wrote it. Every later release must open it whole,
// so neither it nor its input is ever regenerated. A new format gets a folder of its own, and a migration.
import { join } from 'node:path';
import { DEFAULT_SETTINGS, Engine, watchSpecsOf } from '../src/engine';
import { DirectoryDestination } from '../src/files/directory';
import { readFileInput } from '../src/files/file-input';
import { readControl } from '../src/output/records/control';
import { decryptFile } from '../src/output/encryption';
import { generatedFiles } from '../src/output/generated-files';
import { loadEncryption } from '../src/secrets/encryption';
import { publicIdentity } from './support/public-identity';
import config from './fixtures/format-1/cdk8s-derive.config';

const FIXTURE = join(__dirname, 'fixtures/format-1');

async function open() {
  const directory = new DirectoryDestination(join(FIXTURE, 'dist'));
  await directory.refresh();
  return {
    files: directory.files,
    encryption: await loadEncryption({ env: { SOPS_AGE_KEY: await publicIdentity() } }),
  };
}

test('every file is recognized, with its provenance', async () => {
  const { files } = await open();
  const generated = generatedFiles(files);
  expect(
    generated.map(({ path, provenance }) => `${path} ${Object.values(provenance).filter(Boolean).join(' ')}`),
  ).toMatchSnapshot();
  expect(generated).toHaveLength([...files.keys()].filter((path) => !path.includes('.cdk8s-derive')).length);
  expect(readControl(files).paused).toEqual([
    { target: 'Service/shop/pinned', reason: 'rolled back', pinnedTo: 'a'.repeat(40) },
  ]);
});

test('the Secret decrypts', async () => {
  const { files, encryption } = await open();
  const { secret, current } = await decryptFile(
    generatedFiles(files).find(({ object }) => object.kind === 'Secret'),
    encryption,
  );
  expect([atob(secret.data['values.yaml']), current]).toEqual([
    'kubevipCloudProvider:\n    loadbalancerCIDRs: 198.51.100.0/28\n',
    true,
  ]);
});

test('the same input changes no object, though the pinned object and a failing share differ from it', async () => {
  const { files, encryption } = await open();
  const { generators } = config;
  const input = await readFileInput([join(FIXTURE, 'input.yaml')], watchSpecsOf(generators, DEFAULT_SETTINGS));
  const plan = await new Engine({ generators, settings: DEFAULT_SETTINGS, input, encryption }).round(files, {
    now: new Date(),
  });
  expect([plan.held, plan.problems]).toEqual([[], []]);
  expect(plan.changes.map(({ path, text }) => [path, text.replace('# Kept keys: (none)\n', '')])).toEqual(
    ['.cdk8s-derive', 'shop/secret.edge-kube-vip-cloud-provider-data-values.yaml'].map((path) => [
      path,
      files.get(path).replace('format: 1', 'format: 3'),
    ]),
  );
  expect(
    [...plan.decisions.values()]
      .map(({ outcome }) => outcome.reason)
      .filter((reason) => reason !== 'Generated')
      .sort(),
  ).toEqual(['Error', 'Paused']);
});
