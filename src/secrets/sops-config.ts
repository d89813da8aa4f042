// Reads the creation rules of a .sops.yaml: https://getsops.io/docs/#using-sopsyaml-conf-to-select-kms-pgp-and-age-for-new-files
import { load } from 'js-yaml';
import { DeriveError, messageOf } from '../errors';
import { readText } from '../files/text';
import { isRecord } from '../json';
import { checkRecipient } from './age';
import { isPlainAge, type Provider, type WrappedKey } from '../output/wrapped-keys';

/** A rule's other fields say what to encrypt, and that is not the user's choice here. */
const KEY_FIELDS = ['age', 'pgp', 'kms', 'aws_profile', 'gcp_kms', 'azure_keyvault', 'hc_vault_transit_uri', 'hckms'];
const SELECTORS = /^((un)?encrypted_(suffix|regex|comment_regex)|mac_only_encrypted|shamir_threshold)$/;

export interface Rule {
  /** The recipients that need no program. */
  readonly age: readonly string[];
  /** The other keys, as a creation rule for sops. */
  readonly others?: object;
}

export class SopsConfig {
  private constructor(
    readonly path: string,
    private readonly patterns: ReadonlyMap<Rule, RegExp>,
    /** Every key, role and profile that the file names. */
    private readonly words: ReadonlySet<string>,
  ) {}

  static async read(path: string): Promise<SopsConfig> {
    const text = readText(path);
    if (/AGE-SECRET-KEY-|AGE-PLUGIN-|PRIVATE KEY/.test(text)) {
      throw new DeriveError(`${path} holds a private key; a .sops.yaml names only public keys`);
    }
    const rules = creationRules(text, path);
    const patterns = new Map<Rule, RegExp>();
    for (const [i, rule] of rules.entries()) {
      const place = `${path}: creation_rules[${i}]`;
      patterns.set(await keysOf(rule, place), patternOf(rule, place));
    }
    return new SopsConfig(path, patterns, new Set(wordsIn(rules).flatMap((word) => word.split(/\+(?=arn:)/))));
  }

  get rules(): Rule[] {
    return [...this.patterns.keys()];
  }

  /** The first that matches, as for sops. */
  ruleFor(file: string): Rule | undefined {
    return this.rules.find((rule) => this.patterns.get(rule)?.test(file));
  }

  /**
   * Whether sops may try an entry of an encrypted file. Anyone who can push can write one, and sops would send our
   * token to the address in it. So a service is asked only for a key that this file names.
   */
  allows(provider: Provider, entry: WrappedKey): boolean {
    const field = (name: string): string => (typeof entry[name] === 'string' ? entry[name] : '?');
    const has = (word: string): boolean => this.words.has(word);
    switch (provider) {
      case 'age':
        return !isPlainAge(entry.recipient);
      case 'pgp':
        return true;
      case 'kms':
        return has(field('arn')) && ['role', 'aws_profile'].every((name) => !entry[name] || has(field(name)));
      case 'gcp_kms':
        return has(field('resource_id'));
      case 'hckms':
        return has(field('key_id'));
      case 'hc_vault':
        return has(`${field('vault_address')}/v1/${field('engine_path')}/keys/${field('key_name')}`);
      case 'azure_kv':
        return (
          has(field('vault_url')) || [...this.words].some((word) => word.startsWith(`${field('vault_url')}/keys/`))
        );
    }
  }
}

function creationRules(text: string, path: string): Record<string, unknown>[] {
  let config: unknown;
  try {
    config = load(text);
  } catch (cause) {
    throw new DeriveError(`${path} is not valid YAML: ${messageOf(cause).split('\n')[0]}; correct it`, { cause });
  }
  const rules = isRecord(config) ? config.creation_rules : undefined;
  if (Array.isArray(rules) && rules.length > 0 && rules.every(isRecord)) return rules;
  throw new DeriveError(`${path} has no list of creation_rules; add a rule that names the keys`);
}

function patternOf({ path_regex: pattern }: Record<string, unknown>, place: string): RegExp {
  const source = typeof pattern === 'string' ? pattern : '';
  try {
    return source.startsWith('(?i)') ? new RegExp(source.slice(4), 'i') : new RegExp(source);
  } catch (cause) {
    throw new DeriveError(`${place}.path_regex is no regular expression that JavaScript reads; rewrite it`, { cause });
  }
}

async function keysOf(rule: Record<string, unknown>, place: string): Promise<Rule> {
  const { path_regex, key_groups: groups, ...rest } = rule;
  const unknown = Object.keys(rest).find((field) => !KEY_FIELDS.includes(field) && !SELECTORS.test(field));
  if (unknown) throw new DeriveError(`${place}.${unknown} is unknown; use key_groups, or ${KEY_FIELDS.join(', ')}`);
  const [group, second] = Array.isArray(groups) ? groups.filter(isRecord) : [];
  if (second) throw new DeriveError(`${place} has several key_groups, which is not supported; put the keys in one`);

  const keys = group ?? Object.fromEntries(Object.entries(rest).filter(([field]) => KEY_FIELDS.includes(field)));
  const recipients = wordsIn(keys.age);
  const age = recipients.filter(isPlainAge);
  for (const recipient of age) await checkRecipient(recipient, `${place}: an age recipient`);
  const others = { ...keys, age: recipients.filter((recipient) => !age.includes(recipient)) };
  if (wordsIn(others).length > 0)
    return { age, others: group ? { key_groups: [others] } : { ...others, age: others.age.join() } };
  if (age.length > 0) return { age };
  throw new DeriveError(`${place} names no key; add one, or remove the rule`);
}

/** Sops takes a list, or a text with commas. */
function wordsIn(value: unknown): string[] {
  if (typeof value === 'object' && value !== null) return Object.values(value).flatMap(wordsIn);
  return typeof value === 'string' ? value.split(',').flatMap((word) => word.trim() || []) : [];
}
