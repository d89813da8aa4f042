// Restores an earlier version of an object and pauses it, in one commit, so that no round comes between the two.
import { namesOf } from '../api/define';
import { withoutOffer } from '../appliers/sealed-secrets';
import type { Options } from '../config/resolve';
import { sealsFor, type Change } from '../engine';
import { DeriveError } from '../errors';
import { sameJson } from '../json';
import { metadataPatchIn } from '../kube/patches/metadata-patch';
import {
  clusterOf,
  displayName,
  idKey,
  idOf,
  isSecret,
  withoutKeys,
  type KubeObject,
  type OwnerReference,
} from '../kube/objects';
import type { Log } from '../log';
import { readControl } from '../output/records/control';
import type { OutputFiles } from '../output/destination';
import { isEncrypted, isKeyProblem, unlessNoKey } from '../output/encryption';
import { fileText, generatedFiles, readOutputFile, type GeneratedFile } from '../output/generated-files';
import { isManifest, PATCHES_PREFIX } from '../output/layout';
import { isRetiring } from '../output/leaving';
import { FROM_FILES, recordedOrigin } from '../output/records/marker';
import { PreviousOutput } from '../output/previous-output';
import { certificateSetting } from '../output/sealed-file';
import { SecretWriter } from '../output/secret-writer';
import type { History } from '../review/history';
import { Names } from '../review/names';
import { openEncryption } from '../run/input';
import { openForRewrite } from '../secrets/rewrite';
import { editMessage, recording, withPause, type Edit } from './edit';
import { presentOwners } from './owners';

export interface PinRequest {
  readonly object: string;
  readonly to: string;
  readonly reason?: string;
  readonly withoutOwner?: boolean;
}

/** An object as it was at a commit. */
export interface Version {
  readonly commit: string;
  readonly file: GeneratedFile;
}

export async function findVersion(history: History, options: Options, request: PinRequest): Promise<Version> {
  const commit = await history.resolve(request.to);
  const at = commit.slice(0, 12);
  const files = objectFiles(await history.readAt(commit));
  const named = files.map(({ object, path }) => ({ name: displayName(object), path }));
  const name = new Names(named, options.generators).demand(
    request.object,
    `is no object of the output at ${at}`,
    'name an object, not its source, and a commit that has its file, such as the one before its removal',
  );
  const matches = files.filter(({ object }) => displayName(object) === name);
  const file = matches.length === 1 ? matches[0] : matches.find(({ path }) => request.object.endsWith(path));
  if (!file) throw new DeriveError(`${name} is ambiguous; give its file: ${matches.map((f) => f.path).join(' or ')}`);
  if (isRetiring(file.object)) {
    throw new DeriveError(`${name} was already on its way out at ${at}; pin it to an earlier commit, such as ${at}~1`);
  }
  const patch = metadataPatchIn(file.object);
  if (patch) {
    throw new DeriveError(
      `${name} carries a patch, which is carried out only as its generator makes it now; ` +
        `pause it instead, and set the keys of ${displayName(patch)} with kubectl`,
    );
  }
  return { commit, file };
}

export async function pin(
  files: OutputFiles,
  { commit, file: old }: Version,
  { reason, withoutOwner }: PinRequest,
  { options, log }: { readonly options: Options; readonly log: Log },
): Promise<Edit> {
  const target = displayName(old.object);
  const output = objectFiles(files);
  const present = output.find(({ object }) => idKey(idOf(object)) === idKey(idOf(old.object)));
  const path = present?.path ?? old.path;
  const current = files.get(path);
  if (!present && current !== undefined && readOutputFile(path, current).type !== 'damaged') {
    throw new DeriveError(`${target} cannot be restored: ${path} now holds something else; move it or delete it`);
  }

  const origin = recordedOrigin(files) ?? FROM_FILES;
  const before = old.object.metadata.ownerReferences ?? [];
  const owners = withoutOwner ? [] : await presentOwners(old.object, { output, origin, options, log });
  const notes = ownerNotes(before, owners);
  const reowned = (object: KubeObject): KubeObject => withOwners(object, owners, old, options);
  const edit = sameJson(before, owners) ? undefined : reowned;
  const text = isSecret(old.object)
    ? await secretFile(old, files, edit, options)
    : edit
      ? fileText(edit(old.object))
      : old.text;

  const restored: Change = { path, text, action: present ? 'changed' : 'added', object: target };
  const control = withPause(readControl(files), { target, reason, pinnedTo: commit });
  const what = [`${target} is as it was at ${commit.slice(0, 12)}, and stays so until it is resumed.`, ...notes];
  return {
    targets: [target],
    changes: [...(text === current ? [] : [restored]), ...recording(files, control)],
    message: editMessage(`Pin ${target} to ${commit.slice(0, 12)}`, what, reason),
    notes: [...what, `To undo this, run "cdk8s-derive resume ${target}".`],
  };
}

/** A partial manifest bears the name of its source, and an old one could do harm. */
function objectFiles(files: OutputFiles): GeneratedFile[] {
  return generatedFiles(files).filter(({ path }) => isManifest(path) && !path.startsWith(PATCHES_PREFIX));
}

function ownerNotes(before: readonly OwnerReference[], owners: readonly OwnerReference[]): string[] {
  return before.flatMap(({ kind, name, uid }) => {
    const owner = owners.find((each) => each.kind === kind && each.name === name);
    if (!owner) return [`It is restored without its owner, ${kind} ${name}, and any labels that need one.`];
    return owner.uid === uid ? [] : [`Its owner, ${kind} ${name}, was recreated, so it has the present uid.`];
  });
}

function withOwners(
  object: KubeObject,
  owners: readonly OwnerReference[],
  { provenance }: GeneratedFile,
  { generators }: Options,
): KubeObject {
  if (owners.length > 0) return { ...object, metadata: { ...object.metadata, ownerReferences: owners } };
  const generator = generators.find((each) => namesOf(each).includes(provenance.generator));
  const needOwner = (generator?.type === 'generator' && generator.labelsNeedingOwner) || [];
  const labels = withoutKeys(object.metadata.labels, (key) => needOwner.includes(key));
  return { ...object, metadata: { ...object.metadata, labels, ownerReferences: undefined } };
}

/** A Secret comes back for those who can read it today. The MAC covers the metadata too, so an edit needs a key. */
async function secretFile(
  old: GeneratedFile,
  files: OutputFiles,
  edit: ((secret: KubeObject) => KubeObject) | undefined,
  options: Options,
): Promise<string> {
  const encryption = await openEncryption(options).catch(unlessNoKey);
  const output = new PreviousOutput(encryption);
  output.update(files);
  const writer = new SecretWriter(encryption, options.plaintextSecrets, output);
  const present = writer.fileOf(old.object);
  const inClear = !isEncrypted(old.object) && !options.plaintextSecrets;
  // To seal or unseal a Secret in one commit would delete it, so it keeps the form that it has now.
  const needsSeal = present ? present.sealed !== undefined : sealsFor(options.settings, clusterOf(old.object));
  const switches = (present || needsSeal) && (needsSeal !== (old.sealed !== undefined) || old.sealed?.lettingGo);
  const isOutdated = present?.sealed !== undefined && present.sealed.certificate !== old.sealed?.certificate;
  if (!inClear && !switches && !isOutdated && !edit && (await writer.mayReturn(old))) return old.text;

  const { secret } = await output.decrypt(old).catch((error: unknown) => {
    if (!(error instanceof DeriveError) || ![error, error.cause].some(isKeyProblem)) throw error;
    const remedy = 'Pass the keys that the sidecar has, with one of that time after them in the key file or .sops.yaml';
    throw new DeriveError(`${displayName(old.object)} must be encrypted anew, but its old ${error.message}. ${remedy}`);
  });
  if (present && isEncrypted(present.object) && !options.plaintextSecrets) await openForRewrite(present, encryption);
  const seals = switches ? needsSeal : old.sealed !== undefined;
  const seal = seals && ((!isOutdated && old.sealed) || encryption?.sealerFor?.(secret)?.seal(secret));
  if (seals && !seal)
    throw new DeriveError(`${displayName(secret)} has been sealed since; ${certificateSetting(clusterOf(secret))}`);
  return writer.text({
    secret: withoutOffer(edit?.(secret) ?? secret),
    path: present?.path ?? old.path,
    seal: seal ? { ...seal, lettingGo: false } : undefined,
    over: present,
    earlier: old,
  });
}
