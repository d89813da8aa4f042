// A second preview only has to check what the first has found, so it can leave the other sources out.
import type { Generator } from '../api/generator';
import type { Options } from '../config/resolve';
import type { RoundOptions } from '../engine';
import { displayName, type KubeObject } from '../kube/objects';
import type { OutputFiles } from '../output/destination';
import { readOutputFile } from '../output/generated-files';
import { isManifest } from '../output/layout';
import type { Stage } from './preview';

export interface Start {
  readonly options: Options;
  readonly files: OutputFiles;
  readonly circumstances: RoundOptions;
}

/** As if there were no other sources than these, and no output of theirs. Aggregates and roll-outs need all, and keep them. */
export function withOnly<T extends Start>(sources: ReadonlySet<string>, opened: T, { round }: Required<Stage>): T {
  const narrowed = new Set<string>();
  const generators = opened.options.generators.map((generator): Generator => {
    if (generator.type !== 'generator' || generator.rollout) return generator;
    narrowed.add(generator.name);
    const selects = generator.where ?? ((): boolean => true);
    return { ...generator, where: (object: KubeObject) => sources.has(displayName(object)) && selects(object) };
  });
  // What the round has accepted need not be parsed.
  const known = new Map(
    [...round.decisions].flatMap(([{ provenance }, { accepted }]) => accepted.map(({ path }) => [path, provenance])),
  );
  const isWanted = ([path, text]: [string, string | null]): boolean => {
    const file = known.has(path) || !isManifest(path) ? undefined : readOutputFile(path, text);
    const from = file?.type === 'generated' ? file.provenance : known.get(path);
    return !from || !narrowed.has(from.generator) || sources.has(from.source);
  };
  const { files, circumstances } = opened;
  return {
    ...opened,
    options: { ...opened.options, generators },
    files: new Map([...files].filter(isWanted)),
    // The guard would judge a removal by a smaller whole.
    circumstances: { ...circumstances, allowDeletes: true },
  };
}
