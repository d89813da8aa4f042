// Reads and writes the small YAML files in which the output keeps our state. Anyone who can push can edit them.
import { DeriveError, messageOf } from '../../errors';
import { deepFreeze } from '../../json';
import type { Schema } from '../../kube/kinds';
import { schemaProblems } from '../../kube/schema/schema';
import { parseYaml } from '../../yaml/parse';
import { toYaml } from '../../yaml/stringify';

/** A round compares a few versions of a file: the merged one, the proposed one and its own. */
const CACHED_TEXTS = 4;

export interface StateFileProps<T> {
  /** The comment on the first line. */
  readonly header: string;
  /** A field that it does not name is a problem. One that is null passes as absent. */
  readonly schema: Schema;
  /** What deleting the file does, if that is a remedy for damage, as in `start a new budget`. */
  readonly deleteTo?: string;
  /** Throws if the content, which has not been checked yet, is of a later version. */
  readonly checkVersion?: (content: unknown) => void;
  /** What is wrong with content that fits the schema. */
  readonly problemOf?: (content: T) => string | undefined;
}

export class StateFile<T extends object> {
  /** By text, the latest last. A file can have thousands of entries, and rarely changes. */
  private readonly cache = new Map<string, T>();

  constructor(private readonly props: StateFileProps<T>) {}

  /** Undefined if there is no file. Throws if it is damaged. The content is frozen, since callers share it. */
  read(path: string, text: string | null | undefined): T | undefined {
    if (text === undefined) return undefined;
    if (text === null) throw this.damaged(path, 'it cannot be read as a file');
    const content = this.cache.get(text) ?? this.parse(path, text);
    this.cache.delete(text);
    this.cache.set(text, content);
    for (const oldest of [...this.cache.keys()].slice(0, -CACHED_TEXTS)) this.cache.delete(oldest);
    return content;
  }

  text(content: T): string {
    return `# ${this.props.header}\n${toYaml(content)}`;
  }

  private parse(path: string, text: string): T {
    const { schema, checkVersion, problemOf } = this.props;
    let content: unknown;
    try {
      content = parseYaml(text, path)[0]?.value ?? {};
    } catch (error) {
      throw this.damaged(path, messageOf(error), error);
    }
    checkVersion?.(content);
    const problem = schemaProblems(content, schema, { unknownFields: 'refuse' })[0] ?? problemOf?.(content as T);
    if (problem) throw this.damaged(path, problem);
    return deepFreeze(content as T);
  }

  private damaged(path: string, problem: string, cause?: unknown): DeriveError {
    const { deleteTo } = this.props;
    const remedy = `restore it from git${deleteTo ? `, or delete it to ${deleteTo}` : ''}`;
    return new DeriveError(`${path} is damaged (${problem}); ${remedy}`, { cause });
  }
}

/** For `problemOf`. A schema checks only the form of a time. */
export function timeProblem(times: readonly string[]): string | undefined {
  const wrong = times.find((time) => Number.isNaN(Date.parse(time)));
  return wrong === undefined ? undefined : `${JSON.stringify(wrong)} is not a time`;
}
