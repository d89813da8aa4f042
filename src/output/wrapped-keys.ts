// The part of a file's `sops` section that holds its data key, wrapped once for each recipient.
import { isRecord } from '../json';
import type { KubeObject } from '../kube/objects';

export type WrappedKey = Readonly<Record<string, unknown>>;
/** By the name of the provider's list, such as `age` or `kms`. */
export type WrappedKeys = Readonly<Partial<Record<Provider, readonly WrappedKey[]>>>;

/** The fields that say which key an entry is for, as sops writes them. */
const KEY_FIELDS = {
  age: ['recipient'],
  pgp: ['fp'],
  kms: ['arn', 'role', 'aws_profile', 'context'],
  gcp_kms: ['resource_id'],
  azure_kv: ['vault_url', 'name', 'version'],
  hc_vault: ['vault_address', 'engine_path', 'key_name'],
  hckms: ['key_id'],
} as const;

export type Provider = keyof typeof KEY_FIELDS;
export const PROVIDERS = Object.keys(KEY_FIELDS) as Provider[];

/** The entries of a `sops` section that pass, with no field but the known ones. */
export function wrappedKeysIn(
  sops: unknown,
  test: (provider: Provider, entry: WrappedKey) => boolean = () => true,
): WrappedKeys {
  const lists = PROVIDERS.flatMap((provider) => {
    const list = isRecord(sops) ? sops[provider] : undefined;
    const fields: string[] = [...KEY_FIELDS[provider], 'created_at', 'enc'];
    const entries = (Array.isArray(list) ? list.filter(isRecord) : [])
      .map((entry) => Object.fromEntries(Object.entries(entry).filter(([field]) => fields.includes(field))))
      .filter((entry) => test(provider, entry));
    return entries.length > 0 ? [[provider, entries] as const] : [];
  });
  return Object.fromEntries(lists);
}

/** Who can open a file, sorted: `age1...`, or as in `pgp 85D7...`. */
export function recipientsIn(sops: unknown): string[] {
  const keys = wrappedKeysIn(sops);
  const text = (value: unknown): string =>
    isRecord(value) ? Object.entries(value).sort().join(' ') : typeof value === 'string' ? value : '';
  const nameOf = (provider: Provider, entry: WrappedKey): string =>
    [provider !== 'age' && provider, ...KEY_FIELDS[provider].map((field) => text(entry[field]))]
      .filter(Boolean)
      .join(' ');
  return PROVIDERS.flatMap((provider) => (keys[provider] ?? []).map((entry) => nameOf(provider, entry))).sort();
}

/** Who can open an encrypted Secret. */
export function recipientsOf(object: KubeObject): string[] {
  return recipientsIn((object as { sops?: unknown }).sops);
}

/** Whether age itself has the key's type, so that no plugin and no SSH key is involved. */
export function isPlainAge(recipient: unknown): boolean {
  return typeof recipient === 'string' && /^age1(pq1)?[^1]+$/.test(recipient);
}
