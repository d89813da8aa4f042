// Moves the encrypted files to the present recipients. It needs no input, so it reaches those that a round only keeps.
import type { Change } from '../engine';
import { DeriveError } from '../errors';
import { compareText } from '../json';
import { clusterOf, displayName, isSecret, type KubeObject } from '../kube/objects';
import type { FileChange, OutputFiles } from '../output/destination';
import { DroppedRecipients, type RekeyedFile } from '../output/records/dropped-recipients';
import { decryptFile, isEncrypted, secretText, type Encryption } from '../output/encryption';
import { damagedError, readOutputFile, type GeneratedFile } from '../output/generated-files';
import { keptKeysIn, withKeptKeys } from '../output/kept-keys';
import { APPLIED_PREFIX, isManifest, refusalPath } from '../output/layout';
import { markerChange, recordedOrigin } from '../output/records/marker';
import { recordText, refusalRecords, secretsIn, withNewTexts } from '../output/records/refusals';
import { certificateSetting, isIntact, type Seal } from '../output/sealed-file';
import { recipientsOf } from '../output/wrapped-keys';
import { inParallel } from '../parallel';
import { counted } from '../report/text';

/** A value that sops has encrypted. It is looked for in the text, so that a file that is cut off is noticed too. */
const CIPHERTEXT = /: ["']?ENC\[AES256_GCM,/;

export interface Rekeying {
  readonly changes: readonly Change[];
  readonly message: string;
  /** The paths of the files that get other recipients. */
  readonly rekeyed: readonly string[];
  /** The recipients that some file has lost. */
  readonly dropped: readonly string[];
  /** How many files have the present recipients already. */
  readonly unchanged: number;
  /** Encrypted files that someone else wrote. */
  readonly foreign: readonly string[];
  /** Files of ours that cannot be opened, and so stay as they are. */
  readonly problems: readonly string[];
}

/**
 * Each file that changes gets a new data key, so that a recipient who is dropped cannot open it with the old one. Throws
 * if it would drop one that is neither an identity of ours nor in `dropping`, since that may be the applier's.
 */
export async function planRekey(
  files: OutputFiles,
  encryption: Encryption,
  dropping: readonly string[] = [],
): Promise<Rekeying> {
  // This refuses a newer format.
  const origin = recordedOrigin(files);
  const droppedSoFar = DroppedRecipients.in(files);
  const changes: Change[] = [];
  const removals: FileChange[] = [];
  const opened: RekeyedFile[] = [];
  const [foreign, problems]: [string[], string[]] = [[], []];
  const lockedOut = new Set<string>();
  let unchanged = 0;
  const newTexts = new Map<string, string>();
  /** Undefined when the file has the present recipients, or cannot be opened. */
  const rekeyed = async (file: GeneratedFile, within = ''): Promise<string | undefined> => {
    try {
      const { secret, current } = await decryptFile(file, encryption);
      const seal = sealAfterRekey(file, secret, encryption);
      if (current && seal === file.sealed) unchanged++;
      else
        newTexts.set(file.text, withKeptKeys(await secretText(secret, encryption, false, seal), keptKeysIn(file.text)));
      const before = recipientsOf(file.object);
      opened.push({
        path: file.path,
        before,
        after: (await encryption.audienceOf?.(secret, []))?.recipients ?? before,
      });
      const withOurs = (await encryption.audienceOf?.(secret, before))?.recipients ?? before;
      for (const each of before)
        if (!withOurs.includes(each) && !dropping.includes(each) && !droppedSoFar.has(each, file.path))
          lockedOut.add(each);
    } catch (error) {
      if (!(error instanceof DeriveError)) throw error;
      problems.push(error.message.replace(file.path, () => file.path + within));
    }
    return newTexts.get(file.text);
  };

  await inParallel([...files], async ([path, before]) => {
    if (before === null || !CIPHERTEXT.test(before)) return;
    // Without such a record, a revert goes by the live objects alone.
    if (path.startsWith(APPLIED_PREFIX)) return void removals.push({ path, text: undefined });
    const file = readOutputFile(path, before);
    if (file.type === 'damaged') problems.push(damagedError(path, file.problem).message);
    if (file.type === 'foreign' && isManifest(path)) foreign.push(path);
    if (file.type !== 'generated' || !isSecret(file.object)) return;
    if (!isEncrypted(file.object)) return void problems.push(damagedError(path, 'it has no sops section').message);
    const text = await rekeyed(file);
    if (text)
      changes.push({ action: 'changed', path, text, object: displayName(file.object), provenance: file.provenance });
  });
  // A refused Secret waits in its source's record, which may hold the only copy of a new password.
  for (const record of refusalRecords(files)) {
    const path = refusalPath(record.provenance);
    for (const file of secretsIn(record)) {
      if (isEncrypted(file.object)) await rekeyed(file, `, as kept in ${path},`);
    }
    const text = recordText(withNewTexts(record, newTexts));
    if (text !== recordText(record)) changes.push({ action: 'recorded', path, text, object: path });
  }

  if (lockedOut.size > 0) throw lockOutError([...lockedOut].sort());

  changes.sort((a, b) => compareText(a.path, b.path));
  const marker = origin === undefined ? undefined : markerChange(files, [...changes, ...removals], origin);
  const lost = opened.flatMap(({ before, after }) => before.filter((each) => !after.includes(each)));
  const records = [marker, droppedSoFar.changeAfter(opened), ...removals].filter((each) => each !== undefined);
  return {
    changes: [...records.map((each): Change => ({ ...each, action: 'recorded', object: each.path })), ...changes],
    rekeyed: changes.map(({ path }) => path),
    message: `Rekey ${counted(changes.length, 'file')}\n\nThe recipients change, and the plaintext does not.\n`,
    dropped: [...new Set(lost)].sort(),
    unchanged,
    foreign: foreign.sort(),
    problems: problems.sort(),
  };
}

function lockOutError(recipients: readonly string[]): DeriveError {
  const flags = recipients.map((each) => `--drop-recipient '${each}'`).join(' ');
  return new DeriveError(
    `Secrets are encrypted for ${recipients.join(', ')}, which these settings leave out and the applier may need; ` +
      `put that back in --age-recipient, --sops-config or targetClusters, or drop it on purpose with ${flags}`,
  );
}

/** A file that is not sealed stays so. To seal it takes two commits and a look at the cluster, which rounds do. */
function sealAfterRekey(
  { sealed, path }: GeneratedFile,
  secret: KubeObject,
  { sealerFor }: Encryption,
): Seal | undefined {
  if (!sealed) return undefined;
  const sealer = sealerFor?.(secret);
  if (isIntact(sealed, secret) && (!sealer || sealer.certificate === sealed.certificate)) return sealed;
  if (sealer) return { ...sealer.seal(secret), lettingGo: sealed.lettingGo };
  throw new DeriveError(
    `${path} has a SealedSecret that was edited; ${certificateSetting(clusterOf(secret))} to seal it anew`,
  );
}
