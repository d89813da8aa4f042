// A look at a few sources can leave the others out.
import type { Generator } from '../api/generator';
import type { Options } from '../config/resolve';
import type { RoundOptions } from '../engine';
import { displayName, type KubeObject } from '../kube/objects';
import type { OutputFiles } from '../output/destination';
import { readOutputFile } from '../output/generated-files';
import { isManifest } from '../output/layout';
import { provenanceInText } from '../output/provenance';

export interface Start {
  readonly options: Options;
  readonly files: OutputFiles;
  readonly circumstances: RoundOptions;
}

/** As if there were no other sources than these, and no output of theirs. Aggregates and roll-outs need all, and keep them. */
export function withOnly<T extends Start>(isAmong: (source: string) => boolean, opened: T): T {
  const narrowed = new Set<string>();
  const generators = opened.options.generators.map((generator): Generator => {
    if (generator.type !== 'generator' || generator.rollout) return generator;
    narrowed.add(generator.name);
    const selects = generator.where ?? ((): boolean => true);
    return { ...generator, where: (object: KubeObject) => isAmong(displayName(object)) && selects(object) };
  });
  const isWanted = ([path, text]: [string, string | null]): boolean => {
    if (!text || !isManifest(path)) return true;
    const glimpsed = provenanceInText(text);
    const file = glimpsed ? undefined : readOutputFile(path, text);
    const from = file?.type === 'generated' ? file.provenance : glimpsed;
    return !from || !narrowed.has(from.generator) || isAmong(from.source);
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
