// Writes the TypeScript for a kind. Unlike those of `cdk8s import`, its types are the JSON on the wire: keys stay as
// they are, and status is there.
import { isRecord } from '../json';
import type { Schema } from '../kube/kinds';
import { rulesOf } from '../kube/schema/rules';
import type { CrdKind } from './crd';

const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;
const COMMENT_WIDTH = 100;
const CODE_WIDTH = 100;
const SCALARS: Readonly<Record<string, string>> = {
  string: 'string',
  integer: 'number',
  number: 'number',
  boolean: 'boolean',
};

/** What the kind's constant and type are called. A kind may have the name of something that the scaffold uses. */
export function identifierOf(kind: string): string {
  const name = kind.replace(/(?:^|-+)(.)/g, (_, letter: string) => letter.toUpperCase());
  return ['ConfigMap', 'JSON', 'Kind', 'KubeObject', 'Object'].includes(name) ? `Custom${name}` : name;
}

export function kindModule({ schema, ...props }: CrdKind): string {
  const name = identifierOf(props.kind);
  // `kind` is a literal, so that comparing it narrows an aggregate's sources.
  const properties = { kind: { enum: [props.kind] }, ...Object.fromEntries(ownFields(schema)) };
  const required = ['kind', ...rulesOf(schema).required];
  const fields = fieldsOf({ ...schema, properties, required }, '');
  return [
    `// Made by "cdk8s-derive init --from-crd". To follow a change to the CRD, delete this file and run that again.`,
    `import { defineKind, type Kind, type KubeObject } from 'cdk8s-derive';`,
    '',
    ...comment(schema, ''),
    `export interface ${name} extends KubeObject ${fields}`,
    '',
    `export const ${name}: Kind<${name}> = defineKind({`,
    ...Object.entries(props).map(([key, value]) => `  ${key}: ${literal(value)},`),
    `  schema: ${code(JSON.parse(JSON.stringify(schema, withoutDescriptions)), '  ')},`,
    '});',
    '',
  ].join('\n');
}

function ownFields(schema: Schema): [string, Schema][] {
  return [...rulesOf(schema).properties].filter(([key]) => !['apiVersion', 'kind', 'metadata'].includes(key));
}

/** A field that is itself called "description" holds a schema, not a string, and so it stays. */
function withoutDescriptions(this: Schema, key: string, value: unknown): unknown {
  return key === 'description' && typeof value === 'string' && 'type' in this ? undefined : value;
}

function typeOf(schema: Schema, indent: string): string {
  const rules = rulesOf(schema);
  const listed = rules.enum?.every((value) => value === null || typeof value !== 'object') ? rules.enum : undefined;
  const types = rules.types.length === 0 && rules.properties.size > 0 ? ['object'] : rules.types;
  const choices =
    listed?.map(literal) ??
    types.map((type) => {
      if (type === 'object') return fieldsOf(schema, indent);
      if (type !== 'array') return SCALARS[type] ?? 'unknown';
      const item = typeOf(rules.items ?? {}, indent);
      return /^\w+$|^\{.*\}$/s.test(item) ? `${item}[]` : `(${item})[]`;
    });
  if (choices.length === 0) return 'unknown';
  return [...new Set([...choices, ...(rules.nullable ? ['null'] : [])])].join(' | ');
}

function fieldsOf(schema: Schema, outer: string): string {
  const { properties, required, otherProperties, keepsUnknown } = rulesOf(schema);
  const indent = `${outer}  `;
  const lines = [...properties].flatMap(([key, given]) => {
    const field = isRecord(given) ? given : {};
    // A field with a default stays optional: the API server fills it in, but a file may lack it.
    const name = `${keyOf(key)}${required.includes(key) && field.default === undefined ? '' : '?'}`;
    return [...comment(field, indent), `${indent}readonly ${name}: ${typeOf(field, indent)};`];
  });
  const values = otherProperties && properties.size === 0 ? typeOf(otherProperties, indent) : 'unknown';
  if (lines.length === 0 || keepsUnknown || otherProperties) {
    const index = `readonly [key: string]: ${values}`;
    if (lines.length === 0 && !index.includes('\n')) return `{ ${index} }`;
    lines.push(`${indent}${index};`);
  }
  return ['{', ...lines, `${outer}}`].join('\n');
}

/** JSON as a formatter would write it: on one line where that fits. */
function code(value: unknown, outer: string): string {
  if (typeof value !== 'object' || value === null) return literal(value);
  const indent = `${outer}  `;
  const parts = Array.isArray(value)
    ? value.map((item) => code(item, indent))
    : Object.entries(value).map(([key, field]) => `${keyOf(key)}: ${code(field, indent)}`);
  const [open, close] = Array.isArray(value) ? '[]' : '{}';
  const line = Array.isArray(value) || parts.length === 0 ? parts.join(', ') : ` ${parts.join(', ')} `;
  if (!line.includes('\n') && indent.length + line.length < CODE_WIDTH) return `${open}${line}${close}`;
  return [open, ...parts.map((part) => `${indent}${part},`), `${outer}${close}`].join('\n');
}

function keyOf(key: string): string {
  return IDENTIFIER.test(key) ? key : literal(key);
}

function literal(value: unknown): string {
  const json = JSON.stringify(value);
  return typeof value === 'string' && !/['\\]/.test(json) ? `'${value}'` : json;
}

/** The first paragraph of the description, and the default. */
function comment({ description, default: fallback }: Schema, indent: string): string[] {
  const paragraph = typeof description === 'string' ? description.trim().split(/\n\s*\n/)[0] : undefined;
  const wrapped = paragraph?.replace(/\s+/g, ' ').match(new RegExp(`\\S.{0,${COMMENT_WIDTH}}(?= |$)|\\S+`, 'g')) ?? [];
  const lines = [...wrapped, ...(fallback === undefined ? [] : [`@default ${literal(fallback)}`])].map((line) =>
    line.replaceAll('*/', '*\\/'),
  );
  if (lines.length <= 1) return lines.map((line) => `${indent}/** ${line} */`);
  return [`${indent}/**`, ...lines.map((line) => `${indent} * ${line}`), `${indent} */`];
}
