// The SOPS file format, for Secrets: https://getsops.io/docs/#encryption-protocol
import { createHash } from 'node:crypto';
import { DeriveError } from '../errors';
import { isRecord } from '../json';
import { isKubeObject, isSecret, type KubeObject } from '../kube/objects';
import { orderedKeys, toYaml } from '../yaml/stringify';
import { mapScalars, parseDocument } from './document';
import { COMMENT, decryptValue, encryptValue, plaintextOf } from './envelope';
import type { DataKey } from './keyring';
import { PROVIDERS, recipientsIn, wrappedKeysIn, type WrappedKeys } from '../output/wrapped-keys';

/** Flux needs apiVersion, kind and metadata in clear. Sops tries this on every key of a path, a label's too. */
const ENCRYPTED_KEYS = /^(data|stringData)$/;
const FORMAT_VERSION = '3.9.0';
const OUR_FIELDS = ['encrypted_regex', 'lastmodified', 'mac', 'version'];
/** With `mac_only_encrypted`, the hash starts with these bytes, so that it differs from the one over all values. */
const MAC_ONLY_ENCRYPTED_PREFIX = createHash('sha256').update('sops').digest();
/** A post-quantum file takes 2 kB. Every stanza costs a key agreement, so a forged file may not bring thousands. */
const MAX_WRAPPED_KEY_LENGTH = 8192;

export interface Opened {
  readonly secret: KubeObject;
  readonly recipients: readonly string[];
  /** Whether the same values are encrypted as `encrypt` would do it, with the same settings. */
  readonly isAsWeWrite: boolean;
}

interface Metadata extends Record<string, unknown> {
  readonly lastmodified: string;
  readonly mac: string;
}

const mustEncrypt = (path: readonly string[]): boolean => path.some((key) => ENCRYPTED_KEYS.test(key));
const contextOf = (path: readonly string[]): string => `${path.join(':')}:`;

export function encrypt(secret: KubeObject, { bytes: dataKey, wrapped }: DataKey): string {
  const hash = createHash('sha512');
  const body = mapScalars({ root: { ...secret, sops: undefined }, keysOf: orderedKeys }, (value, path) => {
    hash.update(plaintextOf(value));
    return value !== '' && mustEncrypt(path) ? encryptValue(value, dataKey, contextOf(path)) : value;
  });
  const lastmodified = new Date().toISOString().replace(/\.\d+Z$/, 'Z');
  const sops: Metadata = {
    ...wrapped,
    encrypted_regex: ENCRYPTED_KEYS.source,
    lastmodified,
    mac: encryptValue(hash.digest('hex').toUpperCase(), dataKey, lastmodified),
    version: FORMAT_VERSION,
  };
  return toYaml(body) + toYaml({ sops });
}

/**
 * The file's own selector is never run, since anyone who can push could plant a pattern that takes years. A value
 * counts as encrypted when the data key opens it. A damaged one is thus taken for clear text, and fails the MAC.
 */
export async function decrypt(text: string, open: (wrapped: WrappedKeys) => Promise<Uint8Array>): Promise<Opened> {
  const { root, keysOf } = parseDocument(text);
  if (!isRecord(root) || !isRecord(root.sops)) throw new DeriveError('it has no sops section');
  const sops = checkedMetadata(root.sops);
  delete root.sops;
  const dataKey = await open(wrappedKeysIn(sops));

  const onlyEncrypted = sops.mac_only_encrypted === true;
  const hash = createHash('sha512').update(onlyEncrypted ? MAC_ONLY_ENCRYPTED_PREFIX : '');
  let encryptedAsWeWould = true;
  const secret = mapScalars({ root, keysOf }, (written, path) => {
    const decrypted = typeof written === 'string' ? decryptValue(written, dataKey, contextOf(path)) : undefined;
    if (decrypted === COMMENT) return COMMENT;
    const wasEncrypted = decrypted !== undefined;
    if (written !== '' && wasEncrypted !== mustEncrypt(path)) encryptedAsWeWould = false;
    if (wasEncrypted || !onlyEncrypted) hash.update(plaintextOf(decrypted ?? written));
    return decrypted ?? written;
  });

  if (decryptValue(sops.mac, dataKey, sops.lastmodified) !== hash.digest('hex').toUpperCase()) {
    throw new DeriveError('its MAC does not match, so it was edited or damaged after it was encrypted');
  }
  if (!isKubeObject(secret) || !isSecret(secret)) throw new DeriveError('it holds no Secret');
  return { secret, recipients: recipientsIn(sops), isAsWeWrite: encryptedAsWeWould && hasOurSettings(sops) };
}

function checkedMetadata(sops: Record<string, unknown>): Metadata {
  const { lastmodified, mac, key_groups: groups } = sops;
  if (!isEmpty(groups)) throw new DeriveError('it uses sops key groups, which are not supported');
  const providers = PROVIDERS.filter((provider) => !isEmpty(sops[provider]));
  if (providers.length === 0) throw new DeriveError('it has no recipient');
  for (const provider of providers) {
    const list = sops[provider];
    if (!Array.isArray(list) || !list.every(isWrappedKey)) throw new DeriveError(`sops.${provider} is damaged`);
  }
  if (typeof lastmodified !== 'string') throw new DeriveError('sops.lastmodified is missing');
  if (typeof mac !== 'string') throw new DeriveError('sops.mac is missing');
  return sops as Metadata;
}

function isWrappedKey(entry: unknown): boolean {
  return isRecord(entry) && typeof entry.enc === 'string' && entry.enc.length <= MAX_WRAPPED_KEY_LENGTH;
}

function hasOurSettings(sops: Metadata): boolean {
  const isOurs = (field: string): boolean => isEmpty(sops[field]) || [...OUR_FIELDS, ...PROVIDERS].includes(field);
  return sops.encrypted_regex === ENCRYPTED_KEYS.source && Object.keys(sops).every(isOurs);
}

/** Older versions of sops write the key providers that are not in use as empty lists. */
function isEmpty(value: unknown): boolean {
  return value == null || (Array.isArray(value) && value.length === 0);
}
