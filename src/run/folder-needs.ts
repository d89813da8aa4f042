// What a folder of the repository asks of the Application or Kustomization that applies it.
import type { Needs } from '../appliers/settings';
import { isWithin } from '../appliers/verdict';
import type { Options } from '../config/resolve';
import type { GitDestination } from '../git/git-destination';
import { CLUSTERS_FOLDER, isManifest, locate, PATCHES_FOLDER } from '../output/layout';

type Output = Pick<GitDestination, 'root' | 'files' | 'commit'>;

/** Each answer takes a pass over the files, so it is kept until the next commit. */
const answers = new WeakMap<Output, { readonly commit?: string; readonly known: Map<string, boolean> }>();

/** `folder` is from the top of the repository. */
export function needsOf(folder: string, output: Output, { ownerReferences }: Pick<Options, 'ownerReferences'>): Needs {
  const { root, files, commit } = output;
  const kept = answers.get(output);
  const known = kept && kept.commit === commit ? kept.known : new Map<string, boolean>();
  answers.set(output, { commit, known });
  const has = (what: string, fits: (path: string, text: string | null) => boolean): boolean => {
    const key = `${what} ${folder}`;
    if (known.has(key)) return known.get(key) === true;
    for (const [path, text] of files) {
      if (!fits(path, text) || !isManifest(path) || !isWithin(locate(root, path), folder)) continue;
      known.set(key, true);
      return true;
    }
    known.set(key, false);
    return false;
  };
  return {
    isWhole: !isWithin(folder, root + PATCHES_FOLDER.suffix),
    hasOwners: ownerReferences && !isWithin(folder, root + CLUSTERS_FOLDER.suffix),
    // The output directory will have some, even while it is empty.
    hasSubfolders: () =>
      isWithin(root, folder) || has('subfolders', (path) => locate(root, path).includes('/', folder.length + 1)),
    hasEncrypted: () => has('encrypted', (path, text) => path.includes('/secret.') && /^sops:/m.test(text ?? '')),
  };
}
