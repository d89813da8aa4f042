// Only `rekey` drops a recipient. Everything else writes Secrets through this, which refuses settings that would.
//
// Whoever can push can add a recipient to a file. So a file's recipients can stop a write, and are never copied from it.
import { sameJson } from '../json';
import { clusterOf, displayName, idKey, idOf, type KubeObject } from '../kube/objects';
import { DROPPED_FILE, DroppedRecipients } from './records/dropped-recipients';
import { isEncrypted, NoKeyError, secretText, type Decrypted, type Encryption } from './encryption';
import { pathsOf, type GeneratedFile } from './generated-files';
import { keptKeysIn, withKeptKeys } from './kept-keys';
import { isManifest } from './layout';
import type { PreviousOutput } from './previous-output';
import { certificateSetting, isIntact, type Seal } from './sealed-file';
import { recipientsOf } from './wrapped-keys';

const KEY_SETTINGS = '--age-key-file, --age-recipient, --sops-config and targetClusters';

export interface SecretWrite {
  readonly secret: KubeObject;
  readonly path: string;
  readonly seal?: Seal;
  /** The file that it replaces. The list of kept keys is that of `earlier`, or else of this. */
  readonly over?: GeneratedFile;
  /** The file from history that it restores, which says who must read it if nothing in the output does. */
  readonly earlier?: GeneratedFile;
}

export class SecretWriter {
  private record = new DroppedRecipients(undefined);

  constructor(
    private readonly encryption: Encryption | undefined,
    private readonly plaintext: boolean,
    private readonly output: PreviousOutput,
  ) {}

  /** The present file of a Secret, if it is a manifest. */
  fileOf(secret: KubeObject): GeneratedFile | undefined {
    const files = pathsOf(idOf(secret)).map((path) => this.output.at(path));
    return files
      .filter((file) => file?.type === 'generated')
      .find(({ object }) => idKey(idOf(object)) === idKey(idOf(secret)));
  }

  /** A Secret's new file. Throws if someone who reads the file that it replaces, or else those near it, could not read it. */
  async text(write: SecretWrite): Promise<string> {
    const { secret, path, seal, over, earlier } = write;
    const near = over ? [over] : this.neighbours(write);
    const models = near.length === 0 && earlier ? [earlier] : near;
    const refusal = (why: string): NoKeyError => new NoKeyError(`${displayName(secret)} is not written: ${why}`);
    // One file that these settings serve is enough. The others may be left over from a change that had no `rekey`.
    let [objection, keeping]: [string | undefined, string[]] = [undefined, []];
    for (const model of models) {
      const unseals = !seal && isManifest(path) && clusterOf(model.object) === clusterOf(secret);
      objection = this.toClear(model, seal) ?? (await this.toRecipients(model, unseals));
      keeping = this.readersOf(model);
      if (!objection) break;
    }
    if (objection) throw refusal(objection);
    const audience = this.plaintext && !seal ? undefined : await this.encryption?.audienceOf?.(secret, keeping);
    const revival = audience && this.toRevival(audience.recipients, path);
    if (revival) throw refusal(revival);
    const text = await secretText(secret, this.encryption, this.plaintext, seal, keeping);
    const origin = earlier ?? over;
    return origin ? withKeptKeys(text, keptKeysIn(origin.text)) : text;
  }

  /** Throws unless the applier could read a sealed Secret once it is no longer sealed. */
  async checkUnsealing(file: GeneratedFile): Promise<void> {
    const objection = this.toClear(file, undefined) ?? (await this.toRecipients(file, true));
    if (objection) throw new NoKeyError(`${displayName(file.object)} stays sealed: ${objection}`);
  }

  /** Whether a file whose content is right keeps its bytes: it has the recipients that it should, or they are for `rekey` to change. */
  async keeps(file: GeneratedFile, { secret, current }: Decrypted): Promise<boolean> {
    if (this.plaintext) return false;
    if (current) return true;
    if (file.sealed && !isIntact(file.sealed, secret)) return false;
    const objection = await this.toRecipients(file, false);
    if (objection) {
      this.encryption?.warn?.('Some Secrets keep their recipients, and cannot change with these settings', objection);
      return true;
    }
    const [lasting, configured] = await Promise.all(
      [this.readersOf(file), []].map(
        async (keeping) => (await this.encryption?.audienceOf?.(secret, keeping))?.recipients,
      ),
    );
    // An earlier identity of ours explains why it is not current.
    return sameJson(lasting, recipientsOf(file.object)) && !sameJson(lasting, configured);
  }

  /** Whether a Secret's file from history can come back as it is, since it has today's readers. That mostly takes no key. */
  async mayReturn(old: GeneratedFile): Promise<boolean> {
    const recipients = recipientsOf(old.object);
    if (recipients.some((each) => this.dropped.has(each, old.path))) return false;
    const isAlike = ({ object }: GeneratedFile): boolean => sameJson(recipientsOf(object), recipients);
    const present = this.fileOf(old.object);
    if (present) return isAlike(present);
    const near = this.neighbours({ secret: old.object, path: old.path, seal: old.sealed });
    if (near.length > 0) return near.some(isAlike);
    const audience = isEncrypted(old.object) ? await this.encryption?.audienceOf?.(old.object, []) : undefined;
    return !audience || sameJson(audience.recipients, recipients);
  }

  private get dropped(): DroppedRecipients {
    if (this.record.text !== this.output.files.get(DROPPED_FILE)) this.record = DroppedRecipients.in(this.output.files);
    return this.record;
  }

  /** Those who must go on reading a file. */
  private readersOf({ object, path }: GeneratedFile): string[] {
    return recipientsOf(object).filter((each) => !this.dropped.has(each, path));
  }

  private toClear({ object, path }: GeneratedFile, seal: Seal | undefined): string | undefined {
    if (!this.plaintext || seal || !isEncrypted(object)) return undefined;
    return `${path} is encrypted, and --plaintext-secrets would put values in git in clear; leave it out, and pass the keys`;
  }

  /** Why the configured recipients are not enough for a file, or are too many. */
  private async toRecipients(file: GeneratedFile, unseals: boolean): Promise<string | undefined> {
    if (!isEncrypted(file.object)) return undefined;
    const readers = this.readersOf(file);
    const audience = await this.encryption?.audienceOf?.(file.object, readers);
    if (!audience) return undefined;
    if (unseals && file.sealed && !audience.namesOthers) {
      const setting = certificateSetting(clusterOf(file.object));
      return `${file.path} is sealed, and no key is named for the applier; ${setting}, or to stop sealing, add the applier's key as a recipient`;
    }
    const missing = readers.filter((each) => !audience.recipients.includes(each));
    if (missing.length === 0) return this.toRevival(audience.recipients, file.path);
    return (
      `${file.path} is encrypted for ${missing.join(', ')}, which these settings leave out; ` +
      `put that back in ${KEY_SETTINGS}, or drop it with "cdk8s-derive rekey"`
    );
  }

  private toRevival(recipients: readonly string[], path: string): string | undefined {
    const revived = recipients.filter((each) => this.dropped.has(each, path));
    if (revived.length === 0) return undefined;
    return (
      `rekey has dropped ${revived.join(', ')}, which these settings still name; take that out of ${KEY_SETTINGS}, ` +
      `or to let it read again, run "cdk8s-derive rekey" with it or take it out of ${DROPPED_FILE}`
    );
  }

  private neighbours({ secret, path, seal }: SecretWrite): GeneratedFile[] {
    const paths = this.output.secrets.near(secret, path, this.plaintext && !seal ? 'all' : 'encrypted');
    return paths.map((each) => this.output.at(each)).filter((file) => file?.type === 'generated');
  }
}
