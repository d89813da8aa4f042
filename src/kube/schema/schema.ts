import { compareText, fieldPath, isRecord, own, sameJson } from '../../json';
import type { Schema } from '../kinds';
import { fieldRules, rulesOf, withDefaults, type Combination, type Rules } from './rules';
import { base64Size, shown, typeName, typeOf } from '../values';

export interface SchemaOptions {
  /**
   * `refuse` is for an object that is to be applied, and a schema that has all its fields. Its `status` is not checked,
   * since the API server discards it.
   * @default 'allow'
   */
  readonly unknownFields?: 'allow' | 'refuse';
}

/**
 * What the API server would hold against a value, each entry with the field and the remedy. Where its answer cannot be
 * known here (CEL rules and most formats), the value passes.
 */
export function schemaProblems(value: unknown, schema: Schema, options: SchemaOptions = {}): string[] {
  const validation = new Validation(value, options.unknownFields === 'refuse');
  validation.check(value, rulesOf(schema), isBuiltIn(schema) ? 'go' : 'crd');
  return validation.problems;
}

/**
 * How the server reads a part of an object. `crd`: the schema is the law. `go`: it only describes a Go type, in which
 * null, "" and absence are all the zero value. `branch`: inside `oneOf` and its kin, with defaults already filled in.
 */
type Reading = 'crd' | 'go' | 'branch';

/** A CRD may not give its metadata a default, and every built-in kind does. */
function isBuiltIn(schema: Schema): boolean {
  const metadata = rulesOf(schema).properties.get('metadata');
  return metadata !== undefined && rulesOf(metadata).default !== undefined;
}

const QUANTITY = /^\s*(?=\S)[+-]?\d*(\.\d*)?([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?\s*$/;
const DATE_TIME = /^\d{4}-\d\d-\d\dT\d\d?:\d\d:\d\d(.\d+)?(Z|[+-]\d\d:\d\d)/i;
const INT32 = 2 ** 31;

class Validation {
  readonly problems: string[] = [];
  /** A stack, which is turned into text only when there is something to report. */
  private readonly path: (string | number)[] = [];

  constructor(
    private readonly root: unknown,
    private readonly refuseUnknown: boolean,
  ) {}

  check(value: unknown, rules: Rules, reading: Reading, keepUnknown = false): void {
    if (value == null && (rules.nullable || rules.default !== undefined || reading !== 'crd')) return;
    if (!hasType(value, rules.types)) return this.wrong(value, `set it to ${rules.types.map(typeName).join(' or ')}`);
    const before = this.problems.length;
    if (typeof value === 'string') this.string(value, rules);
    else if (typeof value === 'number') this.number(value, rules, reading);
    else if (Array.isArray(value)) this.list(value, rules, reading, keepUnknown || rules.keepsUnknown);
    else if (isRecord(value)) this.object(value, rules, reading, keepUnknown || rules.keepsUnknown);
    if (this.problems.length > before) return;
    if (rules.enum && !(reading === 'go' && value === '') && !rules.enum.some((each) => sameJson(each, value))) {
      this.wrong(value, `set it to one of ${rules.enum.map((each) => JSON.stringify(each)).join(', ')}`);
    }
    if (rules.combined) this.combination(withDefaults(value, rules), rules.combined);
  }

  private string(value: string, rules: Rules): void {
    const { format, pattern } = rules;
    // Go counts code points, of which there are between half as many and as many as JavaScript's code units.
    if (value.length > rules.maxSize || value.length < rules.minSize * 2) {
      if (!this.size([...value].length, rules, 'character')) return;
    }
    if (pattern && !pattern.regExp.test(value)) {
      this.wrong(value, `make it match ${pattern.text}`);
    } else if (format === 'quantity' && !QUANTITY.test(value)) {
      this.wrong(value, 'set it to a quantity, such as 500m or 2Gi');
    } else if (format === 'date-time' && !DATE_TIME.test(value)) {
      this.wrong(value, 'set it to a time, such as 2025-01-31T12:00:00Z');
    } else if (format === 'byte' && base64Size(value) === undefined) {
      this.report('is not base64; encode it');
    }
  }

  private number(value: number, rules: Rules, reading: Reading): void {
    const { exclusiveMinimum, exclusiveMaximum, multipleOf } = rules;
    const isInt32 = reading === 'go' && (rules.format === 'int32' || rules.format === 'int-or-string');
    const minimum = isInt32 ? Math.max(rules.minimum, -INT32) : rules.minimum;
    const maximum = isInt32 ? Math.min(rules.maximum, INT32 - 1) : rules.maximum;
    if (value < minimum || (exclusiveMinimum && value === minimum)) {
      this.wrong(value, `set it to ${exclusiveMinimum ? 'more than' : 'at least'} ${minimum}`);
    } else if (value > maximum || (exclusiveMaximum && value === maximum)) {
      this.wrong(value, `set it to ${exclusiveMaximum ? 'less than' : 'at most'} ${maximum}`);
    } else if (multipleOf && Number.isInteger(multipleOf) && Number.isInteger(value) && value % multipleOf !== 0) {
      this.wrong(value, `set it to a multiple of ${multipleOf}`);
    }
  }

  private list(items: readonly unknown[], rules: Rules, reading: Reading, keepUnknown: boolean): void {
    this.size(items.length, rules, 'item');
    if (!rules.items) return;
    const itemRules = rulesOf(rules.items);
    for (const [i, item] of items.entries()) {
      const before = this.problems.length;
      this.descend(i, item, itemRules, reading, keepUnknown);
      // Over such an item Argo CD stops comparing the whole Application, and does not say which object has it.
      if (
        rules.mergeKey &&
        this.problems.length === before &&
        own(Object(item) as Record<string, unknown>, rules.mergeKey) == null
      )
        this.report(`has no ${rules.mergeKey}; give it one, or remove the item`, i);
    }
    // A plain create lets repeats through on built-in kinds, but server-side apply, which Flux uses, does not.
    if (rules.uniqueBy && items.length > 1) this.uniqueness(items, itemRules, rules.uniqueBy);
  }

  private uniqueness(items: readonly unknown[], itemRules: Rules, keys: readonly string[]): void {
    const firstAt = new Map<string, number>();
    items.forEach((item, i) => {
      const parts = isRecord(item) ? keys.map((key) => own(item, key) ?? fieldRules(itemRules, key)?.default) : [];
      const identity = JSON.stringify(parts.length > 0 ? parts : [item], sortedKeys);
      const first = firstAt.get(identity);
      if (first === undefined) firstAt.set(identity, i);
      else if (keys.length === 0) this.report(`repeats item ${first}; remove one of them`, i);
      else this.report(`has the same ${keys.join(' and ')} as item ${first}; change or remove one of them`, i);
    });
  }

  private object(value: Record<string, unknown>, rules: Rules, reading: Reading, keepUnknown: boolean): void {
    const isRoot = this.path.length === 0 && reading !== 'branch';
    const isResource = isRoot || rules.embedsResource;
    // A Go type with no fields, such as RawExtension, holds any JSON.
    const isOpen = keepUnknown || rules.types.length === 0 || (reading === 'go' && rules.properties.size === 0);
    for (const key in value) {
      const field = value[key];
      if (field === undefined || (isRoot && this.refuseUnknown && key === 'status')) continue;
      const known = fieldRules(rules, key);
      if (known) {
        const isMetadata = isResource && key === 'metadata';
        // A CRD's own schema lists at most `name` under metadata. The one that the server publishes has it all.
        const isPartial = isMetadata && !known.properties.has('labels');
        if (field !== null) this.descend(key, field, known, isMetadata ? 'go' : reading, isPartial);
      } else if (this.refuseUnknown && !isOpen && !(isResource && ['apiVersion', 'kind', 'metadata'].includes(key))) {
        this.report(`is not a known field; ${spellingOf(key, rules) ?? 'remove it, or correct its name'}`, key);
      }
    }
    for (const key of rules.embedsResource ? new Set([...rules.required, 'apiVersion', 'kind']) : rules.required) {
      if (isMissing(own(value, key), fieldRules(rules, key), reading)) this.report('is missing; set it', key);
    }
    if (rules.minSize > 0 || rules.maxSize < Infinity) {
      this.size(Object.keys(withDefaults(value, rules) as object).length, rules, 'field');
    }
  }

  private combination(value: unknown, { allOf, anyOf, oneOf, not }: Combination): void {
    const fits = (branch: Schema): boolean => {
      const before = this.problems.length;
      this.check(value, rulesOf(branch), 'branch', true);
      return this.problems.splice(before).length === 0;
    };
    for (const branch of allOf) this.check(value, rulesOf(branch), 'branch', true);
    if (anyOf.length > 0 && !anyOf.some(fits)) this.report(choiceProblem(anyOf, 0));
    const fitting = oneOf.filter(fits).length;
    if (oneOf.length > 0 && fitting !== 1) this.report(choiceProblem(oneOf, fitting));
    if (not && fits(not)) this.report("has a form that its schema forbids; see the kind's CRD");
  }

  private size(size: number, { minSize, maxSize }: Rules, unit: string): boolean {
    if (size >= minSize && size <= maxSize) return true;
    const bound = size < minSize ? `at least ${minSize}` : `at most ${maxSize}`;
    this.report(`has ${size} ${unit}${size === 1 ? '' : 's'}; give it ${bound}`);
    return false;
  }

  private descend(key: string | number, value: unknown, rules: Rules, reading: Reading, keepUnknown = false): void {
    this.path.push(key);
    this.check(value, rules, reading, keepUnknown || reading === 'branch');
    this.path.pop();
  }

  private wrong(value: unknown, remedy: string): void {
    this.report(`is ${this.isInSecret() ? typeName(typeOf(value)) : shown(value)}; ${remedy}`);
  }

  private report(problem: string, key?: string | number): void {
    const path = key === undefined ? this.path : [...this.path, key];
    this.problems.push(`${path.reduce<string>(fieldPath, '') || 'the object'} ${problem}`);
  }

  /** A Secret may also be embedded in another object. */
  private isInSecret(): boolean {
    let node = this.root as Record<string, unknown> | undefined;
    for (const key of this.path) {
      if (node?.kind === 'Secret') return true;
      node = node?.[key] as typeof node;
    }
    return false;
  }
}

function hasType(value: unknown, types: readonly string[]): boolean {
  if (typeof value !== 'number') return types.length === 0 || types.includes(typeOf(value));
  if (!Number.isFinite(value)) return false;
  return types.length === 0 || types.includes('number') || (types.includes('integer') && Number.isInteger(value));
}

function isMissing(value: unknown, rules: Rules | undefined, reading: Reading): boolean {
  if (reading === 'branch' || !rules) return value === undefined;
  if (value != null || rules.default !== undefined || (value === null && rules.nullable)) return false;
  // To Go a missing list is an empty one, which the server takes for some that are marked required.
  return !(reading === 'go' && rules.types.includes('array'));
}

/** Most choices in CRDs are between fields, and then the message can name them. */
function choiceProblem(branches: readonly Schema[], fitting: number): string {
  const fields = branches.map((branch) => rulesOf(branch).required.join(' with ')).filter(Boolean);
  const remedy = fields.length > 1 ? `set ${fitting ? 'only ' : ''}one of ${fields.join(', ')}` : "see the kind's CRD";
  return `has ${fitting ? 'more than one' : 'none'} of the forms that its schema allows; ${remedy}`;
}

function spellingOf(key: string, rules: Rules): string | undefined {
  const plain = (name: string): string => name.toLowerCase().replace(/[-_]|s$/g, '');
  const meant = [...rules.properties.keys()].find((name) => plain(name) === plain(key));
  return meant && `did you mean ${meant}?`;
}

function sortedKeys(_key: string, value: unknown): unknown {
  return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => compareText(a, b))) : value;
}
