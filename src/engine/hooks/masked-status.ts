import { isRecord } from '../../json';
import { MASK } from '../../kube/secrets/mask';
import { redact, redactOnly, type SecretValue } from '../../kube/secrets/redact';

/**
 * What a `status` hook returned, without the values of Secrets. Messages are masked like all others. Any other field is
 * data that somebody relies on, so it is masked only if it holds a value that the hook has itself read.
 */
export function maskedStatus<T>(status: T, read: readonly SecretValue[]): T {
  const mask = (value: unknown, key: string): unknown => {
    if (Array.isArray(value)) return value.map((item) => mask(item, key));
    if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, mask(v, k)]));
    if (typeof value !== 'string') return value;
    if (key === 'reason') return maskedReason(value, read);
    return /(message|error|warning)s?$/i.test(key) ? redact(value, read) : redactOnly(value, read);
  };
  return mask(status, '') as T;
}

/** A reason stays a word, as the API server demands of a condition. */
export function maskedReason(reason: string, related: readonly SecretValue[]): string {
  return redact(reason, related).replaceAll(MASK, 'Masked');
}
