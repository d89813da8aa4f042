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
  /** By text, the Secrets that `encrypt` was given, and the stand-ins so far. A file that is made without a key holds no value. */
  private readonly known = new Map<string, KubeObject>();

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
    const text = await this.keys.encrypt(secret, keeping).catch((error: unknown) => {
      if (!isKeyProblem(error)) throw error;
      return toYaml({ ...secret, data: undefined, sops: { draft: this.known.size } });
    });
    this.known.set(withoutComments(text), secret);
    return text;
  }

  /** A file gets the same stand-ins whenever it is asked for. */
  async decrypt(text: string): Promise<Decrypted> {
    const body = withoutComments(text);
    try {
      if (!this.known.has(body)) return await this.keys.decrypt(text);
    } catch (error) {
      if (!isKeyProblem(error)) throw error;
      const secret = this.known.get(body) ?? withStandIns(parseYaml(text, 'the Secret')[0]?.value as KubeObject);
      this.known.set(body, secret);
      this.unopened.set(displayName(secret), error.message);
    }
    return { secret: this.known.get(body) as KubeObject, current: true };
  }
}

function withoutComments(text: string): string {
  return text.replace(/^(#.*\n)+/, '');
}
