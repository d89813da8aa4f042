// The checks of the repository or directory, and of the keys for what is in it.
import type { Options } from '../config/resolve';
import { messageOf } from '../errors';
import { Secret } from '../kube/core';
import { clusterOf, isSecret } from '../kube/objects';
import { silentLog } from '../log';
import type { OutputFiles } from '../output/destination';
import { decryptFile, isEncrypted, type Encryption } from '../output/encryption';
import { generatedFiles, type GeneratedFile } from '../output/generated-files';
import { isManifest } from '../output/layout';
import { checkOrigin, recordedOrigin } from '../output/records/marker';
import { refusalRecords, secretsIn } from '../output/records/refusals';
import { certificateSetting } from '../output/sealed-file';
import { counted } from '../report/text';
import { withDestination } from '../run/destination';
import { openEncryption, openSealer } from '../run/input';
import type { CertificateSealer } from '../secrets/sealer';
import type { Findings } from './finding';

/** Returns the output's files, if they could be read. A push is tried as a dry run. */
export async function checkDestination(findings: Findings, options: Options): Promise<OutputFiles | undefined> {
  const files = await findings.attempt('output', () =>
    withDestination(options, { log: silentLog }, async ({ destination, git }) => {
      await destination.refresh();
      findings.add('output', 'ok', `can read ${destination.location}`);
      if (!git) findings.add('push', 'warning', 'no repository is named; pass --repo to check it');
      await findings.attempt('push', async () => {
        await git?.checkPushAccess();
        if (git) findings.add('push', 'ok', 'a dry run is accepted; hooks and branch rules judge only a real push');
      });
      return destination.files;
    }),
  );
  if (!files) findings.add('push', 'skipped', 'needs the output');
  return files;
}

export function checkMarker(findings: Findings, files: OutputFiles | undefined, origin: string | undefined): void {
  if (!files) return findings.add('origin', 'skipped', 'needs the output');
  const recorded = recordedOrigin(files);
  if (recorded === undefined) return findings.add('origin', 'ok', 'nothing has been written there yet');
  if (origin === undefined) return findings.add('origin', 'skipped', 'needs the cluster');
  checkOrigin(recorded, origin);
  findings.add('origin', 'ok', 'the output was derived from this cluster');
}

export async function checkKeys(findings: Findings, options: Options, files: OutputFiles | undefined): Promise<void> {
  const encryption = await openEncryption(options);
  const makers = options.generators.filter(({ creates }) => creates?.some(({ id }) => id === Secret.id));
  if (makers.length === 0) {
    findings.add('keys', 'ok', 'no generator makes Secrets');
  } else if (options.plaintextSecrets) {
    findings.add(
      'keys',
      'warning',
      'Secrets are written in clear; pass --age-key-file in place of --plaintext-secrets',
    );
  } else if (encryption) {
    await encryption.check?.();
    const { sopsConfig } = options;
    const valid = sopsConfig
      ? `can encrypt and decrypt with every rule of ${sopsConfig}`
      : 'the age identity and the recipients are valid';
    findings.add('keys', 'ok', valid);
  } else {
    const problem = `there is no age identity for the Secrets of ${makers.map(({ name }) => name).join(', ')}`;
    findings.add(
      'keys',
      'failed',
      `${problem}; make one with age-keygen and pass it with --age-key-file, or pass --sops-config`,
    );
  }
  if (!files) return findings.add('keys', 'skipped', 'decrypting needs the output');
  const all = [...generatedFiles(files), ...refusalRecords(files).flatMap(secretsIn)];
  const encrypted = all.filter(({ object }) => isEncrypted(object));
  if (encrypted.length > 0) await checkDecryption(findings, encrypted, encryption);
}

/** Whether the certificate is the controller's shows only when that tries to unseal. */
export function checkSealing(findings: Findings, options: Options, files: OutputFiles | undefined): void {
  const all = generatedFiles(files ?? new Map()).filter(({ path, object }) => isManifest(path) && isSecret(object));
  const clusters = all.map(({ object }) => clusterOf(object));
  for (const cluster of new Set([undefined, ...options.targetClusters.keys(), ...clusters])) {
    const add: Findings['add'] = (check, state, message) =>
      findings.add(check, state, cluster ? `${cluster}: ${message}` : message);
    checkSealer(
      { add },
      openSealer(options, cluster),
      all.filter((_file, i) => clusters[i] === cluster),
      certificateSetting(cluster),
    );
  }
}

function checkSealer(
  findings: Pick<Findings, 'add'>,
  sealer: CertificateSealer | undefined,
  secrets: readonly GeneratedFile[],
  setting: string,
): void {
  const warnOf = (test: (file: GeneratedFile) => boolean, problem: string): void => {
    const { length } = secrets.filter(test);
    if (length > 0) findings.add('keys', 'warning', `${length} of ${counted(secrets.length, 'Secret')} ${problem}`);
  };
  if (!sealer) {
    return warnOf(({ sealed }) => !!sealed, `will stop being sealed; ${setting}, or let the applier decrypt`);
  }
  if (sealer.expires > new Date()) findings.add('keys', 'ok', `seals Secrets for the key ${sealer.certificate}`);
  else
    findings.add('keys', 'warning', 'the sealing certificate has expired; get a new one with "kubeseal --fetch-cert"');
  warnOf(
    ({ sealed }) => !sealed,
    'have yet to be sealed; let the applier go on decrypting until a round has done that',
  );
  warnOf(
    ({ sealed }) => !!sealed && sealed.certificate !== sealer.certificate,
    'have another certificate; run "cdk8s-derive rekey"',
  );
}

async function checkDecryption(
  findings: Findings,
  files: GeneratedFile[],
  encryption: Encryption | undefined,
): Promise<void> {
  const problems: string[] = [];
  let outdated = 0;
  for (const file of files) {
    await decryptFile(file, encryption).then(
      ({ current }) => (outdated += Number(!current)),
      (error: unknown) => problems.push(messageOf(error)),
    );
  }
  const all = counted(files.length, 'encrypted Secret');
  if (problems.length > 0)
    findings.add('keys', 'failed', `cannot decrypt ${problems.length} of ${all}: ${problems[0]}`);
  else findings.add('keys', 'ok', `can decrypt ${all}`);
  if (outdated > 0) {
    findings.add('keys', 'warning', `other recipients are on ${outdated} of ${all}; run "cdk8s-derive rekey"`);
  }
}
