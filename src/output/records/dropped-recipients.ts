// Records whom `rekey` has dropped. A writer with older settings, or a file from before, would otherwise bring them back.
import type { FileChange, OutputFiles } from '../destination';
import { MARKER_FILE } from '../layout';
import { StateFile } from './state-file';

export const DROPPED_FILE = `${MARKER_FILE}.recipients`;
const EVERYWHERE = 'everywhere';

/** Paths are listed for a recipient that other files still have. */
type Extent = typeof EVERYWHERE | ReadonlySet<string>;

const FILE = new StateFile<{ readonly dropped?: Readonly<Record<string, typeof EVERYWHERE | readonly string[]>> }>({
  header: '"cdk8s-derive rekey" has dropped these recipients, and nothing else encrypts for them again.',
  schema: {
    type: 'object',
    properties: { dropped: { type: 'object', additionalProperties: { items: { type: 'string' } } } },
  },
  problemOf({ dropped }) {
    const [name] = Object.entries(dropped ?? {}).find(([, each]) => each !== EVERYWHERE && !Array.isArray(each)) ?? [];
    return name === undefined ? undefined : `${name} is neither "${EVERYWHERE}" nor a list of paths`;
  },
});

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
    const dropped = Object.entries(FILE.read(DROPPED_FILE, text)?.dropped ?? {});
    this.extents = new Map(dropped.map(([name, extent]) => [name, extent === EVERYWHERE ? extent : new Set(extent)]));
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
    const dropped = new Map<string, typeof EVERYWHERE | string[]>();
    for (const name of new Set([...this.extents.keys(), ...files.flatMap(({ before }) => before)])) {
      const without = files.filter(({ after }) => !after.includes(name));
      const wasListed = (path: string): boolean => this.extents.get(name) !== EVERYWHERE && this.has(name, path);
      const paths = without.filter(({ path, before }) => before.includes(name) || wasListed(path));
      if (without.length === files.length) dropped.set(name, EVERYWHERE);
      else if (paths.length > 0) dropped.set(name, [...new Set(paths.map(({ path }) => path))].sort());
    }
    const text = dropped.size > 0 ? FILE.text({ dropped: Object.fromEntries(dropped) }) : undefined;
    return text === this.text ? undefined : { path: DROPPED_FILE, text };
  }
}
