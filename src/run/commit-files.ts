// The output at the commits that verdicts name.
import { UnknownRevision } from '../git/failures';
import type { OutputFiles } from '../output/destination';
import { unitFolderOf } from '../output/unit-files';
import { append } from '../maps';

/** A replica of the git host may only have been behind. */
const UNKNOWN_MS = 120_000;

/**
 * Each of a thousand units can be at a commit of its own, so of a unit's commit only the unit's folders are kept.
 * Whatever has not been asked for between two calls of `sweep` is dropped.
 */
export class CommitFiles {
  private known = new Map<string, OutputFiles>();
  private used = new Map<string, OutputFiles>();
  /** Looking for a commit that the repository lacks takes several fetches, so that is not done in every round. */
  private readonly unknown = new Map<string, { readonly error: UnknownRevision; readonly untilMs: number }>();
  private readonly byFolder = new WeakMap<OutputFiles, ReadonlyMap<string | undefined, [string, string | null][]>>();

  constructor(private readonly read: (commit: string) => Promise<OutputFiles>) {}

  /** The files in some folders of the output, or all of them. Throws if the commit cannot be read. */
  async at(commit: string, folders?: readonly string[]): Promise<OutputFiles> {
    const key = [commit, ...(folders ?? [])].join(' ');
    let files = this.known.get(key);
    if (!files) {
      const whole = this.known.get(commit) ?? (await this.readUnlessUnknown(commit));
      files = folders ? this.only(folders, whole) : whole;
      this.known.set(commit, whole).set(key, files);
    }
    this.used.set(key, files);
    return files;
  }

  sweep(): void {
    [this.known, this.used] = [this.used, new Map<string, OutputFiles>()];
  }

  private async readUnlessUnknown(commit: string): Promise<OutputFiles> {
    for (const [each, { untilMs }] of this.unknown) if (untilMs < performance.now()) this.unknown.delete(each);
    const failure = this.unknown.get(commit);
    if (failure) throw failure.error;
    return this.read(commit).catch((error: unknown) => {
      if (error instanceof UnknownRevision)
        this.unknown.set(commit, { error, untilMs: performance.now() + UNKNOWN_MS });
      throw error;
    });
  }

  private only(folders: readonly string[], whole: OutputFiles): OutputFiles {
    let groups = this.byFolder.get(whole);
    if (!groups) {
      const found = new Map<string | undefined, [string, string | null][]>();
      for (const file of whole) {
        const folder = unitFolderOf(file[0]);
        append(found, folder, file);
      }
      this.byFolder.set(whole, (groups = found));
    }
    return new Map(folders.flatMap((folder) => groups.get(folder) ?? []));
  }
}
