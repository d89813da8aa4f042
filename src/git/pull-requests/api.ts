// A git host's REST API: time-outs, retries, rate limits and paging, with no credential in any message.
import { codeOf, DeriveError, messageOf } from '../../errors';
import { exchange, type TextReply } from '../../http/exchange';
import { redactCredentials, rememberValue } from '../../kube/secrets/redact';
import { silentLog } from '../../log';
import { Backoff, sleep } from '../../time';
import { hostAuthorities } from '../authorities';
import type { CloneOptions } from '../options';
import { DEFAULT_TIMEOUT_MS, wordsOf } from '../process';

export interface ApiProps extends Pick<CloneOptions, 'timeoutMs' | 'signal' | 'log'> {
  /** With no slash at the end. */
  readonly url: string;
  /** Asked for each request. */
  readonly token: () => Promise<string>;
  /** Called when the host does not accept the token. */
  readonly onRejected?: () => void;
}

/** The host answered, and refused. */
export class ApiError extends DeriveError {
  constructor(
    /** What was asked, and the host's words. */
    readonly complaint: string,
    readonly status: number,
    remedy?: string,
  ) {
    super(remedy ? `${complaint} ${remedy}` : complaint);
  }
}

const MAX_TRIES = 3;
/** A rate limit that ends later than this is reported, rather than waited for. */
const MAX_WAIT_MS = 15_000;
/** What GitHub asks for when it names no time. */
const UNTIMED_LIMIT_MS = 60_000;
/** The longest window of any host's limit. */
const MAX_LIMIT_MS = 3_600_000;

const REMEDIES: Readonly<Record<number, string>> = {
  401: 'Check that the credential is right and has not expired.',
  403: 'Give this identity the right to read and write pull requests.',
  404: 'Check --repo, --git-host and --git-api-url, and that this identity may see the repository.',
};

export class Api {
  /** Nothing is sent before this time, by `performance.now`: GitHub bans clients that go on while they are limited. */
  private limitedUntilMs = 0;
  /** The same time by the wall clock, for the message. */
  private limitedUntil = '';

  constructor(private readonly props: ApiProps) {}

  async call<T>(method: string, path: string, body?: object): Promise<T> {
    const reply = await this.send(method, path, body);
    return (reply.body === '' ? undefined : this.parse(reply, path)) as T;
  }

  /** Fetches each page only when it is reached. Its URL is made here, so the token goes to no place that a reply names. */
  async *pages<T>(path: string, query: Readonly<Record<string, string>>, maxPages = Infinity): AsyncIterable<T> {
    for (let page = 1; page <= maxPages; page++) {
      const search = new URLSearchParams({ ...query, page: String(page) }).toString();
      const reply = await this.send('GET', `${path}?${search}`);
      const items = this.parse(reply, path);
      if (!Array.isArray(items)) throw this.notAnApi(path);
      // Forgejo lists a pull request that it cannot load as null.
      yield* items.filter((item) => item !== null) as T[];
      if (items.length === 0 || !/rel="next"/.test(String(reply.headers.link))) return;
    }
  }

  private async send(method: string, path: string, body?: object): Promise<TextReply> {
    const { url, signal, onRejected } = this.props;
    const action = `${method} ${url}${path.replace(/\?.*/, '')}`;
    const backoff = new Backoff({ minMs: 100, maxMs: 2000 });
    for (let tries = 1; ; tries++) {
      await this.sitOutLimit();
      const token = await this.props.token();
      rememberValue(token);
      // A write that got no clear answer may have been carried out, so its caller has to look before it tries again.
      const mayRepeat = method === 'GET' && tries < MAX_TRIES && !signal?.aborted;
      const reply = await this.exchange(action, method, path, token, body);
      if (reply instanceof DeriveError) {
        if (!mayRepeat) throw reply;
      } else if (reply.status < 300) {
        return reply;
      } else {
        const limitMs = limitOf(reply);
        if (limitMs !== undefined) this.noteLimit(Math.min(limitMs, MAX_LIMIT_MS));
        if (reply.status === 401) onRejected?.();
        const passing = limitMs !== undefined || (reply.status === 401 && onRejected !== undefined);
        if (passing ? tries === MAX_TRIES : !(reply.status >= 500 && mayRepeat)) {
          throw limitMs === undefined ? refusal(action, reply, token) : this.limited();
        }
      }
      await sleep(backoff.next(), signal);
    }
  }

  private async exchange(
    action: string,
    method: string,
    path: string,
    token: string,
    body: object | undefined,
  ): Promise<TextReply | DeriveError> {
    const { url, signal, timeoutMs = DEFAULT_TIMEOUT_MS } = this.props;
    const timeout = AbortSignal.timeout(timeoutMs);
    const headers = {
      Accept: 'application/json',
      Authorization: `Bearer ${token}`,
      ...(body && { 'Content-Type': 'application/json' }),
    };
    try {
      const ended = signal ? AbortSignal.any([signal, timeout]) : timeout;
      const tls = { ca: hostAuthorities() };
      return await exchange(new URL(url + path), { method, headers, body: JSON.stringify(body), tls, signal: ended });
    } catch (cause) {
      const reason = timeout.aborted
        ? `no answer in ${timeoutMs / 1000} s`
        : redactCredentials(messageOf(cause), [token]);
      const remedy = /CERT|UNABLE_TO_VERIFY/.test(codeOf((cause as Error).cause) ?? '')
        ? 'If the host has a private certificate authority, name its certificate in GIT_SSL_CAINFO.'
        : 'Check the network and that the host is up.';
      return new DeriveError(`${action} failed: ${reason}. ${remedy}`, { cause });
    }
  }

  private noteLimit(ms: number): void {
    this.limitedUntilMs = performance.now() + ms;
    this.limitedUntil = new Date(Date.now() + ms).toISOString();
  }

  private async sitOutLimit(): Promise<void> {
    const { url, signal, log = silentLog } = this.props;
    const waitMs = this.limitedUntilMs - performance.now();
    if (waitMs > MAX_WAIT_MS) throw this.limited();
    if (waitMs <= 0) return;
    log.info("Waiting for the git host's rate limit", { api: url, seconds: Math.ceil(waitMs / 1000) });
    await sleep(waitMs, signal);
  }

  private limited(): DeriveError {
    return new DeriveError(
      `The rate limit of ${this.props.url} is used up until ${this.limitedUntil}; ` +
        'raise --poll-interval or --min-push-interval, or use an identity that nothing else uses.',
    );
  }

  private parse({ body }: TextReply, path: string): unknown {
    try {
      return JSON.parse(body);
    } catch {
      // The parser's error quotes the text, which may echo our request.
      throw this.notAnApi(path);
    }
  }

  private notAnApi(path: string): DeriveError {
    return new DeriveError(`${this.props.url}${path} does not answer as the API does; check --git-api-url.`);
  }
}

/** How long a reply tells us to wait, if it is about a rate limit. */
function limitOf({ status, headers, body }: TextReply): number | undefined {
  if (status !== 429 && status !== 403) return undefined;
  // Times are measured on the host's clock, which ours may not agree with.
  const nowMs = Date.parse(headers.date ?? '') || Date.now();
  const after = headers['retry-after'];
  const [remaining, reset] = ['remaining', 'reset'].map(
    (n) => headers[`x-ratelimit-${n}`] ?? headers[`ratelimit-${n}`],
  );
  const named = after ? Number(after) * 1000 || Date.parse(after) - nowMs : NaN;
  if (after === '0' || !Number.isNaN(named)) return Math.max(named || 0, 0);
  if (remaining === '0' && Number(reset) > 0) return Math.max(Number(reset) * 1000 - nowMs, 0);
  return status === 429 || /rate limit/i.test(body) ? UNTIMED_LIMIT_MS : undefined;
}

function refusal(action: string, { status, body }: TextReply, token: string): ApiError {
  const remedy = status < 400 ? 'If the repository has moved, give its new address.' : REMEDIES[status];
  const words = wordsOf(redactCredentials(complaintOf(body), [token]));
  return new ApiError(`${action} was refused with HTTP ${status}${words && `: ${words}`}.`, status, remedy);
}

/** Each host has a `message` or an `error`. GitHub puts the details in `errors`, and GitLab may give a list. */
function complaintOf(body: string): string {
  try {
    const { message, error, errors } = JSON.parse(body) as Record<string, unknown>;
    const parts = [message, error, errors].flat().filter(Boolean);
    return parts
      .map((part) => (Object(part) === part && !('message' in Object(part)) ? JSON.stringify(part) : messageOf(part)))
      .join('; ');
  } catch {
    return '';
  }
}
