// Makes and opens data keys: in this process for plain age, and through sops for all else.
import { hash, randomBytes } from 'node:crypto';
import { DeriveError } from '../errors';
import { KeyServiceError, NoKeyError, WrongKeyError } from '../output/encryption';
import { wrap, type Identity } from './age';
import { DATA_KEY_BYTES } from './envelope';
import type { Rule, SopsConfig } from './sops-config';
import { SopsProgram } from './sops-program';
import { isPlainAge, recipientsIn, wrappedKeysIn, type WrappedKeys } from '../output/wrapped-keys';

/** Files that are written within this time share a data key, so that one call opens them all. */
const DATA_KEY_LIFE_MS = 3_600_000;
/** For this long a failed call answers for itself, so that a round does not repeat it for every file. */
const FAILURE_LIFE_MS = 2_000;

export interface DataKey {
  readonly bytes: Uint8Array;
  readonly wrapped: WrappedKeys;
}

export interface KeyringProps {
  /** All of them decrypt. */
  readonly identities: readonly Identity[];
  readonly pluginIdentities: readonly string[];
  /** Of every file: the first identity, and those of `--age-recipient`. */
  readonly recipients: readonly string[];
  readonly config?: SopsConfig;
  readonly env: NodeJS.ProcessEnv;
}

export class Keyring {
  private readonly sops: SopsProgram;
  private readonly made = new Calls<Rule, DataKey>(DATA_KEY_LIFE_MS);
  private readonly named = new Calls<Rule, string[]>();
  private readonly opened = new Calls<string, Uint8Array | undefined>();

  constructor(private readonly props: KeyringProps) {
    this.sops = new SopsProgram(props.env, props.pluginIdentities);
  }

  async dataKeyFor(rule: Rule): Promise<DataKey> {
    if (rule.others || this.props.identities.length > 0) return this.made.once(rule, () => this.make(rule));
    throw new NoKeyError(
      'no configured key could tell later whether a Secret has changed; pass --age-key-file with a key from ' +
        "age-keygen, or name a key that sops can decrypt with, such as an age plugin's recipient, in --sops-config",
    );
  }

  /** Those of a new file. Sops alone knows how it spells a rule's keys, so they are read from a data key. */
  async recipientsFor(rule: Rule): Promise<string[]> {
    if (!rule.others) return this.plainRecipients(rule);
    return this.named.once(rule, async () => recipientsIn((await this.dataKeyFor(rule)).wrapped));
  }

  /** The data key of a file. */
  async open(wrapped: WrappedKeys): Promise<Uint8Array> {
    let isForUs = false;
    for (const identity of this.props.identities) {
      const entry = wrapped.age?.find(({ recipient }) => recipient === identity.recipient);
      if (!entry) continue;
      isForUs = true;
      const enc = String(entry.enc);
      const dataKey = await this.opened.once(shortKey(identity.recipient, enc), () => identity.unwrap(enc));
      if (dataKey?.length === DATA_KEY_BYTES) return dataKey;
    }
    if (isForUs) throw new DeriveError('its data key, in sops.age, is damaged');

    const keys = this.forSops(wrapped);
    if (Object.keys(keys).length === 0) throw this.wrongKey(wrapped);
    const dataKey = await this.opened.once(shortKey(keys), () => this.sops.unwrap(keys));
    if (dataKey?.length !== DATA_KEY_BYTES) throw new DeriveError('its data key is damaged');
    return dataKey;
  }

  private async make(rule: Rule): Promise<DataKey> {
    const bytes = randomBytes(DATA_KEY_BYTES);
    const others = rule.others ? await this.sops.wrap(bytes, rule.others) : {};
    const plain = this.plainRecipients(rule).filter((each) => !others.age?.some(({ recipient }) => recipient === each));
    const age = await Promise.all(plain.map(async (recipient) => ({ recipient, enc: await wrap(bytes, recipient) })));
    const wrapped = wrappedKeysIn({ ...others, age: [...age, ...(others.age ?? [])] });
    // A public key is enough to encrypt, and a file that we cannot open may be the only copy of a new password.
    if (rule.others) await this.open(wrapped).catch(cannotReadBack);
    return { bytes, wrapped };
  }

  private plainRecipients({ age }: Rule): string[] {
    return [...new Set([...this.props.recipients, ...age])].sort();
  }

  private forSops(wrapped: WrappedKeys): WrappedKeys {
    const { config, pluginIdentities } = this.props;
    return wrappedKeysIn(wrapped, (provider, entry) =>
      provider === 'age' && pluginIdentities.length > 0 && !isPlainAge(entry.recipient)
        ? true
        : (config?.allows(provider, entry) ?? false),
    );
  }

  private wrongKey({ age, ...others }: WrappedKeys): WrongKeyError {
    const [other] = recipientsIn(others);
    if (!other) {
      return new WrongKeyError(
        'it is encrypted for none of the configured age keys; add the key that it was encrypted for to the age key file',
      );
    }
    const { config } = this.props;
    const remedy = config ? `name that key in any rule of ${config.path}` : 'name that key in a --sops-config';
    return new WrongKeyError(
      `it is encrypted for none of the configured keys, but for ${other}; if you trust it, ${remedy}`,
    );
  }
}

function cannotReadBack(error: DeriveError): never {
  throw new KeyServiceError(`what is encrypted for these keys could not be read back: ${error.message}`, {
    cause: error,
  });
}

/** In output from an earlier release, every file has a data key of its own to be remembered. */
function shortKey(...wrapped: unknown[]): string {
  return hash('sha256', JSON.stringify(wrapped), 'base64');
}

/** Remembers the answer of each call, so that all who ask meanwhile share it. */
class Calls<Key, Answer> {
  private readonly known = new Map<Key, { readonly answer: Promise<Answer>; untilMs: number }>();

  constructor(private readonly lifeMs = Infinity) {}

  once(key: Key, call: () => Promise<Answer>): Promise<Answer> {
    const known = this.known.get(key);
    if (known && performance.now() < known.untilMs) return known.answer;
    const entry = { answer: call(), untilMs: performance.now() + this.lifeMs };
    entry.answer.catch(() => (entry.untilMs = performance.now() + FAILURE_LIFE_MS));
    this.known.set(key, entry);
    return entry.answer;
  }
}
