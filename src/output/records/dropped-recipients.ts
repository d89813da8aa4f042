// Records whom `rekey` has dropped. A writer with older settings, or a file from before, would otherwise bring them back.
import { DeriveError } from '../../errors';
import { isRecord } from '../../json';
import { parseYaml } from '../../yaml/parse';
import { toYaml } from '../../yaml/stringify';
import type { FileChange, OutputFiles } from '../destination';
import { KEYS_PREFIX } from '../layout';

/** Appliers pass over its extension. */
export const DROPPED_FILE = `${KEYS_PREFIX}recipients.refusal`;
const INTRODUCTION = '# "cdk8s-derive rekey" has dropped these recipients, and nothing else encrypts for them again.\n';
const EVERYWHERE = 'everywhere';

/** Paths are listed for a recipient that other files still have. */
type Extent = typeof EVERYWHERE | ReadonlySet<string>;

/** The recipients of one file before `rekey`, and after. */
export interface RekeyedFile {
  readonly path: string;
  readonly before: readonly string[];
  readonly after: readonly string[];
}

export class DroppedRecipients {
  private readonly extents: ReadonlyMap<string, Extent>;

  /** Throws if the text is damaged. */
  constructor(readonly text: string | null | undefined) {
    this.extents = text ? extentsIn(text) : new Map();
  }

  static in(files: OutputFiles): DroppedRecipients {
    return new DroppedRecipients(files.get(DROPPED_FILE));
  }

  has(recipient: string, path: string): boolean {
    const extent = this.extents.get(recipient);
    return extent === EVERYWHERE || extent?.has(path) === true;
  }

  /** What a `rekey` changes in the record. A recipient that it gives to a file is no longer dropped there. */
  changeAfter(files: readonly RekeyedFile[]): FileChange | undefined {
    const dropped = new Map<string, string | string[]>();
    for (const name of new Set([...this.extents.keys(), ...files.flatMap(({ before }) => before)])) {
      const without = files.filter(({ after }) => !after.includes(name));
      const wasListed = (path: string): boolean => this.extents.get(name) !== EVERYWHERE && this.has(name, path);
      const paths = without.filter(({ path, before }) => before.includes(name) || wasListed(path));
      if (without.length === files.length) dropped.set(name, EVERYWHERE);
      else if (paths.length > 0) dropped.set(name, [...new Set(paths.map(({ path }) => path))].sort());
    }
    const text = dropped.size > 0 ? INTRODUCTION + toYaml({ dropped: Object.fromEntries(dropped) }) : undefined;
    return text === (this.text ?? undefined) ? undefined : { path: DROPPED_FILE, text };
  }
}

function extentsIn(text: string): Map<string, Extent> {
  const damaged = (cause?: unknown): DeriveError =>
    new DeriveError(`${DROPPED_FILE} is damaged: it must list recipients under "dropped"; restore it from git`, {
      cause,
    });
  let record: unknown;
  try {
    record = parseYaml(text, DROPPED_FILE)[0]?.value;
  } catch (error) {
    throw damaged(error);
  }
  const dropped = isRecord(record) ? (record.dropped ?? {}) : undefined;
  if (!isRecord(dropped)) throw damaged();
  return new Map(
    Object.entries(dropped).map(([name, extent]): [string, Extent] => {
      if (Array.isArray(extent)) return [name, new Set(extent.map(String))];
      if (extent === EVERYWHERE) return [name, EVERYWHERE];
      throw damaged();
    }),
  );
}
