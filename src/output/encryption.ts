// How a Secret becomes a file, and back. The folder `secrets` implements the cryptography.
import { DeriveError, messageOf } from '../errors';
import { displayName, isSecret, type KubeObject } from '../kube/objects';
import { fileText, type GeneratedFile } from './generated-files';
import { HEADER } from './provenance';
import { isIntact, sealedText, type Seal, type SealerFor } from './sealed-file';
import { hasStandIns } from './stand-ins';

/** Encrypts Secrets for git, and reads them back. */
export interface Encryption {
  /** The YAML document of a Secret, with `data` encrypted. Those of `keeping` that are our own identities stay recipients. */
  encrypt(secret: KubeObject, keeping?: readonly string[]): Promise<string>;
  /** Whom `encrypt` would encrypt for. Undefined if it has no rule for the Secret. */
  audienceOf?(secret: KubeObject, keeping: readonly string[]): Promise<Audience | undefined>;
  /** The same value for all Secrets that get their recipients from the same settings. */
  ruleFor?(secret: KubeObject): unknown;
  /** Tells the user, once, of something that fails no source. */
  warn?(message: string, reason: string): void;
  /** Throws a DeriveError, which quotes no value, when the text is damaged or none of our keys opens it. */
  decrypt(text: string): Promise<Decrypted>;
  /** Throws unless every configured key can be used. */
  check?(): Promise<void>;
  /** How many `KeyServiceError`s it has thrown. */
  readonly failedCalls?: number;
  /** Set when some Secrets reach the applier as SealedSecrets. */
  readonly sealerFor?: SealerFor;
}

export interface Audience {
  /** Sorted, and spelt as by `recipientsOf`. */
  readonly recipients: readonly string[];
  /** Whether the settings name any key besides our own identities, as they must for an applier. */
  readonly namesOthers: boolean;
}

export interface Decrypted {
  readonly secret: KubeObject;
  /** Whether the file is encrypted as `encrypt` would do it: every value, for exactly the configured recipients. */
  readonly current: boolean;
}

/** An encrypted file is needed, and the keys for it are not configured. */
export class NoKeyError extends DeriveError {}

/** None of the configured keys is among a file's recipients. */
export class WrongKeyError extends DeriveError {}

/** A call to a KMS, GnuPG or a plugin has failed. It says nothing about the file, and the next may succeed. */
export class KeyServiceError extends DeriveError {}

/** Whether the trouble is with the keys, so that the file may well be sound. */
export function isKeyProblem(error: unknown): error is DeriveError {
  return [NoKeyError, WrongKeyError, KeyServiceError].some((kind) => error instanceof kind);
}

/** For a caller that can do without a file that it cannot open, but must not take a failed call for such a file. */
export function unlessCallFailed(error: unknown): undefined {
  if (error instanceof KeyServiceError) throw error;
}

/** Stands where a key is missing, and says why at each use. */
export function withoutKey(why: string): Encryption {
  const refuse = (message: string) => (): Promise<never> => Promise.reject(new NoKeyError(message));
  return { encrypt: refuse(why), decrypt: refuse(`cannot be decrypted: ${why}`), check: refuse(why) };
}

/** A config that others share with the sidecar names its keys, and only the sidecar may have them. */
export function unlessNoKey(error: unknown): Encryption {
  if (!(error instanceof NoKeyError)) throw error;
  return withoutKey(error.message);
}

export function isEncrypted(object: KubeObject): boolean {
  return isSecret(object) && 'sops' in object;
}

/** The object in a file, decrypted if it is encrypted. */
export async function decryptFile(file: GeneratedFile, encryption: Encryption | undefined): Promise<Decrypted> {
  if (!isEncrypted(file.object)) return { secret: file.object, current: false };
  if (!encryption) throw new NoKeyError(`${file.path} is encrypted; pass its age identity with --age-key-file`);
  try {
    const { secret, current } = await encryption.decrypt(file.sealed?.copy ?? file.text);
    return { secret, current: current && (!file.sealed || hasStandIns(secret) || isIntact(file.sealed, secret)) };
  } catch (error) {
    const Failure = error instanceof KeyServiceError ? KeyServiceError : DeriveError;
    throw new Failure(`${file.path} ${messageOf(error)}`, { cause: error });
  }
}

/** The file of a Secret, newly encrypted. With `plaintext` it is in clear, and with a seal it is a SealedSecret. */
export async function secretText(
  secret: KubeObject,
  encryption: Encryption | undefined,
  plaintext: boolean,
  seal?: Seal,
  keeping?: readonly string[],
): Promise<string> {
  if (plaintext && !seal) return fileText(secret);
  const document = await encryption?.encrypt(secret, keeping);
  if (document) return seal ? sealedText(secret, seal, document) : HEADER + document;
  throw new NoKeyError(
    `${displayName(secret)} must be encrypted; pass --age-key-file (age-keygen makes one), or --plaintext-secrets to write it in clear`,
  );
}
