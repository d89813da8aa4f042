// GitHub's and GitLab's REST APIs for pull requests, as their docs give them, over a real repository.
import { createVerify, type KeyObject } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { git } from '../support/git';
import { serveGit } from '../support/git-server';
import { remote } from './fixtures';
import { tempDir } from '../support/temp';

export interface Pull {
  number: number;
  branch: string;
  base: string;
  fork?: boolean;
  state: 'open' | 'closed' | 'merged';
  title: string;
  body: string;
}

export type Reply = [status: number, body?: unknown, headers?: Record<string, string>];

/** Hosts may send fewer than were asked for. So few that every test pages. */
const PAGE_SIZE = 2;

export class MockHost {
  readonly repo = remote({ 'README.md': 'Hello\n' });
  readonly pulls: Pull[] = [];
  /** As in `POST /pulls`. */
  readonly calls: string[] = [];
  token = 'secret-token';
  /** Whether the branch's rules let a request be merged. */
  checksPass = true;
  /** The rules of GitHub's rulesets for `main`. Without any, it answers as a server that has no rulesets. */
  rules?: { type: string; parameters?: { allowed_merge_methods: string[] } }[];
  /** GitLab's setting for the project, and the role of the token. */
  squashOption = 'default_off';
  role: 'Developer' | 'Maintainer' = 'Maintainer';
  /** What the last call to merge asked for. */
  mergeOptions?: object;
  /** The public key of the one App, and how long its tokens last. */
  app?: { key: KeyObject; lifeMs: number };
  /** Sees each call first. A reply takes the place of the real one. */
  intercept?: (call: string) => Reply | 'hang' | void;
  origin = '';
  private readonly server = createServer((request, response) => void this.serve(request, response));

  constructor(readonly kind: 'github' | 'gitlab') {}

  async start(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.origin = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    return this;
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  get url(): string {
    return `${this.origin}/team/derived.git`;
  }

  get open(): Pull[] {
    return this.pulls.filter(({ state, fork }) => state === 'open' && !fork);
  }

  get writes(): string[] {
    return this.calls.filter((call) => !call.startsWith('GET'));
  }

  add(pull: Partial<Pull> & { branch: string }): Pull {
    this.pulls.push({ number: this.pulls.length + 1, base: 'main', state: 'open', title: '', body: '', ...pull });
    return this.pulls.at(-1);
  }

  /** What merging it would change, as in `A dist/a.yaml`. */
  diff({ branch }: Pull): string[] {
    const rows = git(this.repo.path, 'diff', '--name-status', '--no-renames', `main...${branch}`);
    return rows.replaceAll('\t', ' ').split('\n').slice(0, -1);
  }

  decline(pull: Pull, { deleteBranch = false } = {}): void {
    const ref = `refs/${this.kind === 'github' ? 'pull' : 'merge-requests'}/${pull.number}/head`;
    git(this.repo.path, 'update-ref', ref, pull.branch);
    if (deleteBranch) git(this.repo.path, 'branch', '-D', pull.branch);
    pull.state = 'closed';
  }

  /** Throws on a conflict. The branch is kept. */
  merge(pull: Pull, { squash = false } = {}): void {
    this.join('main', pull.branch, squash);
    pull.state = 'merged';
  }

  join(into: string, from: string, squash = false): void {
    // The oldest git that is supported merges only in a work tree.
    const work = tempDir();
    git(this.repo.path, 'worktree', 'add', '--detach', work, into);
    git(work, 'merge', '--no-commit', '--no-ff', from);
    const tree = git(work, 'write-tree').trim();
    const commit = git(this.repo.path, 'commit-tree', '-m', 'Merge', '-p', into, ...(squash ? [] : ['-p', from]), tree);
    git(this.repo.path, 'update-ref', `refs/heads/${into}`, commit.trim());
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(request.url, this.origin);
    const [scheme, credential = ''] = request.headers.authorization?.split(' ') ?? [];
    if (url.pathname.startsWith('/team/derived.git/')) {
      if (Buffer.from(credential, 'base64').toString() === `x-access-token:${this.token}`) {
        return serveGit(request, response, url.pathname.replace('/team/derived.git', this.repo.path));
      }
      return void response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="git"' }).end();
    }
    const root =
      this.kind === 'github' ? /^\/api\/v3(\/repos\/team\/derived)?/ : /^\/api\/v4\/projects\/team%2Fderived/;
    const call = `${request.method} ${url.pathname.replace(root, '')}`.trim();
    const body = JSON.parse((await text(request)) || '{}');
    this.calls.push(call);
    const reply = this.intercept?.(call) || this.answer(call, url, body, scheme === 'Bearer' ? credential : '');
    if (reply === 'hang') return;
    const [status, content, headers] = reply;
    response.writeHead(status, { 'Content-Type': 'application/json', ...headers }).end(JSON.stringify(content));
  }

  private answer(call: string, url: URL, body, credential: string): Reply {
    if (/installation/.test(call)) return this.asApp(call, body, credential);
    if (credential !== this.token) return [401, { message: `Bad credentials: ${credential}` }];
    const pull = this.pulls[Number(/\d+/.exec(call)) - 1];
    const route = call.replace(/\d+/, 'N');
    const reply = this.kind === 'github' ? this.github(route, url, body, pull) : this.gitlab(route, url, body, pull);
    return reply ?? [404, { message: 'Not Found' }];
  }

  private github(route: string, url: URL, body, pull: Pull): Reply | undefined {
    const json = ({ number, state, title, body, branch, base, fork }: Pull) => ({
      number,
      html_url: `${this.origin}/team/derived/pull/${number}`,
      state: state === 'open' ? 'open' : 'closed',
      merged_at: state === 'merged' ? '2030-01-01T00:00:00Z' : null,
      title,
      body: body || null,
      head: { ref: branch, repo: { id: fork ? 2 : 1 } },
      base: { ref: base, repo: { id: 1 } },
    });
    const invalid = (message: string): Reply => [
      422,
      { message: 'Validation Failed', errors: [{ code: 'custom', message }] },
    ];
    const { state = 'open', head, base } = Object.fromEntries(url.searchParams);
    if (body.body?.length > 65_536) return invalid('body is too long (maximum is 65536 characters)');
    switch (route) {
      case 'GET':
        return [200, { allow_squash_merge: false, allow_merge_commit: true, allow_rebase_merge: true }];
      case 'GET /rules/branches/main':
        return this.rules && page(url, [...this.rules]);
      case 'GET /pulls': {
        const all = this.pulls.filter((each) => `team:${each.branch}` === head && each.base === base).map(json);
        return page(
          url,
          all.filter((each) => each.state === state),
        );
      }
      case 'POST /pulls':
        if (!this.repo.head(body.head)) return invalid('head is invalid');
        if (this.open.some(({ branch }) => branch === body.head)) return invalid('A pull request already exists.');
        return [201, json(this.add({ branch: body.head, base: body.base, title: body.title, body: body.body }))];
      case 'PATCH /pulls/N':
        return [200, json(Object.assign(pull, body))];
      case 'PUT /pulls/N/merge':
        if (body.merge_method === 'squash')
          return [405, { message: 'Squash merges are not allowed on this repository.' }];
        return this.mergeAt(pull, body) ?? [200, { merged: true }];
    }
  }

  private gitlab(route: string, url: URL, body, pull: Pull): Reply | undefined {
    const json = ({ number, state, title, body, fork }: Pull) => ({
      iid: number,
      web_url: `${this.origin}/team/derived/-/merge_requests/${number}`,
      state: state === 'open' ? 'opened' : state,
      title,
      description: body || null,
      source_project_id: fork ? 2 : 1,
      target_project_id: 1,
    });
    const { state = 'all', source_branch, target_branch } = { ...Object.fromEntries(url.searchParams), ...body };
    const content = { title: body.title, body: body.description?.trimEnd() };
    switch (route) {
      case 'GET':
        return [200, { squash_option: this.squashOption }];
      case 'GET /merge_requests': {
        const all = this.pulls.filter((each) => each.branch === source_branch && each.base === target_branch).map(json);
        return page(
          url,
          all.filter((each) => state === 'all' || each.state === state),
        );
      }
      case 'POST /merge_requests':
        if (this.open.some(({ branch }) => branch === source_branch)) {
          return [409, { message: ['Another open merge request already exists for this source branch'] }];
        }
        return [201, json(this.add({ branch: source_branch, base: target_branch, ...content }))];
      case 'PUT /merge_requests/N':
        return [200, json(Object.assign(pull, content, body.state_event === 'close' && { state: 'closed' }))];
      case 'PUT /merge_requests/N/merge':
        if (this.role === 'Developer') return [401, { message: '401 Unauthorized' }];
        return this.mergeAt(pull, body) ?? [200, json(pull)];
    }
  }

  private mergeAt(pull: Pull, { sha, ...options }): Reply | undefined {
    this.mergeOptions = options;
    if (!this.checksPass) return [405, { message: 'Required status check is expected.' }];
    if (sha !== this.repo.head(pull.branch)) return [409, { message: 'Head branch was modified.' }];
    this.merge(pull);
  }

  private asApp(call: string, body, jwt: string): Reply {
    const [header, payload, signature] = jwt.split('.');
    const { iss, iat, exp } = JSON.parse(Buffer.from(payload, 'base64url').toString());
    const now = Date.now() / 1000;
    const signed = createVerify('RSA-SHA256')
      .update(`${header}.${payload}`)
      .verify(this.app.key, signature, 'base64url');
    if (!signed || iss !== '42' || iat > now || exp < now || exp > now + 600) return [401, { message: 'Bad JWT' }];
    if (call === 'GET /installation') return [200, { id: 7 }];
    if (call !== 'POST /app/installations/7/access_tokens' || `${body.repositories}` !== 'derived') return [422, {}];
    this.token = `ghs_secret${this.calls.length}`;
    return [201, { token: this.token, expires_at: new Date(Date.now() + this.app.lifeMs).toISOString() }];
  }
}

/** Newest first. */
function page(url: URL, all: object[]): Reply {
  const number = Number(url.searchParams.get('page') ?? 1);
  url.searchParams.set('page', `${number + 1}`);
  const headers = number * PAGE_SIZE < all.length ? { Link: `<${url}>; rel="next"` } : {};
  return [200, all.reverse().slice((number - 1) * PAGE_SIZE, number * PAGE_SIZE), headers];
}
