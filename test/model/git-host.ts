// A git host in memory, for the product's own `PullRequests`: branches, requests, and the clone that reads them.
import { outputPathOf } from '../../src/output/layout';
import type { Commit, Repository } from './repository';

export const ROOT = 'dist';

interface Request {
  readonly number: number;
  readonly url: string;
  readonly ref: string;
  readonly branch: string;
  state: 'open' | 'closed' | 'merged';
  title: string;
  body: string;
}

export class GitHost {
  readonly requests: Request[] = [];
  /** The requests' branches, and the refs under which the host keeps the commits of closed ones. */
  private readonly refs = new Map<string, Commit>();

  constructor(private readonly repository: Repository) {}

  /** As `Host`. */
  readonly api = {
    list: (branch, state) => {
      const found = this.requests.filter(
        (each) => each.branch === branch && (each.state === 'open') === (state === 'open'),
      );
      return found.reverse().map((each) => ({ ...each }));
    },
    create: async (branch, text) => {
      const number = this.requests.length;
      this.requests.push({
        ...text,
        number,
        url: `request/${number}`,
        ref: `refs/pull/${number}`,
        branch,
        state: 'open',
      });
      return { ...this.requests[number] };
    },
    edit: async (number, text) => ({ ...Object.assign(this.requests[number], text) }),
    close: async (number, text) => this.close(Object.assign(this.requests[number], text), 'closed'),
    merge: async (number) => void (await this.merge(this.requests[number])),
  };

  /** As much of `Clone` as a `Branch` uses. */
  readonly clone = {
    has: () => true,
    peek: async (ref) => this.refs.get(ref)?.id,
    fetch: async (ref) => this.refs.get(ref)?.id,
    commit: async ({ parent, changes }) => {
      const inOutput = changes.map(({ path, text }) => ({ path: outputPathOf(ROOT, path), text }));
      return (await this.repository.commitOn(this.commit(parent), inOutput)).id;
    },
    push: async (ref, id, expected) => {
      if (this.refs.get(ref)?.id !== expected) return { landed: false };
      if (id) this.refs.set(ref, this.commit(id));
      else this.refs.delete(ref);
      return { landed: true };
    },
    output: () => ({
      diff: async (from, to) => new Map(diff(this.commit(from), this.commit(to)).map(({ path, text }) => [path, text])),
    }),
    repository: {
      git: async ([command, ...args]) => {
        const tip = this.commit(args.at(-1));
        if (command === 'rev-list') return `${tip.id} ${tip.parent.id}`;
        return diff(tip.parent, tip).reduce((names, { path }) => `${names}${path}\0`, '');
      },
    },
  };

  /** The open requests, or that of one kind. */
  open(kind = ''): Request[] {
    return this.requests.filter(({ state, branch }) => state === 'open' && branch.endsWith(kind));
  }

  changesOf(request: Request) {
    const tip = this.tipOf(request);
    return tip ? diff(tip.parent, tip) : [];
  }

  /** Unless it conflicts with the base. */
  async merge(request: Request): Promise<boolean> {
    const { files } = this.repository.head;
    const changes = this.changesOf(request);
    if (changes.some(({ path, before, text }) => ![before, text].includes(files.get(path)))) return false;
    await this.repository.push(changes);
    this.close(request, 'merged');
    return true;
  }

  close(request: Request, state: Request['state']): void {
    request.state = state;
    if (this.tipOf(request)) this.refs.set(request.ref, this.tipOf(request));
  }

  reopen(url: string): void {
    const request = this.requests.find((each) => each.url === url);
    if (this.open(request.branch).length === 0) request.state = 'open';
  }

  private tipOf({ branch }: Request): Commit | undefined {
    return this.refs.get(`refs/heads/${branch}`);
  }

  private commit(id: string): Commit {
    return this.repository.commits.get(id);
  }
}

export function diff(from: Commit, to: Commit) {
  return [...new Set([...from.files.keys(), ...to.files.keys()])]
    .map((path) => ({ path, before: from.files.get(path), text: to.files.get(path) }))
    .filter(({ before, text }) => before !== text);
}
