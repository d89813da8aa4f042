import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DeriveError, messageOf } from '../errors';
import { shared } from '../json';
import { shortHash } from '../output/layout';
import type { Address } from './address';
import { cloneError, CloneError, otherHashError, refusal, remoteError } from './failures';
import { commitMessage, importCommit, type NewCommit } from './fast-import';
import { parseAuthor, type Author, type CloneOptions, type GitOptions } from './options';
import { OutputTree } from './output-tree';
import { wordsOf, type Result } from './process';
import { REMOTE, Repository } from './repository';
import { Signer } from './signing';

/** A push lands, or loses to another writer. `words` are git's, in case the ref turns out not to have moved. */
export type PushResult = { readonly landed: true } | { readonly landed: false; readonly words: string };

/** The server cannot serve a clone without blobs. */
export class FilterError extends CloneError {}

/** What git itself asks for on `--unshallow`. */
export const FULL_DEPTH = 0x7fffffff;

const SHA256_LENGTH = 64;
const FILTER = 'blob:none';
const FILTER_REFUSED = /filter '.*' not supported/;
const OBJECT_REFUSED = /unadvertised object|not our ref/;
/** Seen by the client, or by a server when two pushes overlap. The code is that of Azure DevOps. */
const LOST_RACE =
  /\((stale info|fetch first|non-fast-forward|failed to (update ref|lock|delete))|cannot lock ref|incorrect old value|reference already exists|TF401028/;

/** A shallow clone that holds only the blobs that were read. Get one from `CloneKeeper`, which repairs it. */
export class Clone {
  /** How many commands have added objects. */
  growth = 0;
  private readonly commits = new Set<string>();
  private readonly author: Author;
  private readonly signer: Signer | undefined;

  private constructor(
    readonly repository: Repository,
    private readonly address: Address,
    private readonly options: CloneOptions,
    private readonly filtered: boolean,
  ) {
    this.author = options.author ? parseAuthor(options.author) : repository.defaultAuthor;
    this.signer = options.signingKey ? new Signer(options.signingKey, options, repository.scratch) : undefined;
  }

  static async create(address: Address, options: CloneOptions, filtered: boolean): Promise<Clone> {
    return new Clone(await Repository.create(address, options), address, options, filtered);
  }

  /** Whether this clone fetched or made the commit. One from before a repair has to be fetched again. */
  has(commit: string): boolean {
    return this.commits.has(commit);
  }

  output(root: string, hides?: GitOptions['hides']): OutputTree {
    return new OutputTree(root, this.repository.git, (ids) => this.fetchBlobs(ids), hides);
  }

  /** Where `refs/heads/...` or `HEAD` is on the remote, without fetching it. */
  async peek(ref: string): Promise<string | undefined> {
    // With --heads the server does not list its tags and pull requests.
    const result = await this.repository.connect(['ls-remote', ...(ref === 'HEAD' ? [] : ['--heads']), REMOTE, ref]);
    if (!result.ok) throw this.failure('read', result);
    const row = result.stdout.split('\n').find((line) => line.endsWith(`\t${ref}`));
    const id = row?.split('\t')[0];
    if (id?.length === SHA256_LENGTH) throw otherHashError(this.address);
    return id;
  }

  /** Where `HEAD` is on the remote, and the ref of its branch if the host tells that. */
  async head(): Promise<{ commit?: string; branch?: string }> {
    const result = await this.repository.connect(['ls-remote', '--symref', REMOTE, 'HEAD']);
    if (!result.ok) throw this.failure('read', result);
    const { stdout } = result;
    return { commit: /^(\w+)\tHEAD$/m.exec(stdout)?.[1], branch: /^ref: (\S+)\tHEAD$/m.exec(stdout)?.[1] };
  }

  /** Fetches a ref, `HEAD` or a full commit id, and returns its id, or undefined if the remote has no such thing. */
  async fetch(ref: string, depth = 1): Promise<string | undefined> {
    // The local ref tells the server next time what we have. Its name is hashed, as `a` and `a/b` cannot both exist.
    const result = await this.download([`--depth=${depth}`, REMOTE, `+${ref}:refs/derive/${shortHash(ref)}`]);
    if (!result.ok) {
      if (/couldn't find remote ref/.test(result.stderr)) return undefined;
      if (/^[\da-f]{40}$/i.test(ref) && OBJECT_REFUSED.test(result.stderr)) return undefined;
      throw this.failure('fetch from', result);
    }
    const fetched = await readFile(join(this.repository.directory, 'FETCH_HEAD'), 'latin1').catch(messageOf);
    const id = /^[\da-f]{40}/.exec(fetched)?.[0];
    if (!id) throw cloneError(`fetch from ${this.address.url}`, `git did not record what it fetched ${fetched}`);
    this.commits.add(id);
    return id;
  }

  /** Fetches the whole history of every branch. */
  async fetchAll(): Promise<void> {
    const result = await this.download(['--prune', `--depth=${FULL_DEPTH}`, REMOTE, '+refs/heads/*:refs/all/*']);
    if (!result.ok) throw this.failure('fetch from', result);
  }

  private async fetchBlobs(ids: readonly string[]): Promise<void> {
    // If the fetch listed the commits that we have, the server would assume that we have their blobs too.
    const settings = ['fetch.negotiationAlgorithm=noop'];
    const result = await this.download(['--no-write-fetch-head', '--stdin', REMOTE], settings, `${ids.join('\n')}\n`);
    if (result.ok) return;
    if (this.filtered && OBJECT_REFUSED.test(result.stderr)) throw new FilterError(wordsOf(result.stderr));
    throw this.failure('fetch files from', result);
  }

  private async download(args: readonly string[], settings: readonly string[] = [], input?: string): Promise<Result> {
    // This fails if the commit of a ref is damaged. An older git, such as 2.34, would start a fetch for that commit,
    // which would start another, and so on until the time-out.
    if (this.filtered && this.growth > 0) await this.repository.git(['for-each-ref', '--format=%(objecttype)']);
    this.growth++;
    const fetch = ['fetch', '--quiet', '--no-tags'];
    if (!this.filtered) return this.repository.connect([...fetch, ...args], settings, input);
    // Given here, git does not save these, and other commands do not fetch missing blobs one by one.
    const partial = [`remote.${REMOTE}.promisor=true`, `remote.${REMOTE}.partialCloneFilter=${FILTER}`];
    return this.repository.connect([...fetch, `--filter=${FILTER}`, ...args], [...partial, ...settings], input);
  }

  /** Makes a commit, signed if there is a key, and returns its id. */
  async commit(commit: NewCommit): Promise<string> {
    this.growth++;
    const unsigned = await importCommit(this.repository.git, commit, this.author);
    const id = this.signer ? await this.sign(unsigned, commit, this.signer) : unsigned;
    // The id is cut from git's answer, which has a line for each file, and would keep all of that in memory.
    this.commits.add(shared(id));
    return id;
  }

  private async sign(unsigned: string, { parent, message }: NewCommit, signer: Signer): Promise<string> {
    const key = await signer.key();
    const { name, email } = this.author;
    const identity = {
      GIT_AUTHOR_NAME: name,
      GIT_AUTHOR_EMAIL: email,
      GIT_COMMITTER_NAME: name,
      GIT_COMMITTER_EMAIL: email,
    };
    const command = ['commit-tree', `--gpg-sign=${key.id}`, ...(parent ? ['-p', parent] : []), `${unsigned}^{tree}`];
    const { ok, stdout, stderr } = await this.repository.run(['-c', `gpg.format=${key.format}`, ...command], {
      env: { ...identity, ...key.env },
      input: commitMessage(message),
      what: 'Signing the commit',
    });
    if (ok) return stdout.trim();
    throw new DeriveError(
      `Cannot sign the commit with ${this.options.signingKey}: ${wordsOf(stderr)}. ` +
        'Give a secret key that has not expired, and has no passphrase or is unlocked in an agent.',
    );
  }

  /**
   * Moves a ref of the remote, but only if it is still at `expected`. Undefined stands for a ref that does not exist,
   * so `commit` undefined deletes it. Throws when the remote refuses.
   */
  async push(
    ref: string,
    commit: string | undefined,
    expected: string | undefined,
    { dryRun = false } = {},
  ): Promise<PushResult> {
    const flags = ['--porcelain', `--force-with-lease=${ref}:${expected ?? ''}`, ...(dryRun ? ['--dry-run'] : [])];
    const result = await this.repository.connect(['push', ...flags, REMOTE, `${commit ?? ''}:${ref}`]);
    if (result.ok) return { landed: true };

    const [, verdict, reason = ''] = /^!\t\S*\t\[(.*?)\] ?(.*)$/m.exec(result.stdout) ?? [];
    const words = `${result.stderr}\n${reason}`;
    if (verdict?.endsWith('rejected')) {
      if (LOST_RACE.test(words)) return { landed: false, words: wordsOf(words) };
      if (!/unpack|missing necessary objects|shallow update/.test(reason)) throw refusal(ref, this.address, words);
    }
    throw this.failure('push to', { ...result, stderr: words });
  }

  private failure(verb: string, { stderr }: Result): DeriveError {
    if (this.filtered && FILTER_REFUSED.test(stderr)) return new FilterError(wordsOf(stderr));
    return remoteError(verb, stderr, this.address, this.options);
  }
}
