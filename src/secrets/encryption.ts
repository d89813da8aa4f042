import { DeriveError, messageOf } from '../errors';
import { readText } from '../files/text';
import { sameJson } from '../json';
import { clusterOf, idOf, type KubeObject } from '../kube/objects';
import { rememberValue } from '../kube/secrets/redact';
import type { Log } from '../log';
import {
  KeyServiceError,
  NoKeyError,
  withoutKey,
  WrongKeyError,
  type Audience,
  type Decrypted,
  type Encryption,
} from '../output/encryption';
import { hashedPath, locate, plainPath } from '../output/layout';
import type { SealerFor } from '../output/sealed-file';
import { checkRecipient, parseIdentities } from './age';
import { Keyring, type KeyringProps } from './keyring';
import { decrypt, encrypt } from './sops';
import { SopsConfig, type Rule } from './sops-config';

export { generateAgeKey, type AgeKey } from './age';

export interface EncryptionOptions {
  /**
   * A file of age identities. All of them decrypt, and the first that is no plugin's is always a recipient.
   * @default the keys in SOPS_AGE_KEY_FILE, then those in SOPS_AGE_KEY
   */
  readonly ageKeyFile?: string;
  /** Who else can decrypt, such as Flux. An entry may list several, with commas, as for sops. */
  readonly ageRecipients?: readonly string[];
  /** A `.sops.yaml` with more keys, of any kind. */
  readonly sopsConfig?: string;
  /** The output directory as that file's `path_regex` sees it. A reader has none, and needs no right to encrypt. */
  readonly root?: string;
  /** By target cluster, who else can decrypt its Secrets and no others. */
  readonly clusterRecipients?: ReadonlyMap<string, readonly string[]>;
  readonly sealerFor?: SealerFor;
  readonly log?: Log;
  /** @default process.env */
  readonly env?: NodeJS.ProcessEnv;
}

type Identities = Pick<KeyringProps, 'identities' | 'pluginIdentities'>;

const PLUGIN_IDENTITY = /^[ \t]*(AGE-PLUGIN-\S+)/gm;
const NO_RULE: Rule = { age: [] };

/** Undefined when nothing that could decrypt is configured. It calls no program and no service. */
export async function loadEncryption(options: EncryptionOptions): Promise<Encryption | undefined> {
  const others = await checkedRecipients(options.ageRecipients ?? []);
  const byCluster = new Map<string, string[]>();
  for (const [name, lists] of options.clusterRecipients ?? []) {
    if (lists.length > 0) byCluster.set(name, await checkedRecipients(lists, ` of targetClusters.${name}`));
  }

  const loaded = await loadIdentities(options);
  if (loaded instanceof NoKeyError) {
    if (others.length > 0 || options.sopsConfig !== undefined) throw loaded;
    return { ...withoutKey(loaded.message), sealerFor: options.sealerFor };
  }
  const { identities, pluginIdentities } = loaded;
  const config = options.sopsConfig === undefined ? undefined : await SopsConfig.read(options.sopsConfig);
  if (identities.length + pluginIdentities.length === 0 && !config) {
    if (others.length + byCluster.size === 0) return undefined;
    throw new NoKeyError(
      'there are age recipients but no identity, which is needed to tell whether an encrypted Secret has changed; ' +
        'make one with age-keygen and pass it with --age-key-file',
    );
  }
  const recipients = [...identities.slice(0, 1).map(({ recipient }) => recipient), ...others];
  const keyring = new Keyring({ identities, pluginIdentities, recipients, config, env: options.env ?? process.env });
  const own = identities.map(({ recipient }) => recipient);
  return new SopsEncryption({ ...options, keyring, config, own, others, byCluster });
}

async function checkedRecipients(lists: readonly string[], whose = ''): Promise<string[]> {
  const recipients = lists.flatMap((list) => list.split(',')).map((each) => each.trim());
  for (const [i, each] of recipients.entries()) await checkRecipient(each, `age recipient number ${i + 1}${whose}`);
  return recipients;
}

interface SopsEncryptionProps extends Pick<EncryptionOptions, 'root' | 'sealerFor' | 'log'> {
  readonly keyring: Keyring;
  readonly config: SopsConfig | undefined;
  /** The recipients of our identities. */
  readonly own: readonly string[];
  /** Those of `--age-recipient`. */
  readonly others: readonly string[];
  readonly byCluster: ReadonlyMap<string, readonly string[]>;
}

class SopsEncryption implements Encryption {
  failedCalls = 0;
  readonly sealerFor: SealerFor | undefined;
  private readonly keyring: Keyring;
  private readonly config: SopsConfig | undefined;
  /** Each rule with more recipients. The files of one such rule may share a data key, and two clusters must not. */
  private readonly variants = new Map<Rule, Map<string, Rule>>();
  private readonly warned = new Set<string>();

  constructor(private readonly props: SopsEncryptionProps) {
    ({ keyring: this.keyring, config: this.config, sealerFor: this.sealerFor } = props);
  }

  async encrypt(secret: KubeObject, keeping?: readonly string[]): Promise<string> {
    const rule = this.ruleFor(secret, keeping);
    if (rule) return encrypt(secret, await this.counting(this.keyring.dataKeyFor(rule)));
    throw new NoKeyError(`no creation rule of ${this.config?.path} matches ${this.pathOf(secret)}; add one`);
  }

  async audienceOf(secret: KubeObject, keeping: readonly string[]): Promise<Audience | undefined> {
    const [configured, rule] = [this.ruleFor(secret), this.ruleFor(secret, keeping)];
    if (!configured || !rule) return undefined;
    const { own, others } = this.props;
    const namesOthers = others.length > 0 || !!configured.others || configured.age.some((each) => !own.includes(each));
    return { recipients: await this.counting(this.keyring.recipientsFor(rule)), namesOthers };
  }

  warn(message: string, reason: string): void {
    if (!this.warned.has(message)) this.props.log?.warn(message, { reason });
    this.warned.add(message);
  }

  async decrypt(text: string): Promise<Decrypted> {
    const opened = decrypt(text, (wrapped) => this.keyring.open(wrapped));
    const { secret, recipients, isAsWeWrite } = await this.counting(opened).catch(addRemedy);
    const rule = isAsWeWrite ? this.ruleFor(secret) : undefined;
    const wanted = rule && (await this.counting(this.keyring.recipientsFor(rule)).catch(addRemedy));
    return { secret, current: sameJson(recipients, wanted) };
  }

  async check(): Promise<void> {
    for (const rule of this.config?.rules ?? [NO_RULE]) await this.keyring.dataKeyFor(rule);
  }

  ruleFor(secret: KubeObject, keeping: readonly string[] = []): Rule | undefined {
    const { root, own, byCluster } = this.props;
    if (this.config && root === undefined) return undefined;
    const rule = this.config ? this.config.ruleFor(this.pathOf(secret)) : NO_RULE;
    const cluster = clusterOf(secret);
    const kept = own.slice(1).filter((each) => keeping.includes(each));
    if (!rule || (cluster === undefined && kept.length === 0)) return rule;
    const variants = this.variants.get(rule) ?? new Map<string, Rule>();
    const key = [cluster, ...kept].join();
    const variant = variants.get(key) ?? {
      ...rule,
      age: [...rule.age, ...(byCluster.get(cluster ?? '') ?? []), ...kept],
    };
    this.variants.set(rule, variants.set(key, variant));
    return variant;
  }

  private pathOf(secret: KubeObject): string {
    return locate(String(this.props.root), plainPath(idOf(secret)) ?? hashedPath(idOf(secret)));
  }

  private counting<T>(call: Promise<T>): Promise<T> {
    call.catch((error) => (this.failedCalls += Number(error instanceof KeyServiceError)));
    return call;
  }
}

/** SOPS_AGE_KEY_FILE may be meant for other work, so a file there that we cannot use is an error only once a key is needed. */
async function loadIdentities({ ageKeyFile, env = process.env }: EncryptionOptions): Promise<Identities | NoKeyError> {
  if (ageKeyFile) return identitiesIn(readKeyFile(ageKeyFile), ageKeyFile);
  const all: Identities[] = [];
  try {
    if (env.SOPS_AGE_KEY_FILE) all.push(await identitiesIn(readKeyFile(env.SOPS_AGE_KEY_FILE), env.SOPS_AGE_KEY_FILE));
  } catch (error) {
    return new NoKeyError(`SOPS_AGE_KEY_FILE cannot be used, so unset it or pass --age-key-file: ${messageOf(error)}`);
  }
  if (env.SOPS_AGE_KEY) all.push(await identitiesIn(env.SOPS_AGE_KEY, 'SOPS_AGE_KEY'));
  return {
    identities: all.flatMap(({ identities }) => identities),
    pluginIdentities: all.flatMap(({ pluginIdentities }) => pluginIdentities),
  };
}

/** A plugin's identity means nothing to us, and is kept for sops. */
async function identitiesIn(text: string, place: string): Promise<Identities> {
  const pluginIdentities = Array.from(text.matchAll(PLUGIN_IDENTITY), ([, identity]) => String(identity));
  pluginIdentities.forEach(rememberValue);
  const rest = text.replace(PLUGIN_IDENTITY, '');
  const hasOthers = pluginIdentities.length === 0 || /^[ \t]*[^#\s]/m.test(rest);
  return { identities: hasOthers ? await parseIdentities(rest, place) : [], pluginIdentities };
}

function readKeyFile(path: string): string {
  // Otherwise the error for a missing file would print the key.
  if (/AGE-SECRET-KEY-(PQ-)?1\w{20}|AGE-PLUGIN-[\w-]+1\w{20}/i.test(path)) {
    throw new DeriveError('a private key was given as the path of the age key file; put it in a file or SOPS_AGE_KEY');
  }
  try {
    return readText(path);
  } catch (cause) {
    throw new NoKeyError(messageOf(cause), { cause });
  }
}

/** Only a damaged file may be deleted. The errors of keys bring their own remedy, and keep their class. */
function addRemedy(error: unknown): never {
  if (!(error instanceof DeriveError)) throw error;
  const problem = `cannot be decrypted: ${error.message}`;
  if (error instanceof WrongKeyError) throw new WrongKeyError(problem);
  if (error instanceof KeyServiceError) throw new KeyServiceError(problem);
  throw new DeriveError(`${problem}; restore it from git history, or delete it to have it made anew`, { cause: error });
}
