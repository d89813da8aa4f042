import type { Field } from './field';
import { dataKeyProblem } from '../names';
import { base64Size } from '../values';

const MAX_BYTES = 1024 * 1024;

/** The keys that a type of Secret needs. Of those in an inner list, one is enough. */
const SECRET_KEYS = new Map([
  ['kubernetes.io/tls', [['tls.crt'], ['tls.key']]],
  ['kubernetes.io/basic-auth', [['username', 'password']]],
  ['kubernetes.io/ssh-auth', [['ssh-privatekey']]],
  ['kubernetes.io/dockercfg', [['.dockercfg']]],
  ['kubernetes.io/dockerconfigjson', [['.dockerconfigjson']]],
]);

export function checkConfigMap(configMap: Field): void {
  const text = textSizes(configMap.at('data'));
  const binary = decodedSizes(configMap.at('binaryData'));
  for (const key of binary.keys()) {
    if (text.has(key)) configMap.at('binaryData').at(key).report('is also in data; keep one of them');
  }
  checkTotal(configMap.at('data'), [...text.values(), ...binary.values()]);
}

export function checkSecret(secret: Field): void {
  const data = secret.at('data');
  // The server writes stringData over data.
  const sizes = new Map([...decodedSizes(data), ...textSizes(secret.at('stringData'))]);
  checkTotal(data, [...sizes.values()]);

  const type = secret.at('type').text();
  for (const keys of SECRET_KEYS.get(type) ?? []) {
    const isThere = (key: string): boolean => (type === 'kubernetes.io/ssh-auth' ? !!sizes.get(key) : sizes.has(key));
    if (!keys.some(isThere)) data.report(`has no ${keys.join(' or ')}; add it, since the type is ${type}`);
  }
  if (type === 'kubernetes.io/service-account-token') {
    secret.at('metadata').at('annotations').at('kubernetes.io/service-account.name').requiredText();
  }
}

function textSizes(map: Field): Map<string, number> {
  return new Map(map.entries(dataKeyProblem).map((entry) => [String(entry.key), Buffer.byteLength(entry.text())]));
}

function decodedSizes(map: Field): Map<string, number> {
  const sizes = new Map<string, number>();
  for (const entry of map.entries(dataKeyProblem)) {
    const size = base64Size(entry.text());
    if (size === undefined) entry.report('is not base64; encode it');
    sizes.set(String(entry.key), size ?? 0);
  }
  return sizes;
}

function checkTotal(data: Field, sizes: readonly number[]): void {
  const bytes = sizes.reduce((sum, size) => sum + size, 0);
  if (bytes > MAX_BYTES) data.report(`has ${bytes} bytes; keep it to ${MAX_BYTES}, or split the object`);
}
