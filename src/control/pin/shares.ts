// A pinned source keeps its recorded share of an aggregate, so that goes back too. The next round rebuilds the aggregate.
import { namesOf, sourceKinds } from '../../api/define';
import type { Generator } from '../../api/generator';
import { sharesAmong, withShares, type Change } from '../../engine';
import { own, sameJson } from '../../json';
import { isSecret } from '../../kube/objects';
import { fileText, type GeneratedFile } from '../../output/generated-files';
import { sharesPath } from '../../output/layout';
import { sourceRefOf } from '../../output/provenance';
import type { PinContext } from './context';
import type { Output } from './output';
import type { Rollback } from './rollback';

/** The records with the earlier shares of these sources. One that has no share now gets none. */
export async function restoredShares(
  sources: readonly string[],
  rollback: Rollback,
  context: PinContext,
): Promise<Change[]> {
  const { secrets } = rollback.versions;
  const changes: Change[] = [];
  for (const generator of context.generators) {
    const ofKind = sources.filter((name) => sourceKinds(generator).some(({ kind }) => kind === sourceRefOf(name).kind));
    const [old, present] = [recordOf(generator, context.past), recordOf(generator, context.present)];
    if (!old || !present || old.text === present.text || ofKind.length === 0) continue;
    if (context.keepSecrets && [old, present].some(({ object }) => isSecret(object))) continue;
    const record = await secrets.open(present);
    const [before, now] = [sharesAmong(await secrets.open(old)), sharesAmong(record)];
    const inBoth = ofKind.filter((name) => [before, now].every((shares) => own(shares, name) !== undefined));
    const shares = { ...now, ...Object.fromEntries(inBoth.map((name) => [name, own(before, name)])) };
    if (!now || sameJson(shares, now)) continue;
    const object = withShares(record, shares);
    const text = isSecret(object) ? await secrets.text(object, present, undefined) : fileText(object);
    changes.push({ path: present.path, text, action: 'recorded', object: present.path });
    rollback.notes.say(`The aggregate ${generator.name} gets the earlier share, and follows in the next round.`);
  }
  return changes;
}

/** An aggregate goes back as a whole, to the sources that it had then. */
export function noteShares(generator: Generator, { notes }: Rollback, { past, present }: PinContext): void {
  const records = [past, present].map((output) => recordOf(generator, output)?.object);
  if (records.some((record) => record && isSecret(record)))
    return notes.say('The aggregate has the sources of that time, and none that came later.');
  const [before, now] = records.map((record) => new Set(Object.keys((record && sharesAmong(record)) ?? {})));
  for (const name of now ?? []) if (!before?.has(name)) notes.add('unshared', name);
  for (const name of before ?? []) if (!now?.has(name)) notes.add('shared', name);
}

function recordOf(generator: Generator, output: Output): GeneratedFile | undefined {
  return namesOf(generator).flatMap((name) => output.generated.get(sharesPath(name)) ?? [])[0];
}
