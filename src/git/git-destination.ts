import { posix } from 'node:path';
import { DeriveError } from '../errors';
import type { CommitInfo, Destination, FileChange, OutputFiles } from '../output/destination';
import { isReadable, locate, MAX_FILE_BYTES } from '../output/layout';
import { Backoff, sleep } from '../time';
import { normalize } from './blobs';
import type { Clone } from './clone';
import { commitDate } from './commit-date';
import { CloneKeeper } from './clone-keeper';
import { UnknownRevision } from './failures';
import { isDefaultBranch, lastChange, recentCommits, resolveRevision } from './history';
import { branchRef, GitOptions, outputRoot } from './options';
import type { Delta } from './output-tree';

export type { GitOptions };

interface Position {
  /** Where the branch is on the remote. Undefined if it does not exist. */
  readonly tip: string | undefined;
  /** The parent of the next commit: the tip, or for a new branch that of the default branch, if there is one. */
  readonly base: string | undefined;
}

/** How often one write retries after others pushed outside the output, before the caller is told to plan again. */
const MAX_RACES = 30;
/** How often a push may be rejected as outdated although the branch has not moved, before that is an error. */
const MAX_STUCK = 5;
/** The ceiling is low, or a writer that keeps losing would wait ever longer while the winners do not wait at all. */
const RACE_BACKOFF = { minMs: 20, maxMs: 400 };

/** The output directory in a branch of a remote repository. */
export class GitDestination implements Destination {
  readonly location: string;
  readonly branch: string;
  readonly ref: string;
  /** The output directory, from the root of the repository. */
  readonly root: string;
  private readonly keeper: CloneKeeper;
  private readonly texts = new Map<string, string | null>();
  private position: Position | undefined;

  private constructor(private readonly options: GitOptions) {
    this.branch = options.branch;
    this.ref = branchRef(options.branch);
    this.root = outputRoot(options.path);
    this.keeper = new CloneKeeper(options);
    this.location = `${this.keeper.address.url} (${options.branch}:${this.root})`;
  }

  /** Checks the options and that git runs. The remote is first contacted by `refresh`. */
  static async open(options: GitOptions): Promise<GitDestination> {
    const destination = new GitDestination(options);
    await destination.keeper.use(() => Promise.resolve());
    return destination;
  }

  get files(): OutputFiles {
    return this.texts;
  }

  /** The tip of the branch as of the last `refresh` or `write`. Undefined while the branch does not exist. */
  get commit(): string | undefined {
    return this.position?.tip;
  }

  /** Commits that leave the output as it was move `commit`, but do not count as changes. */
  refresh(): Promise<boolean> {
    return this.keeper.use(async (clone) => {
      if (this.commit && (await clone.peek(this.ref)) === this.commit) return false;
      const { position, delta } = await this.fetch(clone);
      this.advance(position, delta);
      return delta.size > 0;
    });
  }

  /** With no changes there is no commit, but a branch that does not exist yet is created from the default branch. */
  async write(changes: readonly FileChange[], message: string): Promise<'written' | 'stale'> {
    return this.keeper.use(async (clone) => {
      const effective = changes.filter(({ path, text }) => this.texts.get(path) !== text);
      const unread = effective.find(({ path }) => this.texts.get(path) === null);
      if (unread) {
        throw new DeriveError(
          `Cannot write ${unread.path} in ${this.location}: a symlink, submodule, directory or oversized file is ` +
            'there. Remove or rename it.',
        );
      }
      if (effective.length === 0 && this.commit) return 'written';
      return this.land(clone, effective, message);
    });
  }

  /** The commit that last changed an output file. Undefined if there is no such file. */
  async history(path: string): Promise<CommitInfo | undefined> {
    if (this.position && !this.texts.has(path)) return undefined;
    return this.keeper.use((clone) => lastChange(clone, this.historyRef, locate(this.root, path)));
  }

  /** The latest commits of the branch. */
  recentCommits(): Promise<string[]> {
    return this.keeper.use((clone) => recentCommits(clone, this.ref));
  }

  isDefaultBranch(): Promise<boolean> {
    return this.keeper.use((clone) => isDefaultBranch(clone, this.ref));
  }

  /** The full id for a commit id (which may be abbreviated), a branch, a tag, or such as `HEAD~2`. */
  resolve(revision: string): Promise<string> {
    return this.keeper.use((clone) => this.commitOf(clone, revision));
  }

  /** When a commit that has been resolved was made, in ISO 8601. */
  dateOf(commit: string): Promise<string> {
    return this.keeper.use(async (clone) => commitDate(clone.repository.git, await this.commitOf(clone, commit)));
  }

  /** The output at any revision that `resolve` takes. */
  readAt(revision: string): Promise<OutputFiles> {
    return this.keeper.use(async (clone) => {
      const [commit, base] = [await this.commitOf(clone, revision), this.position?.base];
      const output = clone.output(this.root, this.options.hides);
      if (!base || !clone.has(base)) return output.read(commit);
      // Most files are as they are now, and need not be read again.
      return commit === base ? new Map(this.texts) : withDelta(new Map(this.texts), await output.diff(base, commit));
    });
  }

  /** The files of the whole repository that differ between two commits. Undefined unless the clone has both. */
  changedPaths(from: string, to: string): Promise<string[] | undefined> {
    return this.keeper.use(async (clone) => {
      if (!clone.has(from) || !clone.has(to)) return undefined;
      const listing = await clone.repository.git(['diff-tree', '-r', '-z', '--no-renames', '--name-only', from, to]);
      return listing.split('\0').slice(0, -1);
    });
  }

  /** Makes and signs a commit, and goes as far as sending it. Hooks and branch rules judge only a real push. */
  checkPushAccess(): Promise<void> {
    return this.keeper.use(async (clone) => {
      const { tip, base } = await this.find(clone);
      const commit = await clone.commit({ parent: base, changes: [], message: 'Check push access' });
      await clone.push(this.ref, commit, tip, { dryRun: true });
    });
  }

  /** Lends the clone for work on other branches, on the terms of `CloneKeeper.use`. */
  withClone<T>(task: (clone: Clone) => Promise<T>): Promise<T> {
    return this.keeper.use(task);
  }

  close(): Promise<void> {
    return this.keeper.close();
  }

  private get historyRef(): string {
    return this.position && !this.position.tip ? 'HEAD' : this.ref;
  }

  private async commitOf(clone: Clone, revision: string): Promise<string> {
    if (clone.has(revision)) return revision;
    const commit = await resolveRevision(clone, this.historyRef, revision);
    if (commit) return commit;
    throw new UnknownRevision(
      `${JSON.stringify(revision)} does not name one commit in ${this.keeper.address.url}; ` +
        'give a commit id as git log shows it, a branch, a tag, or such as HEAD~1.',
    );
  }

  private async land(clone: Clone, changes: readonly FileChange[], message: string): Promise<'written' | 'stale'> {
    const located = changes.map(({ path, text }) => ({ path: locate(this.root, path), text }));
    const backoff = new Backoff(RACE_BACKOFF);
    let position = this.position;
    if (!position || (position.base && !clone.has(position.base))) position = await this.catchUp(clone, changes);

    for (let races = 0, stuck = 0; position && races < MAX_RACES; races++) {
      const { tip, base } = position;
      const commit = changes.length > 0 ? await clone.commit({ parent: base, changes: located, message }) : base;
      if (!commit) return 'written';
      // The commit is a child of the tip that the lease names, so this can only be a fast-forward.
      const result = await clone.push(this.ref, commit, tip);
      if (result.landed) {
        // A file that has been passed on is another writer's from now on.
        const seen = (change: FileChange): ReturnType<typeof asRead> =>
          change.text !== undefined && this.options.hides?.(change.path, change.text) ? null : asRead(change);
        this.advance({ tip: commit, base: commit }, new Map(changes.map((change) => [change.path, seen(change)])));
        return 'written';
      }
      // The first loss only shows that someone wrote since we last looked. A second shows that they are writing now.
      if (races > 0) await sleep(backoff.next(), this.options.signal);
      position = await this.catchUp(clone, changes);
      stuck = position && position.tip === tip ? stuck + 1 : 0;
      if (stuck === MAX_STUCK) {
        throw new DeriveError(
          `Cannot update the branch of ${this.location}: ${result.words}. Nobody else has moved it; ` +
            'look on the git host for a stale lock, a full disk or a branch whose name clashes with it.',
        );
      }
    }
    return 'stale';
  }

  /**
   * Moves to the remote's tip if what was planned still holds there. It does if the output is the same, or if other
   * shards have only added and removed files that are not in our way. To plan again for those would lose every race.
   */
  private async catchUp(clone: Clone, changes: readonly FileChange[]): Promise<Position | undefined> {
    const { position, delta } = await this.fetch(clone);
    const ours = new Set(changes.flatMap(({ path }) => [path, posix.dirname(path)]));
    const isOthers = ([path, text]: [string, string | null | undefined]): boolean =>
      this.options.hides !== undefined && typeof (text ?? this.texts.get(path)) !== 'string' && !ours.has(path);
    if (![...delta].every(isOthers)) return undefined;
    this.advance(position, delta);
    return position;
  }

  private async find(clone: Clone): Promise<Position> {
    const tip = await clone.fetch(this.ref);
    return { tip, base: tip ?? (await clone.fetch('HEAD')) };
  }

  /** Where the branch is now, and how its output differs from `files`. */
  private async fetch(clone: Clone): Promise<{ position: Position; delta: Delta }> {
    const position = await this.find(clone);
    const [from, to] = [this.position?.base, position.base];
    const output = clone.output(this.root, this.options.hides);
    let delta: Delta = new Map();
    if (from === to) return { position, delta };

    if (from && to && clone.has(from)) {
      delta = await output.diff(from, to);
    } else {
      if (to) delta = await output.read(to);
      for (const path of this.texts.keys()) if (!delta.has(path)) delta.set(path, undefined);
    }
    for (const [path, text] of delta) if (this.texts.get(path) === text) delta.delete(path);
    return { position, delta };
  }

  private advance(position: Position, delta: Delta): void {
    this.position = position;
    withDelta(this.texts, delta);
  }
}

function withDelta(files: Map<string, string | null>, delta: Delta): OutputFiles {
  for (const [path, text] of delta) {
    if (text === undefined) files.delete(path);
    else files.set(path, text);
  }
  return files;
}

/** What reading the file back would give. */
function asRead({ path, text }: FileChange): string | null | undefined {
  if (text === undefined) return undefined;
  return isReadable(path) && Buffer.byteLength(text) <= MAX_FILE_BYTES ? normalize(text) : null;
}
