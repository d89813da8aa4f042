// Reads YAML as kubectl does. The text may be a Secret or a key, so no error quotes it.
import { FAILSAFE_SCHEMA, loadAll, Type, YAMLException, type LoadOptions, type State } from 'js-yaml';
import { DeriveError } from '../errors';
import { isRecord } from '../json';
import type { ItemLines, ParsedDocument } from './documents';
import { MAX_EXPANSION_FACTOR, MAX_MERGED_KEYS, MAX_NESTING, MIN_EXPANSION_BYTES } from './limits';
import { numberKey, resolveScalar, type Scalar } from './scalars';

export const TEMPLATE_PROBLEM = 'this is an unrendered template; render it first, as with `helm template`';
export const NESTING_PROBLEM = `maps and lists nest deeper than the limit of ${MAX_NESTING} levels; flatten them`;
const EXPANSION_PROBLEM = 'aliases expand beyond the limit; write the values out, or use fewer aliases';

/** js-yaml's reasons that quote the text or name its own options, and what we say instead. */
const REWORDED: readonly (readonly [RegExp, string])[] = [
  [/maxDepth/, NESTING_PROBLEM],
  [/maxTotalMergeKeys/, EXPANSION_PROBLEM],
  [/^unidentified alias/, 'an alias has no anchor before it in its document; quote a value that starts with "*"'],
  [/\btag\b/i, 'a tag is unknown or does not fit its value; quote a value that starts with "!"'],
  [/^duplicated mapping key/, 'a key appears twice in one map; remove one, or put "---" between two objects'],
  [/^unexpected end/, 'a quote or bracket is never closed; close it, or check whether the file is cut off'],
  [/^tab characters/, 'a tab is used for indentation; use spaces'],
];

/** Lines that come with text pasted from elsewhere, and explain an error at or after them. */
const PASTED: readonly (readonly [RegExp, string])[] = [
  [/^```/, 'this is a Markdown fence; remove it'],
  [/^\/[/*]/, 'neither YAML nor JSON has comments like this one; remove it'],
  [/^[ -]*(?:[\w./-]+:)?\u00a0/, 'there is a no-break space here; replace it with a space'],
  [/^<{7} /, 'this is a merge conflict; resolve it'],
];

const TAG = 'tag:yaml.org,2002:';
const MERGE_TAG = `${TAG}merge`;
const PLAIN_TAG = `${TAG}plain`;
/** What one value is taken to weigh, besides its text, when aliases are expanded. */
const VALUE_BYTES = 8;
/** The bracket that opens a map or list, after any comments, anchor and tag. */
const FLOW_START = /(?:\s|#.*\n|[&!]\S*\s)*[[{]/y;
/** List items are no deeper than this, by js-yaml's count. */
const ITEM_DEPTH = 5;

/** The latest plain scalar that was no string. js-yaml resolves, constructs and reports a node in three calls. */
let plainText = '';
let plainValue: Scalar = null;

function tagged(name: string, type: string): Type {
  return new Type(TAG + name, {
    kind: 'scalar',
    resolve: (text: string | null) => typeof resolveScalar(text || '~') === type,
    construct: (text: string | null) => resolveScalar(text || '~'),
  });
}

const SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    new Type(PLAIN_TAG, {
      kind: 'scalar',
      resolve: (text: string | null) => typeof (plainValue = resolveScalar((plainText = text ?? '~'))) !== 'string',
      construct: () => plainValue,
    }),
    new Type(MERGE_TAG, { kind: 'scalar', resolve: (text) => text === '<<' }),
  ],
  explicit: [
    tagged('null', 'object'),
    tagged('bool', 'boolean'),
    tagged('int', 'number'),
    tagged('float', 'number'),
    new Type(`${TAG}timestamp`, { kind: 'scalar' }),
    new Type(`${TAG}binary`, {
      kind: 'scalar',
      resolve: (text: string | null) => /^[A-Za-z\d+/=\s]*$/.test(text ?? ''),
      construct: (text: string | null) => Buffer.from(text ?? '', 'base64').toString(),
    }),
  ],
});

export interface ParseOptions {
  readonly itemLines?: ItemLines;
  /** Lets a map repeat a key, as Helm does and many charts rely on. */
  readonly lastKeyWins?: boolean;
}

/** The documents that are not empty. `name` is for errors. */
export function parseYaml(text: string, name: string, { itemLines, lastKeyWins }: ParseOptions = {}): ParsedDocument[] {
  const reader = new Reader(text, name, itemLines);
  const options: LoadOptions & Record<'maxDepth' | 'maxTotalMergeKeys', number> = {
    schema: SCHEMA,
    json: lastKeyWins,
    // js-yaml also counts the scalar at the bottom, and a try at reading that scalar as a key.
    maxDepth: MAX_NESTING + 2,
    maxTotalMergeKeys: MAX_MERGED_KEYS,
    listener: (event, state) => (event === 'open' ? reader.open(state) : reader.close(state as NodeState)),
  };
  try {
    loadAll(text, null, options);
  } catch (error) {
    // The exception holds the whole text, so it is not kept as the cause.
    throw error instanceof YAMLException ? reader.syntaxError(error) : error;
  }
  return reader.documents;
}

/** The value of a text's first document, with scalars as kubectl reads them. An error never quotes the text. */
export function fromYaml(text: string): unknown {
  return parseYaml(text, 'YAML')[0]?.value;
}

type NodeState = Omit<State, 'kind' | 'result'> & {
  kind: string | null;
  result: unknown;
  tag: string | null;
  anchor: string | null;
};

/** Stands for a `<<` whose value is yet to come. */
const MERGE = Symbol('<<');

interface Extent {
  readonly bytes: number;
  readonly levels: number;
}

/** Follows js-yaml from node to node, to note lines and to refuse what JSON cannot hold. */
class Reader {
  readonly documents: ParsedDocument[] = [];
  private readonly openLines: number[] = [];
  /** Where each open node starts, or the white space before it. */
  private readonly openPositions: number[] = [];
  /** The keys so far of each open map, by depth. Only a text with a merge key needs them. */
  private readonly keys: (string | typeof MERGE)[][] | undefined;
  private hasAlias = false;
  private expandedBytes = 0;

  constructor(
    private readonly text: string,
    private readonly name: string,
    private readonly itemLines: ItemLines | undefined,
  ) {
    this.keys = text.includes('<<') ? [] : undefined;
  }

  open({ input, position, line }: State): void {
    this.openLines.push(line + 1);
    this.openPositions.push(position);
    // `{{ .Values.name }}` is valid YAML: a map whose key is a map.
    if (input[position] === '{' && input[position - 1] === '{') throw this.error(line + 1, TEMPLATE_PROBLEM);
  }

  close(state: NodeState): void {
    const line = this.openLines.pop() ?? 1;
    const depth = this.openLines.length;
    const { result } = state;
    this.checkPunctuation(state, this.openPositions.pop() ?? 0);
    if (state.kind === null && result !== null) this.hasAlias = true;
    if (depth === 0) this.endDocument(result, line);
    if (this.keys) this.checkMerge(this.keys, state, depth, line);
    if (typeof result === 'string') return;
    if (typeof result === 'number' && !Number.isFinite(result)) {
      throw this.error(line, 'JSON has no infinity or NaN; quote the value');
    }
    if (isKey(state)) {
      if (typeof result === 'object') throw this.error(line, 'a key is null, a list or a map; quote it');
      if (typeof result === 'number' && state.tag === PLAIN_TAG) state.result = numberKey(plainText, result);
    } else if (this.itemLines && state.kind === 'mapping' && depth > 0 && depth < ITEM_DEPTH) {
      if (Object.hasOwn(result as object, 'metadata')) this.itemLines.set(result, line);
    }
  }

  syntaxError({ reason, mark }: YAMLException): DeriveError {
    const lines = this.text.split('\n', mark.line + 1);
    // An error that follows from a template shows on its line, or on the next.
    const template = lines.findLastIndex((each) => /^\s*\{%|(?:^|[:-] )\s*\{\{/.test(each));
    if (template >= 0 && template >= mark.line - 1) return this.error(template + 1, TEMPLATE_PROBLEM);
    for (const [pattern, problem] of PASTED) {
      const found = lines.findIndex((each) => pattern.test(each));
      if (found >= 0) return this.error(found + 1, problem);
    }
    const reworded = REWORDED.find(([pattern]) => pattern.test(reason))?.[1];
    return this.error(lines.length, reworded ?? `this is not valid YAML (${reason}); correct it`);
  }

  /** kubectl's parser is older than YAML 1.2, and gives `?` and `:` another meaning in these places. */
  private checkPunctuation({ input, position, anchor, kind, line }: NodeState, start: number): void {
    if (anchor && /^[\w-]+[?:%@`]/.test(anchor)) {
      throw this.error(line + 1, 'tools disagree on where this anchor ends; name it with letters, digits, "-" and "_"');
    }
    if (kind !== 'scalar' || (input[start] !== '?' && input[position] !== ':')) return;
    const endsInColon = /^[^\s"']:[,\]}]/.test(input.slice(position - 1, position + 2));
    if (input[start] !== '?' && !endsInColon) return;
    FLOW_START.lastIndex = this.openPositions.at(-1) ?? start;
    if (!FLOW_START.test(input)) return;
    throw this.error(
      line + 1,
      'tools disagree on this "?" or ":" inside brackets; put a space after it, or quote the text',
    );
  }

  /** kubectl lets a merge override the keys above it, and YAML, like kustomize, says that it does not. */
  private checkMerge(all: (string | typeof MERGE)[][], state: NodeState, depth: number, line: number): void {
    all.length = depth + 1;
    const keys = (all[depth] ??= []);
    if (isKey(state)) {
      const key = state.result as Scalar | object;
      if (typeof key !== 'object') keys.push(state.tag === MERGE_TAG ? MERGE : String(key));
    } else if (keys.at(-1) === MERGE) {
      keys.pop();
      const sources = [state.result].flat().filter(isRecord);
      if (!sources.some((source) => keys.some((key) => Object.hasOwn(source, key)))) return;
      throw this.error(line, 'a merge repeats a key above it, and tools disagree on which wins; put "<<" first');
    }
  }

  private endDocument(value: unknown, line: number): void {
    if (this.hasAlias) {
      this.expandedBytes += this.measure(value, 0, new Map(), line).bytes;
      const limit = Math.max(MIN_EXPANSION_BYTES, MAX_EXPANSION_FACTOR * this.text.length);
      if (this.expandedBytes > limit) throw this.error(line, EXPANSION_PROBLEM);
      this.hasAlias = false;
    }
    if (value !== null) this.documents.push({ value, line });
  }

  /** The size of a value with its aliases expanded, in time linear in the text. A cycle shows as endless nesting. */
  private measure(value: unknown, depth: number, known: Map<object, Extent>, line: number): Extent {
    if (typeof value !== 'object' || value === null) {
      return { bytes: VALUE_BYTES + (typeof value === 'string' ? value.length : 0), levels: 0 };
    }
    let extent = known.get(value);
    if (depth + (extent?.levels ?? 1) > MAX_NESTING) throw this.error(line, NESTING_PROBLEM);
    if (extent) return extent;
    let [bytes, levels] = [VALUE_BYTES, 0];
    for (const [key, child] of Object.entries(value)) {
      const inner = this.measure(child, depth + 1, known, line);
      bytes += inner.bytes + (Array.isArray(value) ? 0 : key.length);
      levels = Math.max(levels, inner.levels);
    }
    known.set(value, (extent = { bytes, levels: levels + 1 }));
    return extent;
  }

  private error(line: number, problem: string): DeriveError {
    return new DeriveError(`${this.name}:${line}: ${problem}`);
  }
}

/** Whether the node that just ended is followed by a key's colon. */
function isKey({ input, position }: NodeState): boolean {
  let next = position;
  while (input[next] === ' ') next++;
  return input[next] === ':' && (input[next + 1] === ' ' || input[next + 1] === '\n');
}
