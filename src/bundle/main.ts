// The process that makes a bundle. Files go into it as they are, so a pod loads them just as this machine does.
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { gzipSync } from 'fflate';
import { DeriveError } from '../errors';
import { compareText } from '../json';
import type { Entry } from './archive';
import type { Answer, Bundle, BundleRequest } from './bundle';
import { checkCode, checkForNativeModules } from './checks';
import { includedFiles, isOwn, shown, USE_IMAGE } from './files';
import { traceImports } from './imports';
import { layOut } from './layout';
import { checkLoading } from './loading';
import { checkForSecrets } from './secrets';

/** "kubectl apply" copies an object into an annotation, which holds 256 KiB. Base64 makes 240 KiB of this. */
const PART_BYTES = 180 * 1024;
/** A pod mounts each part, and the cluster keeps those of ten earlier versions. */
const MAX_PARTS = 64;

async function makeBundle(request: BundleRequest): Promise<Bundle> {
  if (request.configFile && !existsSync(request.configFile))
    throw new DeriveError(`the config file ${request.configFile} does not exist; give its path on this disk`);
  const configFile = request.configFile && realpathSync(request.configFile);
  const included = (request.include ?? []).flatMap(includedFiles);
  const modules = await traceImports(configFile);
  const own = [...new Set([...modules.map(({ file }) => file).filter(isOwn), ...included])];
  checkForSecrets(own, request);
  await checkCode(modules, [...own, ...(request.credentialFiles ?? []).map((file) => resolve(file))]);
  checkForNativeModules(modules);

  const { packages, project, workingDir } = layOut(modules, included, configFile);
  // Apart, so that an edit of the user's code leaves the large parts as they are.
  const parts = [packages, project].flatMap(partsOf);
  if (parts.length > MAX_PARTS) {
    const counts = `${parts.length} ConfigMaps, and ${MAX_PARTS} is the limit`;
    throw new DeriveError(`the bundle would take ${counts}; import and include less, or ${USE_IMAGE}`);
  }
  if (request.configFile) checkLoading(Buffer.concat(parts), workingDir, request.configFile);
  return {
    unpacker: readFileSync(join(__dirname, 'archive.js'), 'utf8'),
    parts: parts.map((part) => Buffer.from(part).toString('base64')),
    workingDir,
    ownFiles: own.map(shown).sort(compareText),
  };
}

function partsOf(entries: ReadonlyMap<string, Entry>): Uint8Array[] {
  const lines = [...entries].sort(([a], [b]) => compareText(a, b)).map((line) => `${JSON.stringify(line)}\n`);
  // What Node's own zlib writes differs among versions and processors.
  const archive = gzipSync(Buffer.from(lines.join('')), { mtime: 0, mem: 8 });
  return Array.from({ length: Math.ceil(archive.length / PART_BYTES) }, (_, index) =>
    archive.subarray(index * PART_BYTES, (index + 1) * PART_BYTES),
  );
}

function answer(message: Answer): void {
  process.stdout.write(JSON.stringify(message));
}

makeBundle(JSON.parse(readFileSync(0, 'utf8')) as BundleRequest).then(
  (bundle) => answer({ bundle }),
  (error: unknown) => {
    if (!(error instanceof DeriveError)) throw error;
    answer({ problem: error.message });
  },
);
