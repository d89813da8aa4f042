// A Secret comes back for those who can read it today. The MAC covers the metadata too, so an edit needs a key.
import { withoutOffer } from '../../appliers/sealed-secrets';
import { sealsFor } from '../../engine';
import { DeriveError } from '../../errors';
import { sameJson } from '../../json';
import type { Secret } from '../../kube/core';
import { clusterOf, displayName, type KubeObject } from '../../kube/objects';
import { isEncrypted, isKeyProblem } from '../../output/encryption';
import type { GeneratedFile } from '../../output/generated-files';
import { PreviousOutput } from '../../output/previous-output';
import { certificateSetting, type Seal } from '../../output/sealed-file';
import { SecretWriter } from '../../output/secret-writer';
import { openForRewrite } from '../../secrets/rewrite';
import type { PinContext } from './context';

/** A file that the keys at hand do not open. */
export class LockedError extends DeriveError {}

export class Secrets {
  private readonly output: PreviousOutput;
  private readonly writer: SecretWriter;

  constructor(private readonly context: PinContext) {
    const { encryption, plaintextSecrets, present } = context;
    this.output = new PreviousOutput(encryption);
    this.output.update(present.files);
    this.writer = new SecretWriter(encryption, plaintextSecrets, this.output);
  }

  /** The object in a file of either time, decrypted if need be. */
  readonly open = async (file: GeneratedFile): Promise<Secret> => {
    try {
      return (await this.output.decrypt(file)).secret;
    } catch (cause) {
      if (!(cause instanceof DeriveError) || ![cause, cause.cause].some(isKeyProblem)) throw cause;
      const isOld = this.context.present.generated.get(file.path) !== file;
      const keys = isOld ? ', with one of that time after them in the key file or .sops.yaml' : '';
      throw new LockedError(
        `${displayName(file.object)} must be encrypted anew, but its ${isOld ? 'old ' : ''}${cause.message}. ` +
          `Pass the keys that the sidecar has${keys}`,
        { cause },
      );
    }
  };

  /** Whether an earlier file can come back byte for byte. */
  async mayReturn(old: GeneratedFile, present: GeneratedFile | undefined): Promise<boolean> {
    const inClear = !isEncrypted(old.object) && !this.context.plaintextSecrets;
    return !inClear && !this.changesSeal(old, present) && this.writer.mayReturn(old);
  }

  /** The file of `secret`, which is `old` after any edits. */
  async restored(secret: Secret, old: GeneratedFile, present: GeneratedFile | undefined): Promise<string> {
    const { encryption, settings } = this.context;
    const seals = present ? present.sealed !== undefined : !!old.sealed || sealsFor(settings, clusterOf(secret));
    const isAsSealed = !this.changesSeal(old, present) && sameJson((await this.open(old)).data, secret.data);
    const seal = seals && ((isAsSealed && old.sealed) || encryption?.sealerFor?.(secret)?.seal(secret));
    if (seals && !seal)
      throw new DeriveError(`${displayName(secret)} has been sealed since; ${certificateSetting(clusterOf(secret))}`);
    return this.text(withoutOffer(secret), present, seal ? { ...seal, lettingGo: false } : undefined, old);
  }

  /** The file of `secret`, which takes the place of `over` or else comes back from `earlier`. */
  async text(
    secret: KubeObject,
    over: GeneratedFile | undefined,
    seal: Seal | undefined,
    earlier?: GeneratedFile,
  ): Promise<string> {
    const { encryption, plaintextSecrets } = this.context;
    if (over && isEncrypted(over.object) && !plaintextSecrets) await openForRewrite(over, encryption);
    return this.writer.text({ secret, path: String((over ?? earlier)?.path), seal, over, earlier });
  }

  /** To seal or unseal a Secret in one commit would delete it, so it keeps the form and the certificate that it has now. */
  private changesSeal(old: GeneratedFile, present: GeneratedFile | undefined): boolean {
    const needsSeal = present ? present.sealed !== undefined : sealsFor(this.context.settings, clusterOf(old.object));
    if (!present && !needsSeal) return false;
    const isOutdated = present?.sealed !== undefined && present.sealed.certificate !== old.sealed?.certificate;
    return needsSeal !== (old.sealed !== undefined) || old.sealed?.lettingGo === true || isOutdated;
  }
}
