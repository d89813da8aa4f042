import { fieldPath, isRecord, own } from '../../json';
import { shown, typeName, typeOf } from '../values';

/** Returns what is wrong with a string, as the functions of `names.ts` do. */
export type TextRule = (value: string) => string | undefined;

/**
 * A place in an object that nothing has vouched for yet. Each reader reports a value of the wrong type and then treats
 * it as absent, as it does null. A path is spelled out only for a problem.
 */
export class Field {
  constructor(
    readonly value: unknown,
    private readonly problems: string[],
    private readonly parent?: Field,
    readonly key: string | number = '',
  ) {}

  get path(): string {
    return this.parent ? fieldPath(this.parent.path, this.key) : '';
  }

  /** Whether the server sees more than Go's zero value here. */
  get isSet(): boolean {
    return this.value != null && this.value !== '' && this.value !== 0;
  }

  at(key: string): Field {
    return new Field(isRecord(this.value) ? own(this.value, key) : undefined, this.problems, this, key);
  }

  items(): Field[] {
    if (!this.hasType('array')) return [];
    return (this.value as unknown[]).map((item, i) => new Field(item, this.problems, this, i));
  }

  /** The entries of a map, each with its key checked. */
  entries(keyRule: TextRule): Field[] {
    if (!this.hasType('object')) return [];
    const entries = Object.entries(this.value as object).filter(([, value]) => value !== undefined);
    return entries.map(([key, value]) => {
      const problem = keyRule(key);
      if (problem) this.report(`key ${problem}`);
      return new Field(value, this.problems, this, key);
    });
  }

  /** The string here, which has to pass the rule unless it is empty. */
  text(rule?: TextRule): string {
    const text = this.hasType('string') ? (this.value as string) : '';
    const problem = text && rule?.(text);
    if (problem) this.report(problem);
    return text;
  }

  requiredText(rule?: TextRule): string {
    if (this.value == null || this.value === '') this.report('is missing; set it');
    return this.text(rule);
  }

  /** One of some strings. The first is the default. */
  choice(...allowed: [string, ...string[]]): string {
    const text = this.text() || allowed[0];
    if (!allowed.includes(text)) this.wrong(`set it to one of ${allowed.join(', ')}`);
    return text;
  }

  port(): void {
    const { value } = this;
    const isPort = typeof value === 'number' && Number.isInteger(value) && value >= 1 && value <= 65535;
    if (!isPort) this.wrong('set it to a number from 1 to 65535');
  }

  /** Reports this field if an earlier one in `seen` had the same identity. */
  unique(seen: Map<string, Field>, identity: string, what?: string): void {
    const first = seen.get(identity);
    if (first) this.report(`${what ? `has the same ${what} as` : 'repeats'} ${first.path}; change one of them`);
    else seen.set(identity, this);
  }

  /** Quotes the value, so it is not for a Secret's data. */
  wrong(remedy: string): void {
    this.report(`is ${shown(this.value)}; ${remedy}`);
  }

  report(problem: string): void {
    this.problems.push(`${this.path} ${problem}`);
  }

  private hasType(type: string): boolean {
    if (this.value == null) return false;
    const actual = typeOf(this.value);
    if (actual !== type) this.report(`is ${typeName(actual)}; set it to ${typeName(type)}`);
    return actual === type;
  }
}
