// Paths to a field, as in `spec.ports[].name`, in a schema and in a value.
import { isRecord, own } from '../../json';
import type { Schema } from '../kinds';

/** The names of fields, and `ITEM` for every item of a list. */
export type Path = readonly string[];

export const ITEM = '[]';

/** Undefined unless the text names a field. */
export function parsePath(text: unknown): Path | undefined {
  const isPath = typeof text === 'string' && /^([A-Za-z_][\w-]*(\[\])*\.)*[A-Za-z_][\w-]*$/.test(text);
  return isPath ? (text.match(/[\w-]+|\[\]/g) ?? []) : undefined;
}

export function pathText(path: Path): string {
  return path.join('.').replaceAll(`.${ITEM}`, ITEM);
}

/** Whether a field is `outer` itself, or lies inside it. */
export function isWithin(path: readonly unknown[], outer: Path): boolean {
  return outer.every((step, i) => path[i] === step);
}

export function propertiesOf(schema: Schema | undefined): Readonly<Record<string, Schema>> {
  return (schema?.properties ?? {}) as Record<string, Schema>;
}

export function schemaAt(schema: Schema | undefined, path: Path): Schema | undefined {
  return path.reduce((at, step) => (step === ITEM ? (at?.items as Schema) : own(propertiesOf(at), step)), schema);
}

/** A copy with one node edited. Objects that are missing on the way are added. */
export function editedAt(schema: Schema, [step, ...rest]: Path, edit: (node: Schema) => Schema): Schema {
  if (step === undefined) return edit(schema);
  const inner = editedAt(schemaAt(schema, [step]) ?? { type: 'object' }, rest, edit);
  return {
    ...schema,
    ...(step === ITEM ? { items: inner } : { properties: { ...propertiesOf(schema), [step]: inner } }),
  };
}

/** For a path through no list. */
export function valueAt(value: unknown, path: Path): unknown {
  return path.reduce((at, step) => (isRecord(at) ? own(at, step) : undefined), value);
}

/** A copy with one field set, or removed by undefined. A value of the wrong type on the way stays as it is. */
export function withValueAt(value: unknown, [step, ...rest]: Path, field: unknown): unknown {
  if (step === undefined) return field;
  if (!isRecord(value) && (value != null || field === undefined)) return value;
  const { [step]: _replaced, ...others } = value ?? {};
  const inner = withValueAt(valueAt(value, [step]), rest, field);
  return inner === undefined ? others : { ...others, [step]: inner };
}
