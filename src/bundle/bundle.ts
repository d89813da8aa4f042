// Asks for a bundle. A process of its own makes it, since a construct cannot wait for a promise.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { DeriveError } from '../errors';
import { PACKAGE_ROOT } from '../package';

export interface BundleRequest {
  /** Without one, the bundle has only the program. */
  readonly configFile?: string;
  /** Files and folders that the code reads. */
  readonly include?: readonly string[];
  /** The files that options name. The pod gets them from Secrets. */
  readonly credentialFiles?: readonly string[];
  /** The address of a webhook, if the pod gets it from a Secret. */
  readonly webhook?: string;
}

export interface Bundle {
  /** The script that unpacks it. */
  readonly unpacker: string;
  /** The archive in pieces, as base64. */
  readonly parts: readonly string[];
  /** The place in the bundle of the current folder. */
  readonly workingDir: string;
  /** The user's own files in it, from the current folder. */
  readonly ownFiles: readonly string[];
}

export type Answer = { readonly bundle: Bundle } | { readonly problem: string };

/** The place in the bundle of the compiled `src`. */
export const PROGRAM = 'node_modules/cdk8s-derive/lib/src';
export const BIN = 'bin';

export function bundleOf(request: BundleRequest): Bundle {
  const { error, status, stdout, stderr } = spawnSync(
    process.execPath,
    [join(PACKAGE_ROOT, 'lib/src/bundle/main.js')],
    {
      input: JSON.stringify(request),
      encoding: 'utf8',
      maxBuffer: Infinity,
    },
  );
  if (status !== 0) throw new Error(`the bundler failed: ${error?.message ?? stderr}`);
  const answer = JSON.parse(stdout) as Answer;
  if ('problem' in answer) throw new DeriveError(answer.problem);
  return answer.bundle;
}
