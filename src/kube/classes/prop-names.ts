// `cdk8s import` renames fields: `clusterIP` becomes the prop `clusterIp`, and `match_re` becomes `matchRe`. An object
// that is read by such a class has the type of its props, so it must answer to those names as well.
import { asJson, isRecord } from '../../json';
import type { Decoded } from '../kinds';
import type { KubeObject } from '../objects';

/** Stands for every plain value. The class formats those that it takes for dates, and its result is not used. */
const LEAF = { toISOString: (): string => '' };

/**
 * A copy in which each renamed field has its prop's name too. That name is not enumerable, so the copy is the same JSON.
 * The names are learned by watching which props `serialize` asks for, so the keys of a map get no second name.
 */
export function withPropNames(object: KubeObject, serialize: (props: unknown) => unknown): Decoded {
  const copy = asJson(object);
  try {
    serialize(watched(copy));
    return { object: copy, problems: [] };
  } catch {
    return {
      object: copy,
      problems: ['a field is no list where its class has one; correct it, or import the CRD again'],
    };
  }
}

function watched(value: unknown): unknown {
  if (value == null) return undefined;
  if (Array.isArray(value)) return value.map(watched);
  if (!isRecord(value)) return LEAF;
  return new Proxy(value, {
    get(fields, prop) {
      if (typeof prop !== 'string') return undefined;
      const field = Object.hasOwn(fields, prop) ? prop : Object.keys(fields).find((key) => bare(key) === bare(prop));
      if (field === undefined) return undefined;
      if (field !== prop) Object.defineProperty(fields, prop, { value: fields[field], configurable: true });
      return watched(fields[field]);
    },
  });
}

function bare(name: string): string {
  return name.replace(/[^a-z\d]/gi, '').toLowerCase();
}
