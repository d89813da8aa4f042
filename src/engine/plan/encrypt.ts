// Gives a Secret its file, keeping the bytes that are in git for as long as the content stays the same.
import { DeriveError } from '../../errors';
import type { KubeObject } from '../../kube/objects';
import {
  decryptFile,
  isEncrypted,
  secretText,
  unlessCallFailed,
  type Decrypted,
  type Encryption,
} from '../../output/encryption';
import { fileText, readOutputFile, type GeneratedFile } from '../../output/generated-files';
import { withKeptKeys } from '../../output/kept-keys';
import type { PreviousOutput } from '../../output/previous-output';
import { sealedText, type Seal } from '../../output/sealed-file';
import { sameSecret } from '../../output/stand-ins';
import type { Emitted } from '../emitted';

export class SecretFiles {
  /** The file of each Secret, and the file that was in git when it was made. */
  private readonly made = new WeakMap<Emitted, { readonly over: string | undefined; readonly text: string }>();

  constructor(
    private readonly encryption: Encryption | undefined,
    private readonly plaintext: boolean,
    private readonly previous: PreviousOutput,
  ) {}

  /** The answer of `text`, if it is known without any cryptography. */
  remembered(secret: Emitted, current: string | undefined): string | undefined {
    const made = this.made.get(secret);
    return made && (made.over === current || made.text === current) ? made.text : undefined;
  }

  /** `merged` is the file on the base branch when `file` is only proposed. Going back to its bytes leaves no diff. */
  async text(secret: Emitted, file: GeneratedFile | undefined, merged: string | null | undefined): Promise<string> {
    const content =
      file && secret.sealing && secret.sealing !== 'sealed'
        ? await this.switching(secret, file)
        : await this.settled(secret, file, merged);
    const text = secret.role === 'object' ? withKeptKeys(content, secret.keptKeys ?? []) : content;
    this.made.set(secret, { over: file?.text, text });
    return text;
  }

  /** With the seal of a file, it rewrites that file's metadata and needs no certificate. */
  encrypt(secret: KubeObject, seal?: Seal): Promise<string> {
    return secretText(secret, this.encryption, this.plaintext, seal);
  }

  private async settled(
    { object, path, sealing }: Emitted,
    file: GeneratedFile | undefined,
    merged: string | null | undefined,
  ): Promise<string> {
    const sealer = sealing && this.encryption?.sealerFor?.(object);
    const fits = ({ sealed }: GeneratedFile, { secret, current }: Decrypted): boolean =>
      current &&
      !this.plaintext &&
      sameSecret(secret, object) &&
      sealed?.certificate === sealer?.certificate &&
      !sealed?.lettingGo;
    // This throws for a file that cannot be decrypted, which must not be written over.
    if (file && isEncrypted(file.object) && fits(file, await this.previous.decrypt(file))) return file.text;
    const base = merged && merged !== file?.text ? readOutputFile(file?.path ?? path, merged) : undefined;
    if (base?.type === 'generated') {
      const decrypted = await decryptFile(base, this.encryption).catch(unlessCallFailed);
      if (decrypted && fits(base, decrypted)) return base.text;
    }
    return this.encrypt(object, sealer?.seal(object));
  }

  /** The first of the two commits that seal or unseal a Secret. It must be readable to whoever read the file so far. */
  private async switching({ object }: Emitted, file: GeneratedFile): Promise<string> {
    const { sealed } = file;
    if (!isEncrypted(file.object)) return fileText(object);
    if (sealed?.lettingGo) return file.text;
    const { secret, current } = await this.previous.decrypt(file);
    if (sealed) return sealedText(secret, { ...sealed, lettingGo: true }, sealed.copy);
    if (current) return sameSecret(secret, object) ? file.text : this.encrypt(object);
    throw new DeriveError(
      `${file.path} has other recipients than those given, and the applier must decrypt it once more before it is ` +
        'sealed; keep the recipients as they were until then',
    );
  }
}
