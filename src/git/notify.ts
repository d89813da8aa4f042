// Tells Argo CD or Flux of a push, in the form of GitHub's webhook, so that a change does not wait for their polling.
import { createHmac, randomUUID } from 'node:crypto';
import { codeOf, DeriveError, messageOf } from '../errors';
import { succeeded, type HttpRequest } from '../http/client';
import { exchange } from '../http/exchange';
import type { Log } from '../log';
import { redactCredentials } from '../kube/secrets/redact';
import { parseAddress } from './address';
import { webhookAuthorities } from './authorities';
import { readCredential, readCredentialBytes } from './credentials';

export interface NotifierOptions {
  /** Argo CD's `/api/webhook`, or a Flux Receiver's `/hook/...`, whose path is a secret. */
  readonly url: string;
  /** Holds Argo CD's `webhook.github.secret`, or the Receiver's `token`. It is read on each use. */
  readonly secretFile?: string;
  /** Holds the applier's certificate, or that of its authority. */
  readonly caFile?: string;
  readonly repo: string;
  readonly branch: string;
  readonly log: Log;
  /** @default 5000 */
  readonly timeoutMs?: number;
}

export interface Push {
  /** Undefined for a new branch. */
  readonly before?: string;
  readonly after: string;
  /** Every file of the repository that differs between the two, if that is known. */
  readonly paths?: readonly string[];
}

/** Argo CD and Flux answer 400. */
const BAD_SIGNATURE = [400, 401, 403];

const MAX_PATHS = 1000;

/** Throws at once for a URL that cannot work. The returned function never throws, since the applier also polls. */
export function notifier(options: NotifierOptions): (push: Push) => Promise<void> {
  const { secretFile, caFile, branch, log, timeoutMs = 5000 } = options;
  const url = URL.canParse(options.url) ? new URL(options.url) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new DeriveError(
      'The webhook URL is not valid; give one with no user name or password, such as https://argocd.example.com/api/webhook.',
    );
  }
  const { origin, host, name, url: cloneUrl } = parseAddress(options.repo);
  const repository = {
    full_name: name,
    // Argo CD matches this to its Applications by host name and path, whatever their scheme, user and port.
    html_url: host ? `${origin ?? `https://${host}`}/${name}` : cloneUrl,
    // Makes Argo CD refresh Applications that follow HEAD too. If they follow another branch, that does no harm.
    default_branch: branch,
  };
  const secrets = [url.pathname, url.search].filter((part) => part.length > 1);

  return async ({ before = '0'.repeat(40), after, paths }) => {
    try {
      // Argo CD passes over an Application whose manifest-generate-paths have none of these files. With no list, it refreshes all.
      const commits = paths && paths.length <= MAX_PATHS ? [{ id: after, modified: paths }] : [];
      const body = JSON.stringify({ ref: `refs/heads/${branch}`, before, after, repository, commits });
      const headers = {
        'Content-Type': 'application/json',
        'X-GitHub-Event': 'push',
        'X-GitHub-Delivery': randomUUID(),
      };
      const signal = AbortSignal.timeout(timeoutMs);
      const request = { method: 'POST', body, tls: { ca: webhookAuthorities(caFile) }, signal };
      let status = 0;
      for (const secret of secretFile ? await secretsIn(secretFile) : [undefined]) {
        status = await post(url, { ...request, headers: { ...headers, ...(secret && signatures(body, secret)) } });
        if (!BAD_SIGNATURE.includes(status)) break;
      }
      if (!succeeded(status)) throw new DeriveError(`HTTP ${status}; check the webhook's URL and secret`);
      log.debug('Notified the applier', { webhook: url.origin, commit: after });
    } catch (error) {
      const reason = codeOf((Object(error) as { cause?: unknown }).cause);
      const remedy = /CERT|UNABLE_TO_VERIFY/.test(reason ?? '') ? '; name its certificate in --notify-ca-file' : '';
      log.warn('Could not notify the applier, which will find the commit when it next polls', {
        webhook: url.origin,
        commit: after,
        reason: redactCredentials(messageOf(error), secrets) + (reason ? ` (${reason})` : '') + remedy,
      });
    }
  };
}

/** Returns the status. Argo CD answers plain HTTP with a 307 to HTTPS on the same host, and only that is followed. */
async function post(url: URL, request: HttpRequest): Promise<number> {
  const { status, headers } = await exchange(url, request);
  const next = [307, 308].includes(status) && headers.location ? URL.parse(headers.location, url.href) : null;
  return next?.protocol === 'https:' && next.hostname === url.hostname
    ? (await exchange(next, request)).status
    : status;
}

/**
 * A file often ends in a line break. The applier has that too if its Secret was made from the same file, and not if the
 * secret was typed, so both are tried.
 */
async function secretsIn(file: string): Promise<Buffer[]> {
  const trimmed = Buffer.from(await readCredential(file, 'webhook secret'));
  const exact = await readCredentialBytes(file, 'webhook secret');
  return exact.equals(trimmed) ? [trimmed] : [trimmed, exact];
}

function signatures(body: string, secret: Buffer): Record<string, string> {
  const sign = (hash: string): string => `${hash}=${createHmac(hash, secret).update(body).digest('hex')}`;
  return {
    'X-Hub-Signature-256': sign('sha256'),
    // Older releases of Argo CD read only this one.
    'X-Hub-Signature': sign('sha1'),
    // For Flux's generic-hmac.
    'X-Signature': sign('sha256'),
  };
}
