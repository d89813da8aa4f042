import { DeriveError } from '../errors';
import { own } from '../json';
import { labelKeyProblem, labelValueProblem } from './names';
import { typeOf } from './values';

/** One entry of `matchExpressions`. */
export interface LabelRequirement {
  readonly key: string;
  /** `In`, `NotIn`, `Exists` or `DoesNotExist`. */
  readonly operator: string;
  readonly values?: readonly string[];
}

/** A Kubernetes label selector. An empty one matches everything. */
export interface LabelSelector {
  readonly matchLabels?: Readonly<Record<string, string>>;
  readonly matchExpressions?: readonly LabelRequirement[];
}

/** Tells whether a set of labels fits a selector. No labels count as an empty set. */
export type LabelMatcher = (labels: Readonly<Record<string, string>> | undefined) => boolean;

/** Checks a selector as the API server would, and returns its test. `field` names the selector in errors. */
export function labelMatcher(selector: LabelSelector | undefined, field = 'selector'): LabelMatcher {
  const tests = [
    ...Object.entries(selector?.matchLabels ?? {}).map(([key, value]) =>
      requirement({ key, operator: 'In', values: [value] }, `${field}.matchLabels`),
    ),
    ...(selector?.matchExpressions ?? []).map((each, i) => requirement(each, `${field}.matchExpressions[${i}]`)),
  ];
  return (labels) => tests.every((test) => test(labels));
}

/** Each label as `key=value`, which is how indexes know it. */
export function labelTerms(labels: Readonly<Record<string, string>> | undefined): string[] {
  return Object.entries(labels ?? {}).map(([key, value]) => `${key}=${value}`);
}

/** For each requirement that names its values: the terms of which a matching object has exactly one. */
export function requiredTerms(selector: LabelSelector | undefined): string[][] {
  const named = (selector?.matchExpressions ?? []).filter(({ operator }) => operator === 'In');
  return [
    ...labelTerms(selector?.matchLabels).map((term) => [term]),
    ...named.map(({ key, values }) => Array.from(new Set(values), (value) => `${key}=${value}`)),
  ];
}

function requirement({ key, operator, values: given }: LabelRequirement, field: string): LabelMatcher {
  const values: readonly string[] = given ?? [];
  // YAML reads the `1` of `version: 1` as a number, and a kind need not have a schema that would catch it.
  if (typeOf(values) !== 'array' || ![key, ...values].every((text) => typeof text === 'string')) {
    throw new DeriveError(`${field} has a key or value that is not a string; put it in quotes`);
  }
  const problem = labelKeyProblem(key) ?? values.map(labelValueProblem).find(Boolean);
  if (problem) throw new DeriveError(`${field}: ${problem}`);
  if (operator === 'In' || operator === 'NotIn') {
    if (values.length === 0) throw new DeriveError(`${field}.values is empty; ${operator} needs at least one value`);
    return (labels) => {
      const value = own(labels, key);
      return (value !== undefined && values.includes(value)) === (operator === 'In');
    };
  }
  if (operator === 'Exists' || operator === 'DoesNotExist') {
    if (values.length > 0) throw new DeriveError(`${field}.values is set; ${operator} takes none, so remove them`);
    return (labels) => (own(labels, key) !== undefined) === (operator === 'Exists');
  }
  throw new DeriveError(`${field}.operator is ${JSON.stringify(operator)}; use In, NotIn, Exists or DoesNotExist`);
}

/** In the syntax of kubectl and of the API server. It is empty if everything matches. */
export function selectorText(selector: LabelSelector | undefined): string {
  const expressions = (selector?.matchExpressions ?? []).map(({ key, operator, values = [] }) => {
    if (operator === 'Exists' || operator === 'DoesNotExist') return operator === 'Exists' ? key : `!${key}`;
    return `${key} ${operator.toLowerCase()} (${values.join()})`;
  });
  return [...labelTerms(selector?.matchLabels), ...expressions].join();
}

/** Reads kubectl's `--selector` syntax: `tier=web,zone notin (a,b),!legacy`. */
export function parseSelector(text: string): LabelSelector {
  const terms = text.trim() === '' ? [] : text.split(/,(?![^(]*\))/);
  const selector = { matchExpressions: terms.map((term) => parseTerm(term.trim())) };
  labelMatcher(selector);
  return selector;
}

function parseTerm(term: string): LabelRequirement {
  const match = /^(!?)\s*([^\s!=(),]+)(?:\s*(==?|!=)\s*([^\s!=(),]*)|\s+(in|notin)\s*\(([^()]*)\))?$/.exec(term);
  const [, not, key, equality, value, set, values] = match ?? [];
  if (key === undefined || (not && (equality ?? set))) {
    throw new DeriveError(
      `${JSON.stringify(term)} is no label selector; write key=value, key!=value, key in (a,b), key notin (a,b), key or !key`,
    );
  }
  if (equality) return { key, operator: equality === '!=' ? 'NotIn' : 'In', values: [value ?? ''] };
  if (set) return { key, operator: set === 'in' ? 'In' : 'NotIn', values: values?.split(',').map((v) => v.trim()) };
  return { key, operator: not ? 'DoesNotExist' : 'Exists' };
}
