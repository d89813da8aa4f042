// Compares what the versions of a generator make of a source.
import { compareText } from '../../json';
import { withoutAnnotations, type KubeObject } from '../../kube/objects';
import { WITNESSED_ANNOTATION } from '../../output/witness';
import { isBlocked } from '../blocks';
import type { Source, Task } from '../task';

/** The source's own task, and then those of its parts by name. */
export function tasksOf({ task, parts }: Source): Task[] {
  return [task, ...[...parts].sort(([a], [b]) => compareText(a, b)).map(([, part]) => part)];
}

/** What a source's runs came to, in a form that is equal for two versions that do the same. It has Secrets in clear. */
export function outputOf(source: Source): { outcomes: string[]; objects: KubeObject[] } {
  const runs = tasksOf(source).map(({ run }) => run);
  const emitted = runs.flatMap((run) => run.emitted).sort((a, b) => compareText(a.key, b.key));
  const objects = emitted.map(({ object }) => withoutAnnotations(object, [WITNESSED_ANNOTATION]));
  return { outcomes: runs.map(({ outcome }) => outcome.outcome), objects };
}

/** Whether a hook of the source hung or ended the process. */
export function isRunaway(source: Source): boolean {
  return tasksOf(source).some(({ run }) => isBlocked(run.outcome, 'runaway'));
}
