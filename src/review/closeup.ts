// `explain` asks about one name. It looks at the sources around that first, and at all only if the others may matter.
import { basename } from 'node:path';
import { sourceKinds } from '../api/define';
import { parseName } from '../kube/objects';
import { metadataPatchIn } from '../kube/patches/metadata-patch';
import type { OutputFiles } from '../output/destination';
import { readOutputFile } from '../output/generated-files';
import { isManifest } from '../output/layout';
import { FROM_FILES } from '../output/records/marker';
import type { Review } from './review';
import type { SourceFacts } from './source-status';

/** The test for the sources that have the typed name, or a file, an object or a patch's target with it. */
export function sourcesAround(typed: string, files: OutputFiles): (source: string) => boolean {
  const isTyped = (name = ''): boolean => name.toLowerCase() === word;
  const word = basename(typed.replaceAll('\\', '/')).toLowerCase();
  const owners = new Set<string>();
  for (const [path, text] of files) {
    if (!isManifest(path) || !(path.endsWith(word) || text?.toLowerCase().includes(word))) continue;
    const file = readOutputFile(path, text);
    if (file.type !== 'generated') continue;
    const names = [basename(path), file.object.metadata.name, metadataPatchIn(file.object)?.metadata.name];
    if (names.some(isTyped)) owners.add(file.provenance.source);
  }
  return (source) => owners.has(source) || isTyped(parseName(source).ref.at(-1));
}

/** Whether a source is at rest, and as it is whatever the other sources do. */
export function standsAlone({ task, changes }: SourceFacts, { round, feedback, input, options }: Review): boolean {
  if (!task || changes.length > 0 || round.decisions.get(task)?.outcome !== task.run.outcome) return false;
  if (feedback?.verdicts.some(({ refusals, outage, wait }) => refusals.length > 0 || (outage ?? wait))) return false;
  if (input.origin !== FROM_FILES) return true;

  // With files as input, the output of the others is input too.
  const created = new Set(options.generators.flatMap(({ creates = [] }) => creates.map(({ id }) => id)));
  const own = new Set(task.run.emitted.map(({ key }) => key));
  return (
    !sourceKinds(task.source.generator).some(({ id }) => created.has(id)) &&
    [...task.source.task.run.reads, ...task.run.reads].every(
      (read) =>
        read.type === 'file' ||
        (read.type === 'object' && own.has(`${read.kindId}/${read.key}`)) ||
        !created.has(parseName(read.kindId).kind),
    )
  );
}
