import { codeOf, DeriveError } from '../errors';
import { HttpClient, succeeded, UnreachableError, type Reply } from '../http/client';
import { proxyFromEnv } from '../http/proxy';
import { sleep } from '../time';
import { parseJson } from '../yaml/integers';
import { Credentials, type Identity } from './credentials';
import { ApiError, apiStatusOf, withoutValues } from './errors';
import type { Target } from './kubeconfig';

export interface ApiRequest {
  readonly method: string;
  /** With its query, if any: `/api/v1/services?limit=500`. */
  readonly path: string;
  /** Sent as JSON. */
  readonly body?: unknown;
  /** @default 'application/json' */
  readonly contentType?: string;
  /** @default 'application/json' */
  readonly accept?: string;
  /** An abort makes the request throw the signal's reason. */
  readonly signal?: AbortSignal;
}

export interface TransportOptions {
  readonly env?: NodeJS.ProcessEnv;
  /**
   * How long the server or a credential plugin may stay silent.
   * @default 30 seconds
   */
  readonly timeoutMs?: number;
}

const MAX_THROTTLED_RETRIES = 5;
const MAX_RETRY_AFTER_SECONDS = 60;

/** Requests to one API server, with credentials, JSON, and the retries that are always safe. */
export class Transport {
  private constructor(
    /** The server's URL, without any user name or password. */
    readonly server: string,
    /** The path under which the server is reached, as behind Rancher. Usually empty. */
    private readonly prefix: string,
    private readonly http: HttpClient,
    readonly credentials: Credentials,
  ) {}

  static async create(target: Target, { env = process.env, timeoutMs }: TransportOptions): Promise<Transport> {
    const url = new URL(target.cluster.server);
    const prefix = url.pathname.replace(/\/$/, '');
    const server = url.origin + prefix;
    const proxy = target.cluster.proxyUrl ? new URL(target.cluster.proxyUrl) : proxyFromEnv(url, env);
    const explain = (why: string): string => unreachableMessage(server, proxy, why);
    const http = await HttpClient.create({ server: url, proxy, timeoutMs: timeoutMs ?? 30_000, explain });
    return new Transport(server, prefix, http, new Credentials(target, { env, timeoutMs, signal: http.closed }));
  }

  async json<T>(request: ApiRequest): Promise<T> {
    const value = await readJson(await this.open(request));
    if (value === undefined) throw this.unexpected(request.path);
    return value as T;
  }

  /** Resolves on a successful status. With `deadlineMs`, the body may be silent but must end within that time. */
  async open(request: ApiRequest, deadlineMs?: number): Promise<Reply> {
    const { method, path, body, signal } = request;
    let [reloaded, reconnected, throttled] = [false, false, 0];
    for (;;) {
      this.http.closed.throwIfAborted();
      const identity = await unlessAborted(this.credentials.get(), signal);
      let reply: Reply;
      try {
        reply = await this.send(request, identity, deadlineMs);
      } catch (error) {
        // A write is not repeated, since it may have been carried out.
        if (reconnected || method !== 'GET' || !(error instanceof UnreachableError && error.staleConnection))
          throw error;
        reconnected = true;
        continue;
      }
      if (succeeded(reply.status)) return reply;

      const refusal = apiStatusOf(reply.status, await readJson(reply));
      if (reply.status === 401 && !reloaded) {
        reloaded = true;
        this.credentials.refuse(identity);
      } else if (reply.status === 429 && throttled++ < MAX_THROTTLED_RETRIES) {
        const retryAfter = reply.headers['retry-after'] ?? '';
        const seconds = /^\d+$/.test(retryAfter) ? Number(retryAfter) : 1;
        await sleep(Math.min(seconds, MAX_RETRY_AFTER_SECONDS) * 1000, signal ?? this.http.closed);
      } else {
        const sentSecret = body !== undefined && /^\/api\/v1\/namespaces\/[^/]+\/secrets\b/.test(path);
        throw new ApiError(`${method} ${this.urlOf(path)}`, sentSecret ? withoutValues(refusal) : refusal);
      }
    }
  }

  /** The error for a successful answer that is not what Kubernetes would send. */
  unexpected(path: string): DeriveError {
    return new DeriveError(
      `${this.urlOf(path)} did not answer as a Kubernetes API server does; check the kubeconfig's server, and any proxy`,
    );
  }

  get closed(): AbortSignal {
    return this.http.closed;
  }

  /** Ends every request and connection. */
  close(): void {
    this.http.close(new DeriveError(`The connection to ${this.server} was closed`));
  }

  private async send(request: ApiRequest, identity: Identity, deadlineMs: number | undefined): Promise<Reply> {
    const { method, path, signal, contentType = 'application/json', accept = 'application/json' } = request;
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    const headers = { ...identity.headers, accept, ...(body !== undefined && { 'content-type': contentType }) };
    try {
      return await this.http.send(this.prefix + path, { method, headers, body, tls: identity.tls, signal, deadlineMs });
    } catch (cause) {
      if (cause instanceof DeriveError || signal?.aborted) throw cause;
      throw new DeriveError(
        `The credentials for ${this.server} cannot be used (${codeOf(cause)}); check the token, certificate and key`,
        { cause },
      );
    }
  }

  /** Leaves out the query, so that the same fault gives the same message. */
  private urlOf(path: string): string {
    return this.server + path.replace(/\?.*/, '');
  }
}

function unreachableMessage(server: string, proxy: URL | undefined, why: string): string {
  const through = proxy ? ` through the proxy ${proxy.host}` : '';
  const remedy = /CERT|SSL|TLS|SIGNATURE|EPROTO/.test(why)
    ? "check the kubeconfig's certificate-authority, tls-server-name and client certificate"
    : 'check that the cluster is running, that the context is the right one, and the network or VPN';
  return `Cannot reach the cluster at ${server}${through} (${why}); ${remedy}`;
}

/** Undefined for a body that is no JSON. The parser's error is dropped, since it quotes the body. */
async function readJson(reply: Reply): Promise<unknown> {
  const chunks: Buffer[] = [];
  for await (const chunk of reply.body) chunks.push(chunk);
  try {
    return parseJson(Buffer.concat(chunks).toString());
  } catch {
    return undefined;
  }
}

/** Stops waiting for work that others share, without stopping the work. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason as Error);
    if (signal.aborted) onAbort();
    else signal.addEventListener('abort', onAbort);
    work.finally(() => signal.removeEventListener('abort', onAbort)).then(resolve, reject);
  });
}
