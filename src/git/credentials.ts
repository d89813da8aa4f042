// Hands credentials to git through its environment, read afresh for each command so that rotation needs no restart.
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { codeOf, DeriveError, messageOf } from '../errors';
import { decodeText } from '../files/text';
import { rememberValue } from '../kube/secrets/redact';
import type { Address } from './address';
import type { CloneOptions } from './options';
import type { Env } from './process';
import type { Scratch } from './scratch';

export interface Credentials {
  readonly env: Env;
  readonly secrets: readonly string[];
}

const TOKEN_VARIABLE = 'CDK8S_DERIVE_GIT_TOKEN';
/** `printf` is built into the shell, so the token is in no process's arguments. */
const HELPER = `!f() { test "$1" != get || printf 'username=%s\\npassword=%s\\n' "$DERIVE_USER" "$DERIVE_PASSWORD"; }; f`;

/** The text of a file that holds a credential, with LF line breaks and no white space at either end. */
export async function readCredential(file: string, what: string): Promise<string> {
  const text = decodeText(await readCredentialBytes(file, what), file).trim();
  if (text === '') throw new DeriveError(`The ${what} file ${file} is empty; put the ${what} in it.`);
  return text;
}

export async function readCredentialBytes(file: string, what: string): Promise<Buffer> {
  try {
    return await readFile(file);
  } catch (cause) {
    const reason = codeOf(cause) ?? messageOf(cause);
    throw new DeriveError(`Cannot read the ${what} file ${file} (${reason}); check its path and mode.`, { cause });
  }
}

export async function gitToken(
  address: Address,
  { token, tokenFile, env = process.env }: CloneOptions,
): Promise<string | undefined> {
  if (token) return token();
  if (tokenFile) return readCredential(tokenFile, 'git token');
  return address.password ?? (env[TOKEN_VARIABLE]?.trim() || undefined);
}

export async function httpCredentials(address: Address, options: CloneOptions): Promise<Credentials> {
  if (!address.origin) return { env: {}, secrets: [] };
  const token = await gitToken(address, options);
  if (token) rememberValue(token);
  const named = options.username ?? address.username;
  if (!token && !named) return { env: {}, secrets: [] };

  const username = named ?? (address.host === 'bitbucket.org' ? 'x-token-auth' : 'x-access-token');
  if (/\p{Cc}/u.test(username + (token ?? ''))) {
    throw new DeriveError('The git token or user name has a line break or control character in it; give it alone.');
  }
  // Scoped to the origin, so that a redirect elsewhere gets nothing.
  const scope = `credential.${address.origin}`;
  // With a token, the empty helper drops the user's own, which would store it. Without one, theirs are asked first,
  // and then the name is tried with no password, since `https://TOKEN@host` is common.
  const first: Setting = token ? [`${scope}.helper`, ''] : [`${scope}.username`, username];
  const secret = token || address.username;
  return {
    env: { ...configEnv([first, [`${scope}.helper`, HELPER]]), DERIVE_USER: username, DERIVE_PASSWORD: token ?? '' },
    secrets: secret ? [Buffer.from(`${username}:${token ?? ''}`).toString('base64'), secret] : [],
  };
}

type Setting = readonly [key: string, value: string];

/** Adds to the settings that the user may already pass in the same way. */
function configEnv(settings: readonly Setting[]): Env {
  let count = Number(process.env.GIT_CONFIG_COUNT) || 0;
  const env: Record<string, string> = {};
  for (const [key, value] of settings) {
    env[`GIT_CONFIG_KEY_${count}`] = key;
    env[`GIT_CONFIG_VALUE_${count++}`] = value;
  }
  return { ...env, GIT_CONFIG_COUNT: String(count) };
}

/** `configured` is the user's `core.sshCommand`. */
export async function sshEnv(options: CloneOptions, configured: string | undefined, scratch: Scratch): Promise<Env> {
  const { sshKeyFile, knownHostsFile } = options;
  const { GIT_SSH_COMMAND, GIT_SSH } = process.env;
  const own = GIT_SSH_COMMAND || configured || (GIT_SSH && shellQuote(GIT_SSH));
  // The user's own program may not be OpenSSH, so it gets options only when they were asked for.
  if (own && !sshKeyFile && !knownHostsFile) return {};

  const settings = ['BatchMode=yes', 'StrictHostKeyChecking=yes'];
  if (sshKeyFile) {
    // ssh refuses a key that the group can read, as one mounted from a Secret is.
    const copy = await scratch.write('ssh-key', `${await readCredential(sshKeyFile, 'SSH key')}\n`);
    settings.push(`IdentityFile=${sshQuote(copy)}`, 'IdentitiesOnly=yes');
  }
  if (knownHostsFile) {
    settings.push(`UserKnownHostsFile=${sshQuote(resolve(knownHostsFile))}`);
    settings.push('GlobalKnownHostsFile=none', 'UpdateHostKeys=no');
  }
  // A shared connection would have been opened with another key, and checked against other host keys.
  if (sshKeyFile || knownHostsFile) settings.push('ControlPath=none');
  return { GIT_SSH_COMMAND: [own || 'ssh', ...settings.map((setting) => `-o ${shellQuote(setting)}`)].join(' ') };
}

function shellQuote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

function sshQuote(path: string): string {
  return `"${path.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
}
