// Rewrites a generated file outside a round, without changing who can read it.
import { DeriveError } from '../errors';
import type { KubeObject } from '../kube/objects';
import { decryptFile, isEncrypted, secretText, type Encryption } from '../output/encryption';
import { fileText, type GeneratedFile } from '../output/generated-files';
import { keptKeysIn, withKeptKeys } from '../output/kept-keys';

export { recipientsOf } from '../output/wrapped-keys';

/** The text of a file once its object is amended. The MAC covers metadata too, so a Secret is encrypted anew. */
export async function amended(
  file: GeneratedFile,
  encryption: Encryption | undefined,
  amend: (object: KubeObject) => KubeObject,
  unseals = false,
): Promise<string> {
  const text = isEncrypted(file.object)
    ? await secretText(
        amend(await openForRewrite(file, encryption)),
        encryption,
        false,
        unseals ? undefined : file.sealed,
      )
    : fileText(amend(file.object));
  return withKeptKeys(text, keptKeysIn(file.text));
}

/** Throws unless the configured recipients are the file's own: encrypting for others could lock the applier out. */
export async function openForRewrite(file: GeneratedFile, encryption: Encryption | undefined): Promise<KubeObject> {
  const { secret, current } = await decryptFile(file, encryption);
  if (current) return secret;
  throw new DeriveError(
    `${file.path} is encrypted for other recipients than those given, so these keys would change who can read it; ` +
      'pass the --age-key-file, --age-recipient and --sops-config that the sidecar has, or run "cdk8s-derive rekey" first',
  );
}
