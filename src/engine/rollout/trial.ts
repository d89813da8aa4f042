// Runs a version of a generator for a source on the side, to see what it would make. Nothing of it is planned.
import type { SourceGenerator } from '../../api/generator';
import { compareText } from '../../json';
import { displayName, type KubeObject } from '../../kube/objects';
import type { Environment } from '../environment';
import { RunContext } from '../hooks/context';
import { runTask } from '../synth/run';
import { asSeenBy } from '../synth/source-tracker';
import { Source, Task } from '../task';
import { isBlocked } from '../blocks';

/** Returns a source of its own, whose tasks have the runs. */
export async function trial(
  version: SourceGenerator,
  object: KubeObject,
  environment: Environment,
  now: Date,
): Promise<Source> {
  const source = new Source(version, displayName(object), version.for, asSeenBy(version, object));
  const run = async (task: Task): Promise<void> => {
    task.run = await runTask(task, environment, new RunContext(environment, version, task, now));
  };
  await run(source.task);
  for (const [name, part] of source.task.run.parts ?? []) {
    const task = new Task(source, { ...source.task.provenance, part: name }, part);
    source.parts.set(name, task);
    await run(task);
  }
  return source;
}

/** The source's own task, and then those of its parts by name. */
export function tasksOf({ task, parts }: Source): Task[] {
  return [task, ...[...parts].sort(([a], [b]) => compareText(a, b)).map(([, part]) => part)];
}

/** What a source's runs came to, in a form that is equal for two versions that do the same. It has Secrets in clear. */
export function outputOf(source: Source): { outcomes: string[]; objects: KubeObject[] } {
  const runs = tasksOf(source).map(({ run }) => run);
  const emitted = runs.flatMap((run) => run.emitted).sort((a, b) => compareText(a.key, b.key));
  return { outcomes: runs.map(({ outcome }) => outcome.outcome), objects: emitted.map(({ object }) => object) };
}

/** Whether a hook of the source hung or ended the process. */
export function isRunaway(source: Source): boolean {
  return tasksOf(source).some(({ run }) => isBlocked(run.outcome, 'runaway'));
}
