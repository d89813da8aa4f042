// An applier applies nothing from a folder that is too large, so the source that would make it so fails.
import { failed, type Outcome } from '../../../api/outcomes';
import { MAX_BYTES_ANNOTATION } from '../../../appliers/limits';
import type { Verdict } from '../../../appliers/verdict';
import { compareText } from '../../../json';
import { idOf } from '../../../kube/objects';
import { groupBy } from '../../../maps';
import { hashedPath, isManifest } from '../../../output/layout';
import { unitFolderOf } from '../../../output/unit-files';
import { verdictOn } from '../../observe/feedback';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';
import { reject } from './validate';

/** The sources that grow least are let in first. Where a folder is too large already, the limit is evidently another. */
export function keepWithinSize(builder: PlanBuilder): void {
  const { feedback, previous, inventory } = builder.inputs;
  const growthOf = (changes: readonly Change[]): number =>
    changes
      .filter(({ path }) => isManifest(path))
      .reduce((sum, { path, text }) => sum + bytesOf(text) - bytesOf(previous.files.get(path)), 0);
  const most = builder.changes.reduce((sum, { text }) => sum + bytesOf(text), inventory.folders.total.bytes);
  if (!feedback?.verdicts.some(({ maxBytes }) => most > Number(maxBytes))) return;

  // Each folder of a bucket has the limit to itself.
  const unitOf = (path: string): string => {
    const verdict = verdictOn(feedback, path);
    return `${verdict?.name} ${verdict?.folders ? unitFolderOf(path) : ''}`;
  };
  const sizes = new Map<string, number>();
  const grow = (unit: string, bytes: number): unknown => sizes.set(unit, (sizes.get(unit) ?? 0) + bytes);
  for (const [folder, { bytes }] of inventory.folders.sizes) grow(unitOf(`${folder}/file`), bytes);

  const byPath = new Map(builder.changes.map((change) => [change.path, change]));
  const candidates = Array.from(builder.planned, ([task, { decision }]) => {
    const changes = decision.accepted.flatMap(
      ({ object, path }) => byPath.get(path) ?? byPath.get(hashedPath(idOf(object))) ?? [],
    );
    return { task, changes, growth: growthOf(changes), path: changes[0]?.path ?? '' };
  });
  for (const { task, changes, growth } of candidates.sort(
    (a, b) => a.growth - b.growth || compareText(a.path, b.path),
  )) {
    const byUnit = [...groupBy(changes, ({ path }) => unitOf(path))];
    const [full] = byUnit.flatMap(([unit, own]) => {
      const [verdict, size = 0] = [verdictOn(feedback, own[0].path), sizes.get(unit)];
      return verdict?.maxBytes && size <= verdict.maxBytes && size + growthOf(own) > verdict.maxBytes ? verdict : [];
    });
    if (full) {
      reject(builder, task, tooLarge(growth, full));
      for (const { path } of changes) byPath.delete(path);
    } else for (const [unit, own] of byUnit) grow(unit, growthOf(own));
  }
  builder.changes.length = 0;
  for (const change of byPath.values()) builder.changes.push(change);
}

function bytesOf(text: string | null | undefined): number {
  return Buffer.byteLength(text ?? '');
}

function tooLarge(growth: number, { name, maxBytes }: Verdict): Outcome {
  return failed(
    'TooLarge',
    `its ${growth} more bytes of manifests would take ${name} beyond the ${maxBytes} that it can read; make it smaller, ` +
      `or ask an operator for --split namespace, or to raise Argo CD's limit and the annotation ${MAX_BYTES_ANNOTATION}`,
  );
}
