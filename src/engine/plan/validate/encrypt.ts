// Gives a Secret its file, keeping the bytes that are in git for as long as the content stays the same.
import { DeriveError } from '../../../errors';
import { isSecret, type KubeObject } from '../../../kube/objects';
import {
  decryptFile,
  isEncrypted,
  unlessCallFailed,
  type Decrypted,
  type Encryption,
} from '../../../output/encryption';
import { fileText, readOutputFile, type GeneratedFile } from '../../../output/generated-files';
import { keptKeysIn, withKeptKeys } from '../../../output/kept-keys';
import { KEYS_PREFIX } from '../../../output/layout';
import type { PreviousOutput } from '../../../output/previous-output';
import { DROPPED_FILE } from '../../../output/records/dropped-recipients';
import { sealedText, type Seal } from '../../../output/sealed-file';
import { SecretWriter } from '../../../output/secret-writer';
import { sameSecret } from '../../../output/stand-ins';
import type { Emitted } from '../../emitted';

interface Made {
  readonly text: string;
  /** The file that was in git when it was made. */
  readonly over: string | undefined;
  /** The record of dropped recipients at that time. */
  readonly dropped: string | null | undefined;
}

export class SecretFiles {
  private readonly made = new WeakMap<Emitted, Made>();
  private readonly writer: SecretWriter;

  constructor(
    private readonly encryption: Encryption | undefined,
    plaintext: boolean,
    private readonly previous: PreviousOutput,
  ) {
    this.writer = new SecretWriter(encryption, plaintext, previous);
  }

  fileOf(secret: KubeObject): GeneratedFile | undefined {
    return this.writer.fileOf(secret);
  }

  /** The answer of `text`, if it is known without any cryptography. */
  remembered(secret: Emitted, current: string | undefined): string | undefined {
    const made = this.made.get(secret);
    if (!made || made.dropped !== this.previous.files.get(DROPPED_FILE)) return undefined;
    return made.over === current || made.text === current ? made.text : undefined;
  }

  /** `outgoing` is the file that the applier has. Going back to its bytes leaves no diff. */
  async text(secret: Emitted, file: GeneratedFile | undefined, outgoing: GeneratedFile | undefined): Promise<string> {
    const last = file ?? outgoing;
    const content =
      last && secret.sealing && secret.sealing !== 'sealed'
        ? await this.switching(secret, last)
        : await this.settled(secret, file, outgoing);
    const text = secret.role === 'object' ? withKeptKeys(content, secret.keptKeys ?? []) : content;
    this.made.set(secret, { text, over: file?.text, dropped: this.previous.files.get(DROPPED_FILE) });
    return text;
  }

  /**
   * Another version of a Secret that has a file, or else a new checksum key. With the seal of the file, it rewrites that
   * file's metadata and needs no certificate.
   */
  encrypt(secret: KubeObject, seal?: Seal, path = KEYS_PREFIX): Promise<string> {
    const over = this.writer.fileOf(secret);
    return this.writer.text({ secret, seal, over, path: over?.path ?? path });
  }

  /** A file's text after an edit of its object. With `unseals`, a sealed Secret becomes a plain one. */
  async rewritten(file: GeneratedFile, edit: (object: KubeObject) => KubeObject, unseals = false): Promise<string> {
    if (!isSecret(file.object)) return fileText(edit(file.object));
    const text = await this.encrypt(
      edit((await this.previous.decrypt(file)).secret),
      unseals ? undefined : file.sealed,
      file.path,
    );
    return withKeptKeys(text, keptKeysIn(file.text));
  }

  /** The text with which a file from an earlier commit comes back. A Secret gets today's recipients. */
  async restored(path: string, text: string): Promise<string> {
    const old = readOutputFile(path, text);
    if (old.type !== 'generated' || !isSecret(old.object) || text === this.previous.files.get(path)) return text;
    if (await this.writer.mayReturn(old)) return text;
    const { secret } = await this.previous.decrypt(old);
    const over = this.writer.fileOf(secret);
    const isAsWas = over && over.sealed?.lettingGo === old.sealed?.lettingGo;
    if (isAsWas && sameSecret((await this.previous.decrypt(over)).secret, secret)) return over.text;
    return this.writer.text({ secret, path, over, earlier: old, seal: old.sealed });
  }

  private async settled(
    { object, path, sealing }: Emitted,
    file: GeneratedFile | undefined,
    outgoing: GeneratedFile | undefined,
  ): Promise<string> {
    const sealer = sealing && this.encryption?.sealerFor?.(object);
    const fits = async (each: GeneratedFile, decrypted: Decrypted): Promise<boolean> =>
      sameSecret(decrypted.secret, object) &&
      each.sealed?.certificate === sealer?.certificate &&
      !each.sealed?.lettingGo &&
      this.writer.keeps(each, decrypted);
    // This throws for a file that cannot be decrypted, which must not be written over.
    if (file && isEncrypted(file.object) && (await fits(file, await this.previous.decrypt(file)))) return file.text;
    if (outgoing && outgoing.text !== file?.text && isEncrypted(outgoing.object)) {
      const decrypted = await decryptFile(outgoing, this.encryption).catch(unlessCallFailed);
      if (decrypted && (await fits(outgoing, decrypted))) return outgoing.text;
    }
    return this.writer.text({ secret: object, path: file?.path ?? path, over: file, seal: sealer?.seal(object) });
  }

  /** The first of the two commits that seal or unseal a Secret. It must be readable to whoever read the file so far. */
  private async switching({ object }: Emitted, file: GeneratedFile): Promise<string> {
    const { sealed } = file;
    if (!isEncrypted(file.object)) return fileText(object);
    if (sealed?.lettingGo) return file.text;
    const { secret, current } = await this.previous.decrypt(file);
    if (sealed) {
      await this.writer.checkUnsealing(file);
      return sealedText(secret, { ...sealed, lettingGo: true }, sealed.copy);
    }
    if (current) return sameSecret(secret, object) ? file.text : this.encrypt(object);
    throw new DeriveError(
      `${file.path} has other recipients than those given, and the applier must decrypt it once more before it is ` +
        'sealed; keep the recipients as they were until then',
    );
  }
}
