// Turns git's complaints into errors with a remedy.
import { tmpdir } from 'node:os';
import { DeriveError } from '../errors';
import type { Address } from './address';
import type { CloneOptions } from './options';
import { wordsOf } from './process';

/** A failure that may lie in our own clone, such as a stale lock, corruption or a full disk. A new clone may cure it. */
export class CloneError extends DeriveError {}

export function cloneError(action: string, stderr: string, cause?: unknown): CloneError {
  const remedy = /No space left|Out of diskspace|ENOSPC|quota exceeded|File too large/i.test(stderr)
    ? ` Free some space in ${tmpdir()}, or point TMPDIR at a larger volume.`
    : /EROFS|EACCES/.test(stderr)
      ? ' Point TMPDIR at a writable directory.'
      : '';
  return new CloneError(`Cannot ${action}: ${wordsOf(stderr)}.${remedy}`, { cause });
}

const HOST_KEY = /Host key verification failed|HOST IDENTIFICATION HAS CHANGED/;
const SSH_DENIED = /Permission denied \(|Load key |Too many authentication failures/;
const HTTP_DENIED = /Authentication failed|could not read (Username|Password)|returned error: 40[13]/;
const READ_ONLY = /Permission to .* denied|read.only (key|access)|marked as read.only|not allowed to|not enabled/i;
const NOT_FOUND = /does not appear to be a git repository|repository .*not found|not exported/i;
const OTHER_HASH = /mismatched algorithms|hash algorithm|object.format/;
const NAMELESS_USER = /No user exists for uid/;
const CERTIFICATE = /certificate|SSL/;
const UNREACHABLE =
  /unable to (access|connect|look up)|Could not resolve|Connection (refused|reset|closed|timed)|^ssh: /m;

/** The error for a command that talks to the remote. What is not known to be the remote's fault may be the clone's. */
export function remoteError(verb: string, stderr: string, address: Address, options: CloneOptions): DeriveError {
  const action = `${verb} ${address.url}`;
  const explained = (remedy: string): DeriveError => new DeriveError(`Cannot ${action}: ${wordsOf(stderr)}. ${remedy}`);

  if (HOST_KEY.test(stderr)) {
    const file = options.knownHostsFile ?? '~/.ssh/known_hosts';
    const host = address.host ?? 'the host';
    const problem = /HAS CHANGED/.test(stderr) ? 'differs from the one in' : 'is not in';
    return new DeriveError(
      `Cannot ${action}: the SSH host key of ${host} ${problem} ${file}. Check the key against the fingerprints ` +
        'that the host publishes, and put it in that file (ssh-keyscan prints it). No restart is needed.',
    );
  }
  if (OTHER_HASH.test(stderr)) return otherHashError(address);
  if (NAMELESS_USER.test(stderr)) {
    return explained('ssh needs a name for the user id; add libnss-unknown or a line in /etc/passwd to the image.');
  }
  if (SSH_DENIED.test(stderr)) {
    const key = options.sshKeyFile ?? 'your SSH key';
    return explained(`Check that ${key} has no passphrase or is in an agent, and may write to the repository.`);
  }
  if (HTTP_DENIED.test(stderr)) {
    const place = options.tokenFile ?? 'a token file or CDK8S_DERIVE_GIT_TOKEN';
    return explained(
      `Put a token that has not expired, and may write to the repository, in ${place}. ` +
        "If the host wants its owner's name with it, as Bitbucket does for a personal token, pass --git-username.",
    );
  }
  if (READ_ONLY.test(stderr)) return explained('Give this identity write access to the repository.');
  if (NOT_FOUND.test(stderr)) return explained('Check the address, and that this identity may see the repository.');
  if (UNREACHABLE.test(stderr)) {
    return CERTIFICATE.test(stderr)
      ? explained('If the host has a private certificate authority, name its certificate in GIT_SSL_CAINFO.')
      : explained('Check the address, the network and that the host is up.');
  }
  return cloneError(action, stderr);
}

export function otherHashError({ url }: Address): DeriveError {
  return new DeriveError(
    `${url} names its objects by SHA-256, and only SHA-1 repositories are supported. ` +
      'Give the output a repository of its own, made with "git init --object-format=sha1" or the same choice on the host.',
  );
}

export function refusal(ref: string, address: Address, words: string): DeriveError {
  return new DeriveError(
    `${address.url} refused the push to ${ref.replace('refs/heads/', '')}: ${wordsOf(words)}. ` +
      'Meet that rule, let this identity push to the branch, or use --pull-request if the branch is protected.',
  );
}

/** The remote has answered, and has no such commit. */
export class UnknownRevision extends DeriveError {}
