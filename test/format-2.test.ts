// The folders of fixtures/format-2 are output directories that the first release would misread. Every later release must
// open them, so they are never regenerated.
import { join } from 'node:path';
import { DirectoryDestination } from '../src/files/directory';
import { decryptFile } from '../src/output/encryption';
import { generatedFiles } from '../src/output/generated-files';
import { markerChange } from '../src/output/records/marker';
import { loadEncryption } from '../src/secrets/encryption';
import { publicIdentity } from './support/public-identity';

async function filesOf(folder: string) {
  const directory = new DirectoryDestination(join(__dirname, 'fixtures', folder));
  await directory.refresh();
  return directory.files;
}

test.each(['pgp', 'sealed'])('the Secret in %s decrypts', async (folder) => {
  const encryption = await loadEncryption({ env: { SOPS_AGE_KEY: await publicIdentity() } });
  const file = generatedFiles(await filesOf(`format-2/${folder}`)).find(({ object }) => object.kind === 'Secret');
  expect(atob((await decryptFile(file, encryption)).secret.data['values.yaml'])).toContain('kubevipCloudProvider:');
});

test.each(['format-1/dist', 'format-2/pgp'])('the first write to %s raises its format', async (folder) => {
  const files = await filesOf(folder);
  expect(markerChange(files, [], 'files')).toBeUndefined();
  expect(markerChange(files, [{ path: 'a.yaml', text: '' }], 'files').text).toContain('format: 3\n');
});

test('a sealed file still counts as up to date', async () => {
  const encryption = await loadEncryption({ env: { SOPS_AGE_KEY: await publicIdentity() } });
  const [file] = generatedFiles(await filesOf('format-2/sealed'));
  expect([file.sealed.manifest.kind, (await decryptFile(file, encryption)).current]).toEqual(['SealedSecret', true]);
});
