// CEL rules are written for a field's newest name. This rewrites them to judge its value under whichever name is set.
// See https://kubernetes.io/docs/tasks/extend-kubernetes/custom-resources/custom-resource-definitions/#validation-rules
import { DeriveError } from '../../errors';
import { isRecord } from '../../json';
import type { Schema } from '../kinds';
import { editedAt, isWithin, ITEM, pathText, propertiesOf, schemaAt, valueAt, type Path } from './paths';
import { withDefaults, rulesOf } from './rules';

interface Rule {
  readonly rule: string;
  readonly message?: string;
  readonly messageExpression?: string;
  readonly fieldPath?: string;
  readonly optionalOldSelf?: boolean;
}

/** The names of each field, the newest first. */
type Fields = readonly (readonly [Path, ...Path[]])[];

const RULES = 'x-kubernetes-validations';
/** A string, which is passed over, or a field of `self` or `oldSelf`, without the method that is called on it. */
const MENTION =
  /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(\bhas\(\s*)?(?<![\w.])(self|oldSelf)\b((?:\s*\.\w+\b(?!\s*\())*)/g;
const RESERVED =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;

/** `fields` are relative to `home`, where the rules go that need to see several names. */
export function withRulesForAllNames(schema: Schema, home: Path, fields: Fields): Schema {
  for (let depth = 0; depth < home.length; depth++) {
    const rule = rulesAt(schema, home.slice(0, depth)).find((each) => names(each, fields));
    if (rule) throw cannotFollow(rule, `put the rule on ${pathText(home)}`);
  }
  return editedAt(schema, home, (root) => {
    const rewriter = new Rewriter(root, fields);
    const [rest, moved] = [rewriter.withoutMoved(root, []), rewriter.moved];
    // The items of a list have no earlier version to compare with.
    const ofNames = home.includes(ITEM) ? [] : fields.flatMap((each) => againstIdleEdits(root, each, home));
    return withRules(rest, [...rulesAt(rest, []), ...moved, ...ofNames]);
  });
}

/** A former name may be left beside a newer one, as a stored default is. But an edit to it would have no effect. */
function againstIdleEdits(root: Schema, names: Fields[number], home: Path): Rule[] {
  const field = schemaAt(root, names[0]);
  if (!names[0].every((_, i) => isVisible(schemaAt(root, names[0].slice(0, i + 1))))) return [];
  return names.flatMap((former, i) =>
    names.slice(0, i).map((newer) => {
      const [value, before] = [select('self', former), select('oldSelf', former)];
      const [formerText, newerText] = [former, newer].map((name) => pathText([...home, ...name]));
      const isSame = `${value} == ${comparable(select('self', newer), field)}`;
      return {
        rule: `!(${has('self', former)} && ${has('self', newer)}) || ${isSame} || ${has('oldSelf', former)} && ${value} == ${before}`,
        message: `${formerText} has no effect while ${newerText} is set; set only ${newerText}`,
      };
    }),
  );
}

class Rewriter {
  readonly moved: Rule[] = [];

  constructor(
    private readonly root: Schema,
    private readonly fields: Fields,
  ) {}

  /** A node without the rules that depend on a name, which are added to `moved`. */
  withoutMoved(node: Schema, at: Path): Schema {
    const field = this.fieldOf(at);
    if (!field && this.formerNamesIn(at).length === 0) return node;
    const inItems = JSON.stringify([node.items, node.additionalProperties]).match(/"rule":"([^"]*\boldSelf\b[^"]*)/);
    if (field && inItems) throw cannotFollow({ rule: String(inItems[1]) }, 'put the rule on the list or map itself');
    const kept = rulesAt(node, []).filter((rule) => {
      // Inside the field, a rule goes with it to each name, and only a comparison with the past has to see them all.
      const moves = field ? /\boldSelf\b/.test(rule.rule) : names(rule, this.fields) || this.meets(rule.rule, at);
      if (moves) this.moved.push(this.rewritten(rule, at));
      return !moves;
    });
    const below = Object.entries(propertiesOf(node)).map(([key, each]) => [key, this.withoutMoved(each, [...at, key])]);
    return withRules({ ...node, ...(below.length > 0 && { properties: Object.fromEntries(below) as Schema }) }, kept);
  }

  private rewritten(original: Rule, at: Path): Rule {
    const { rule, message = `failed rule: ${rule.replace(/\s+/g, ' ')}`, messageExpression, fieldPath = '' } = original;
    if (original.optionalOldSelf || /\.\?|\[\?/.test(rule)) throw cannotFollow(original, 'write it with has()');
    const sides = /\boldSelf\b/.test(rule) ? ['self', 'oldSelf'] : ['self'];
    const applies = sides.map((side) => this.isSet(side, at)).join(' && ');
    const place = at.map((step) => `.${step}`).join('') + fieldPath;
    return {
      ...original,
      rule: `!(${applies}) || ${this.branched(rule, at, 'true')}`,
      message,
      ...(messageExpression && { messageExpression: this.branched(messageExpression, at, '""') }),
      ...(place && { fieldPath: place }),
    };
  }

  /**
   * One copy of the expression for each way in which its fields can be set. A choice at each field would be shorter, but
   * CEL gives each name its own type, and could not estimate the cost.
   */
  private branched(text: string, at: Path, unknown: string, chosen = new Map<string, string>()): string {
    let open: { side: string; path: Path; key: string } | undefined;
    const result = this.replaced(text, at, (side, path, isTest) => {
      const key = select(side, path);
      if (isTest) return `(${this.isSet(side, path)}`;
      if (!this.dependsOnName(path)) return key;
      if (!chosen.has(key)) open ??= { side, path, key };
      return chosen.get(key) ?? key;
    });
    if (!open) return `(${result})`;
    const { side, path, key } = open;
    if (!this.fieldOf(path) && this.formerNamesIn(path).length > 0) {
      throw cannotFollow({ rule: text }, `name the fields of ${pathText(path)} one by one`);
    }
    const schema = schemaAt(this.root, path);
    const given = (value: string): string =>
      this.branched(text, at, unknown, new Map(chosen).set(key, side === 'self' ? value : comparable(value, schema)));
    const names = this.fieldOf(path) ?? [path];
    const branches = names.map((name) => {
      const value = select(side, [...name, ...path.slice(names[0].length)]);
      return `${has(side, name)} ? ${given(value)} : `;
    });
    const fallback = this.defaultAt(path);
    const literal = fallback === undefined ? key : literalOf(fallback, schema);
    return `(${branches.join('')}${literal === undefined ? unknown : given(literal)})`;
  }

  /** Replaces each mention of a field. With `isTest`, the `has(` before it goes too. */
  private replaced(text: string, at: Path, replace: (side: string, path: Path, isTest: boolean) => string): string {
    return text.replace(
      MENTION,
      (all, test: string | undefined, side: string | undefined, chain: string, index: number) => {
        if (!side) return all;
        const [path, steps] = [
          [...at],
          chain
            .split('.')
            .slice(1)
            .map((step) => step.trim()),
        ];
        for (const step of [...steps]) {
          const keys = Object.keys(propertiesOf(schemaAt(this.root, path)));
          const key = keys.find((each) => each === step || escaped(each) === step);
          if (key === undefined) break;
          path.push(key);
          steps.shift();
        }
        if (test && steps.length === 0 && !/^\s*[[.]/.test(text.slice(index + all.length)))
          return replace(side, path, true);
        return [(test ?? '') + replace(side, path, false), ...steps].join('.');
      },
    );
  }

  private meets(text: string, at: Path): boolean {
    let meets = false;
    this.replaced(text, at, (_side, path) => String((meets ||= this.dependsOnName(path))));
    return meets;
  }

  /** Whether a field is renamed, or is missing, with its default, when a manifest has only the former names. */
  private dependsOnName(path: Path): boolean {
    if (this.fieldOf(path)) return true;
    const former = this.formerNamesIn(path);
    if (former.length > 0) return former.some((name) => !isWithin(name, path));
    return path.length > 1 && this.formerNamesIn(path.slice(0, 1)).length > 0 && this.defaultAt(path) !== undefined;
  }

  private isSet(side: string, path: Path): string {
    if (path.length === 0) return 'true';
    const field = this.fieldOf(path);
    const names = field?.map((name) => [...name, ...path.slice(field[0].length)]) ?? [
      path,
      ...this.formerNamesIn(path),
    ];
    const byDefault = this.defaultAt(path) === undefined ? [] : [this.isSet(side, path.slice(0, -1))];
    return `(${[...names.map((name) => has(side, name)), ...byDefault].join(' || ')})`;
  }

  private defaultAt(path: Path): unknown {
    return schemaAt(this.root, path)?.default ?? valueAt(withDefaults({}, rulesOf(this.root)), path) ?? undefined;
  }

  private fieldOf(path: Path): Fields[number] | undefined {
    return this.fields.find(([name]) => isWithin(path, name));
  }

  private formerNamesIn(path: Path): Path[] {
    return this.fields.flatMap(([name, ...former]) => (isWithin(name, path) ? former : []));
  }
}

function rulesAt(schema: Schema, path: Path): readonly Rule[] {
  return (schemaAt(schema, path)?.[RULES] ?? []) as Rule[];
}

function withRules({ [RULES]: _replaced, ...node }: Schema, rules: readonly Rule[]): Schema {
  return rules.length > 0 ? { ...node, [RULES]: rules } : node;
}

/** Whether a rule selects a field of that name from anything. */
function names({ rule }: Rule, fields: Fields): boolean {
  const selected: readonly string[] = rule.match(/(?<=\.\??)\w+\b(?!\s*\()/g) ?? [];
  return fields.some(([name]) =>
    name.slice(-1).some((key) => selected.includes(key) || selected.includes(escaped(key))),
  );
}

function cannotFollow({ rule }: Rule, remedy: string): DeriveError {
  return new DeriveError(`the CEL rule "${rule}" cannot be applied to the former name of a field; ${remedy}`);
}

function escaped(key: string): string {
  return RESERVED.test(key) ? `__${key}__` : key.replaceAll('__', '__underscores__').replaceAll('-', '__dash__');
}

function select(side: string, path: Path): string {
  return [side, ...path.map(escaped)].join('.');
}

function has(side: string, path: Path): string {
  return path.map((_, i) => `has(${select(side, path.slice(0, i + 1))})`).join(' && ');
}

/** CEL does not see a field that has no type. */
function isVisible(schema: Schema | undefined): boolean {
  const inner = schema?.items ?? schema?.additionalProperties;
  return Boolean(schema?.type ?? schema?.['x-kubernetes-int-or-string']) && (!isRecord(inner) || isVisible(inner));
}

/** Objects under two names have two types, which CEL would not compare. */
function comparable(value: string, schema: Schema | undefined): string {
  return JSON.stringify(schema).includes('"type":"object"') ? `dyn(${value})` : value;
}

/** Undefined for a value that holds an object, since a map in CEL has values of one type. */
function literalOf(value: unknown, schema: Schema | undefined): string | undefined {
  if (Array.isArray(value)) {
    const items = value.map((item) => literalOf(item, schemaAt(schema, [ITEM])));
    return items.includes(undefined) ? undefined : `[${items.join(', ')}]`;
  }
  if (typeof value === 'object' || schema?.format === 'date') return undefined;
  const text = JSON.stringify(value);
  if (schema?.format === 'date-time') return `timestamp(${text})`;
  return schema?.type === 'number' ? `double(${text})` : text;
}
