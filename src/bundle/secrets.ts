// Refuses what no ConfigMap may hold.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { DeriveError } from '../errors';
import type { BundleRequest } from './bundle';
import { placeIn, shown } from './files';

/** Only what says by its own form that it is a secret. */
const SECRETS = {
  'a private key':
    /PRIVATE KEY( BLOCK)?-----(\s|\\[rn])+[\w+/:-]{8}|AGE-SECRET-KEY-[A-Z\d-]{20}|client-key-data"?:\s*"?\w{40}/,
  "a git host's token": /\b(gh[opsur]_\w{36}|github_pat_\w{40}|glpat-[\w-]{20})/,
};

export function checkForSecrets(files: readonly string[], { credentialFiles = [], webhook }: BundleRequest): void {
  const refuse = (place: string, what: string): DeriveError =>
    new DeriveError(
      `${place} holds ${what}, which would end up in a ConfigMap; keep it in a Secret, and out of this file`,
    );
  for (const file of files) {
    if (credentialFiles.some((each) => resolve(each) === file)) throw refuse(shown(file), 'a credential');
    const text = readFileSync(file, 'utf8');
    for (const [what, pattern] of Object.entries(SECRETS)) {
      if (pattern.test(text)) throw refuse(placeIn(file, text, text.search(pattern)), what);
    }
    if (webhook && text.includes(webhook))
      throw refuse(placeIn(file, text, text.indexOf(webhook)), 'the address of the webhook');
  }
}
