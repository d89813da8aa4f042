// Finds what a pin is of: a generator, a source, an object, or an object that is a source too.
import type { Generator } from '../../api/generator';
import { DeriveError } from '../../errors';
import { displayName } from '../../kube/objects';
import { metadataPatchIn } from '../../kube/patches/metadata-patch';
import type { GeneratedFile } from '../../output/generated-files';
import { isRetiring } from '../../output/leaving';
import { generatorTarget } from '../../output/records/control';
import { Names } from '../../review/names';
import { sourcesIn } from '../pause';
import type { PinContext } from './context';
import { generatorOf } from './output';

export interface Target {
  /** As in the control file. */
  readonly name: string;
  readonly generator?: Generator;
  readonly object?: GeneratedFile;
  readonly isSource?: boolean;
}

/** `at` names the commit. */
export function findTarget(typed: string, at: string, { past, generators }: PinContext): Target {
  const files = [...past.generated.values()];
  const sources = new Set(files.flatMap(sourcesIn));
  const known = [
    ...past.manifests.map(({ object, path }) => ({ name: displayName(object), path })),
    ...[...sources, ...generators.map(({ name }) => generatorTarget(name))].map((name) => ({ name })),
  ];
  const name = new Names(known, generators).demand(
    typed,
    `is no loaded generator, and no object or source of the output at ${at}`,
    'name a commit that has its files, such as the one before their removal',
  );
  const generator = generators.find((each) => generatorTarget(each.name) === name);
  const [ofSource, matches] = [past.of(name), past.manifests.filter(({ object }) => displayName(object) === name)];
  const isOurs = (file: GeneratedFile): boolean =>
    generator ? generatorOf(file, [generator]) !== undefined : generatorOf(file, generators) !== undefined;
  if (generator ? !files.some(isOurs) : matches.length === 0 && ofSource.length > 0 && !ofSource.some(isOurs)) {
    throw new DeriveError(
      `${name} had no output ${generator ? '' : 'from a loaded generator '}at ${at}; ` +
        'name a later commit or, if the generator has been renamed since, put its old name in formerNames',
    );
  }
  if (generator) return { name, generator };
  return {
    name,
    isSource: sources.has(name),
    object: matches.length > 0 ? objectAmong(matches, typed, at) : undefined,
  };
}

function objectAmong(matches: readonly GeneratedFile[], typed: string, at: string): GeneratedFile {
  const file = matches.length === 1 ? matches[0] : matches.find(({ path }) => typed.endsWith(path));
  if (!file) throw new DeriveError(`${typed} is ambiguous; give its file: ${matches.map((f) => f.path).join(' or ')}`);
  const [name, patch] = [displayName(file.object), metadataPatchIn(file.object)];
  if (isRetiring(file.object)) {
    throw new DeriveError(`${name} was already on its way out at ${at}; pin it to an earlier commit, such as ${at}~1`);
  }
  if (patch) {
    throw new DeriveError(
      `${name} carries a patch, which is carried out only as its generator makes it now; ` +
        `pause it instead, and set the keys of ${displayName(patch)} with kubectl`,
    );
  }
  return file;
}
