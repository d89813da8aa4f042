// The output at one commit, by object and by source.
import { namesOf } from '../../api/define';
import type { Generator } from '../../api/generator';
import { idKey, idOf } from '../../kube/objects';
import { isCarrier } from '../../kube/patches/patches';
import { groupBy } from '../../maps';
import type { OutputFiles } from '../../output/destination';
import { readOutputFile, type GeneratedFile } from '../../output/generated-files';
import { isManifest, PATCHES_PREFIX } from '../../output/layout';
import { isWitness } from '../../output/witness';

export class Output {
  /** Every file that we wrote, by path. */
  readonly generated = new Map<string, GeneratedFile>();
  /** A partial manifest is not among them. It bears the name of its source, and an old one could do harm. */
  readonly manifests: readonly GeneratedFile[];
  private readonly byId: ReadonlyMap<string, GeneratedFile>;
  private readonly bySource: ReadonlyMap<string, readonly GeneratedFile[]>;

  /** The files that `other` has too are not parsed again. */
  constructor(
    readonly files: OutputFiles,
    other?: Output,
  ) {
    for (const path of [...files.keys()].sort()) {
      const [text = null, known] = [files.get(path), other?.generated.get(path)];
      const file = known?.text === text ? known : readOutputFile(path, text);
      if (file.type === 'generated') this.generated.set(path, file);
    }
    this.manifests = [...this.generated.values()].filter(
      ({ path }) => isManifest(path) && !path.startsWith(PATCHES_PREFIX),
    );
    this.byId = new Map(this.manifests.map((file) => [idKey(idOf(file.object)), file]));
    this.bySource = groupBy(this.manifests, ({ provenance }) => provenance.source);
  }

  /** Its file of the same object. */
  versionOf({ object }: GeneratedFile): GeneratedFile | undefined {
    return this.byId.get(idKey(idOf(object)));
  }

  of(source: string): readonly GeneratedFile[] {
    return this.bySource.get(source) ?? [];
  }
}

/** Carriers and witnesses follow the source as it is now, whatever its output. */
export function isBookkeeping({ object }: GeneratedFile): boolean {
  return isCarrier(object) || isWitness(object);
}

/** The loaded generator that a file is from, under any of its names. */
export function generatorOf({ provenance }: GeneratedFile, generators: readonly Generator[]): Generator | undefined {
  return generators.find((generator) => namesOf(generator).includes(provenance.generator));
}
