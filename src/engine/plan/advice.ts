// Warns of what will keep the applier from doing its work, although the API server would take every object.
import { earlierManagers } from '../../appliers/earlier-managers';
import { ignoredKindWarning, isIgnoredByArgoCd, sizeWarnings, type Size } from '../../appliers/limits';
import { displayName, type KubeObject } from '../../kube/objects';
import { isManifest, sideFolderOf } from '../../output/layout';
import { keepPath, unitFolderOf } from '../../output/unit-files';
import { obstaclesIn, suspensionOf, verdictOn } from '../observe/feedback';
import type { PlanBuilder } from './builder';

/** So that each live object's managers are read once. */
const managersOf = new WeakMap<KubeObject, readonly string[]>();

export function adviseOnApplier(builder: PlanBuilder): void {
  const { live, feedback } = builder.inputs;
  for (const problem of feedback ? [...feedback.problems, ...obstaclesIn(feedback)] : []) builder.problems.add(problem);
  for (const verdict of feedback?.verdicts ?? []) {
    const suspension = suspensionOf(verdict);
    if (suspension) builder.warnings.add(suspension);
    for (const warning of verdict.warnings) builder.warnings.add(`${verdict.name}: ${warning}`);
  }
  if (!live.isCluster) return;

  const shared = new Map<string, string[]>();
  const ignored = new Set<string>();
  for (const { accepted } of builder.decisions.values()) {
    for (const { role, kindId, object } of accepted) {
      const existing = role === 'object' ? live.of(object) : 'unknown';
      if (existing === 'absent' && isIgnoredByArgoCd(kindId)) ignored.add(kindId);
      if (typeof existing === 'string') continue;
      let managers = managersOf.get(existing);
      if (!managers)
        managersOf.set(existing, (managers = earlierManagers(object, existing).map(({ manager }) => String(manager))));
      for (const manager of managers)
        shared
          .set(manager, shared.get(manager) ?? [])
          .get(manager)
          ?.push(displayName(object));
    }
  }
  for (const [manager, names] of shared) {
    const which = names.length > 1 ? `${names.sort()[0]} and ${names.length - 1} more` : names[0];
    builder.warnings.add(
      `"${manager}" still manages fields of ${which}, so removing or renaming one may have no effect; ` +
        'stop that controller, and run "cdk8s-derive adopt --dry-run" with your own rights',
    );
  }
  if (feedback?.verdicts.some(({ applier }) => applier === 'flux')) return;
  for (const kindId of ignored) builder.warnings.add(ignoredKindWarning(kindId));
  warnOfSize(builder);
}

/** Each Application has the limits to itself. */
function warnOfSize({ inputs: { previous, feedback }, changes, warnings }: PlanBuilder): void {
  let total = 0;
  for (const text of previous.files.values()) total += text?.length ?? 0;
  for (const { text } of changes) total += text?.length ?? 0;
  if (sizeWarnings('', { bytes: total, objects: previous.files.size + changes.length }).length === 0) return;

  const byFolder = new Map<string, Size>();
  const add = (sizes: Map<string, Size>, key: string, { bytes, objects }: Size): void => {
    const sum = sizes.get(key);
    sizes.set(key, { bytes: bytes + (sum?.bytes ?? 0), objects: objects + (sum?.objects ?? 0) });
  };
  const count = (path: string, text: string | null | undefined, sign: 1 | -1): void => {
    if (text && isManifest(path))
      add(byFolder, path.slice(0, path.lastIndexOf('/')), { bytes: sign * text.length, objects: sign });
  };
  for (const [path, text] of previous.files) count(path, text, 1);
  for (const { path, text } of changes) {
    count(path, previous.files.get(path), -1);
    count(path, text, 1);
  }

  const byUnit = new Map<string, Size>();
  for (const [folder, size] of byFolder) {
    // Without a verdict, the files show which folders are applied on their own.
    const own = unitFolderOf(`${folder}/`);
    const alone = own !== undefined && previous.files.has(keepPath(own)) ? own : sideFolderOf(folder)?.prefix;
    add(byUnit, verdictOn(feedback, folder)?.name ?? (alone ? `the folder ${alone}` : 'the output'), size);
  }
  for (const [unit, size] of byUnit) for (const warning of sizeWarnings(unit, size)) warnings.add(warning);
}
