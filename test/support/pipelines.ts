// The pipelines of examples/ci.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { ROOT } from './cli';

export const [github, gitlab] = ['github-actions', 'gitlab-ci'].map((name) =>
  load(readFileSync(join(ROOT, `examples/ci/${name}.yml`), 'utf8')),
);

/** The shell steps of a job, but for npm's and gh's. */
export function scriptOf(host: string, job: string): string {
  const steps = host === 'GitHub' ? github.jobs[job].steps.flatMap(({ run }) => run ?? []) : gitlab[job].script;
  return steps.filter((step) => !/^(npm|gh) /.test(step)).join('\n');
}
