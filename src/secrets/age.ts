// Age keys, and the wrapping of a SOPS data key for them.
import type * as Age from 'age-encryption' with { 'resolution-mode': 'import' };
import { webcrypto } from 'node:crypto';
import { DeriveError } from '../errors';
import { rememberValue } from '../kube/secrets/redact';

export interface AgeKey {
  /** The private half: `AGE-SECRET-KEY-1...`. */
  readonly identity: string;
  /** The public half: `age1...`. */
  readonly recipient: string;
}

/** An identity that is ready for use, and that shows no private key when it is printed. */
export interface Identity {
  readonly recipient: string;
  /** Undefined when the armored file is damaged or is for someone else. */
  unwrap(armored: string): Promise<Uint8Array | undefined>;
}

const PRIVATE_KEY = /AGE-SECRET-KEY-|AGE-PLUGIN-|PRIVATE KEY/i;
const X25519_PREFIX = 'AGE-SECRET-KEY-1';
/** The PKCS#8 encoding of an X25519 key is these bytes and then the key (RFC 8410). */
const X25519_PKCS8_HEADER = '302e020100300506032b656e04220420';

let loading: Promise<typeof Age> | undefined;
const library = (): Promise<typeof Age> => (loading ??= import('age-encryption'));

export async function generateAgeKey(): Promise<AgeKey> {
  const age = await library();
  const identity = await age.generateX25519Identity();
  return { identity, recipient: await age.identityToRecipient(identity) };
}

/** Reads keys in the format of `age-keygen`. `place` names the text in errors. */
export async function parseIdentities(text: string, place: string): Promise<Identity[]> {
  const age = await library();
  const identities: Identity[] = [];
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    for (const word of line.replace(/#.*/, '').match(/\S+/g) ?? []) {
      try {
        const recipient = await age.identityToRecipient(word);
        rememberValue(word);
        const decrypter = new age.Decrypter();
        decrypter.addIdentity(await imported(word));
        identities.push({ recipient, unwrap: (armored) => unwrap(decrypter, armored) });
      } catch {
        // The library's error quotes the key, so it is not kept as the cause.
        throw new DeriveError(`${place}, line ${index + 1}: ${identityProblem(word)}`);
      }
    }
  }
  if (identities.length === 0) throw new DeriveError(`${place} holds no age identity; make one with age-keygen`);
  return identities;
}

/** Given a string, age-encryption imports the key again for each file, which doubles the time to decrypt one. */
async function imported(identity: string): Promise<webcrypto.CryptoKey | string> {
  if (!identity.startsWith(X25519_PREFIX)) return identity;
  const { bech32 } = await import('@scure/base');
  const pkcs8 = Buffer.concat([Buffer.from(X25519_PKCS8_HEADER, 'hex'), bech32.decodeToBytes(identity).bytes]);
  return webcrypto.subtle.importKey('pkcs8', pkcs8, 'X25519', false, ['deriveBits']);
}

function identityProblem(word: string): string {
  if (word.startsWith('age1')) return 'this is a public key; give the private one, which starts with AGE-SECRET-KEY-';
  if (word.startsWith('AGE-SECRET-KEY-')) return 'the age identity is damaged or cut off; copy it again';
  return 'this is no age identity; use a key from age-keygen, or from a plugin, and not an SSH or passphrase-protected key';
}

/** `place` names the recipient in errors, which never quote it: it may be a private key in the wrong place. */
export async function checkRecipient(recipient: string, place: string): Promise<void> {
  if (PRIVATE_KEY.test(recipient)) {
    throw new DeriveError(`${place} is a private key; give its public key, which "age-keygen -y KEY_FILE" prints`);
  }
  try {
    await wrap(new Uint8Array(1), recipient);
  } catch {
    throw new DeriveError(
      `${place} is not a valid age public key; copy the whole key, which starts with age1, or name another kind of key in --sops-config`,
    );
  }
}

/** An armored age file that holds the data key. */
export async function wrap(dataKey: Uint8Array, recipient: string): Promise<string> {
  const age = await library();
  const encrypter = new age.Encrypter();
  encrypter.addRecipient(recipient);
  return age.armor.encode(await encrypter.encrypt(dataKey));
}

async function unwrap(decrypter: Age.Decrypter, armored: string): Promise<Uint8Array | undefined> {
  const age = await library();
  try {
    return await decrypter.decrypt(age.armor.decode(armored));
  } catch {
    return undefined;
  }
}
