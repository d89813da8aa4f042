// Makes up the smallest object that a schema accepts, as a first fixture.
import { isRecord } from '../json';
import type { Schema } from '../kube/kinds';
import type { KubeObject } from '../kube/objects';
import { schemaProblems } from '../kube/schema/schema';
import { rulesOf, type Rules } from '../kube/schema/rules';
import type { CrdKind } from './crd';

/** Strings that between them fit the patterns that CRDs commonly have. */
const STRINGS = [
  ...['example', 'example.com', 'example.com/example', 'Example', 'EXAMPLE', 'a', '1', '1s', '1Gi', '1%', '/example'],
  ...['https://example.com', 'v1.0.0', '1.0.0', '192.0.2.1', '192.0.2.0/24', 'example.com:443', '0 0 * * *', ''],
];

const FORMATS: Readonly<Record<string, string>> = {
  byte: 'ZXhhbXBsZQ==',
  cidr: '192.0.2.0/24',
  date: '2030-01-01',
  'date-time': '2030-01-01T00:00:00Z',
  duration: '1s',
  email: 'someone@example.com',
  ipv4: '192.0.2.1',
  ipv6: '2001:db8::1',
  uri: 'https://example.com',
  uuid: '00000000-0000-4000-8000-000000000000',
};

/** It may still miss a rare pattern or a CEL rule. */
export function sampleObject({ apiVersion, kind, scope, schema }: CrdKind): KubeObject {
  const rules = rulesOf(schema);
  const body = sampleFields(schema, rules.properties.has('spec') ? ['spec'] : []);
  const named = rulesOf(rules.properties.get('metadata') ?? {}).properties.get('name');
  const name = named ? String(sample(named)) : 'example';
  return { ...body, apiVersion, kind, metadata: { name, namespace: scope === 'Namespaced' ? 'default' : undefined } };
}

function sample(schema: Schema): unknown {
  const candidates = candidatesFor(schema);
  return candidates.find((each) => schemaProblems(each, schema).length === 0) ?? candidates[0];
}

function candidatesFor(schema: Schema): readonly unknown[] {
  const rules = rulesOf(schema);
  // An empty default would be filled in further by the API server, but not when the fixture is read from a file.
  if (rules.default !== undefined && !isRecord(rules.default)) return [rules.default];
  if (rules.enum) return rules.enum;
  const { minimum, maximum, multipleOf = 1, minSize, combined } = rules;
  return (rules.types.length > 0 ? rules.types : ['object']).flatMap((type): unknown[] => {
    switch (type) {
      case 'boolean':
        return [false];
      case 'integer':
      case 'number':
        return [1, minimum, maximum, minimum + 1, maximum - 1, Math.ceil(minimum / multipleOf) * multipleOf, multipleOf]
          .concat((minimum + maximum) / 2)
          .filter(Number.isFinite);
      case 'string':
        return [FORMATS[formatOf(schema)] ?? [], STRINGS, ['a', '1'].map((letter) => letter.repeat(minSize))].flat();
      case 'array':
        return [sampleItems(rules)];
      default: {
        const branches = [...(combined?.oneOf ?? []), ...(combined?.anyOf ?? [])];
        return [[], ...branches.map((branch) => rulesOf(branch).required)].map((more) => sampleFields(schema, more));
      }
    }
  });
}

function sampleItems({ items = {}, minSize, maxSize }: Rules): unknown[] {
  const count = Math.min(Math.max(minSize, 1), maxSize);
  const others = count > 1 ? candidatesFor(items) : [];
  const valid = others.filter((each) => schemaProblems(each, items).length === 0);
  return Array.from({ length: count }, (_, i) => valid[i] ?? sample(items));
}

function sampleFields(schema: Schema, more: readonly string[]): Record<string, unknown> {
  const { properties, otherProperties = {}, required, minSize, combined, embedsResource } = rulesOf(schema);
  const keys = new Set([...required, ...more, ...(combined?.allOf.flatMap((each) => rulesOf(each).required) ?? [])]);
  for (const key of wantedByCel(schema, keys.size === 0)) if (properties.has(key)) keys.add(key);
  for (const key of [...properties.keys(), 'example']) if (keys.size < minSize) keys.add(key);
  const fields = Object.fromEntries([...keys].map((key) => [key, sample(properties.get(key) ?? otherProperties)]));
  return embedsResource ? { ...fields, apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'example' } } : fields;
}

/**
 * CEL rules are not evaluated, but two forms are common: one reads into a field without asking whether it is there,
 * and one wants one of several fields of an object that requires none.
 */
function wantedByCel(schema: Schema, isEmpty: boolean): string[] {
  const rules = celRules(schema);
  const read = rules.flatMap((rule) =>
    [...rule.matchAll(/(?<=\bself\.)\w+(?=\.)/g)].flatMap(([key]) => (rule.includes(`has(self.${key})`) ? [] : key)),
  );
  const choice = rules.find((rule) => /^[(\s]*has\(self\.\w+\)/.test(rule));
  return [...read, ...((isEmpty && choice?.match(/(?<=self\.)\w+/)) || [])];
}

function celRules(schema: Schema): string[] {
  const listed = schema['x-kubernetes-validations'];
  return (Array.isArray(listed) ? listed : []).filter(isRecord).map(({ rule }) => String(rule));
}

/** A format can also be asked for by a CEL function. */
function formatOf(schema: Schema): string {
  const asked = /\bis(IP|CIDR|URL)\(self\)/.exec(celRules(schema).join())?.[1] ?? '';
  return rulesOf(schema).format ?? { IP: 'ipv4', CIDR: 'cidr', URL: 'uri' }[asked] ?? '';
}
