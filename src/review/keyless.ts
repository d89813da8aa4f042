// Lets a round that is never written go on where a key is missing.
import { displayName, type KubeObject } from '../kube/objects';
import { isKeyProblem, withoutKey, type Audience, type Decrypted, type Encryption } from '../output/encryption';
import type { SealerFor } from '../output/sealed-file';
import { withStandIns } from '../output/stand-ins';
import { parseYaml } from '../yaml/parse';
import { toYaml } from '../yaml/stringify';

/** Uses the real keys where they do, and stand-ins where they do not. A damaged file is still an error. */
export class Keyless implements Encryption {
  /** Why each Secret was not opened, by its name. */
  readonly unopened = new Map<string, string>();
  /** The files that `encrypt` made without a key. They hold no value. */
  private readonly drafts = new Map<string, KubeObject>();

  constructor(
    readonly sealerFor: SealerFor,
    private readonly keys: Encryption = withoutKey('no key is configured'),
  ) {}

  /** Keys that do not open the output are not the sidecar's, so they say nothing of what a round would refuse. */
  async audienceOf(secret: KubeObject, keeping: readonly string[]): Promise<Audience | undefined> {
    if (this.unopened.size > 0) return undefined;
    return this.keys.audienceOf?.(secret, keeping).catch((error: unknown) => {
      if (!isKeyProblem(error)) throw error;
      return undefined;
    });
  }

  ruleFor(secret: KubeObject): unknown {
    return this.keys.ruleFor?.(secret);
  }

  async encrypt(secret: KubeObject, keeping?: readonly string[]): Promise<string> {
    try {
      return await this.keys.encrypt(secret, keeping);
    } catch (error) {
      if (!isKeyProblem(error)) throw error;
      const draft = toYaml({ ...secret, data: undefined, sops: { draft: this.drafts.size } });
      this.drafts.set(draft, secret);
      return draft;
    }
  }

  async decrypt(text: string): Promise<Decrypted> {
    const drafted = this.drafts.get(text.replace(/^(#.*\n)+/, ''));
    if (drafted) return { secret: drafted, current: true };
    try {
      return await this.keys.decrypt(text);
    } catch (error) {
      if (!isKeyProblem(error)) throw error;
      const secret = withStandIns(parseYaml(text, 'the Secret')[0]?.value as KubeObject);
      this.unopened.set(displayName(secret), error.message);
      return { secret, current: true };
    }
  }
}
