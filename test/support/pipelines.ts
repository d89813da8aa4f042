// The pipelines of examples/ci.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { ROOT } from './cli';

export const [github, gitlab] = ['github-actions', 'gitlab-ci'].map((name) =>
  load(readFileSync(join(ROOT, `examples/ci/${name}.yml`), 'utf8')),
);

/** The shell steps of a job, but for the install, the tests and gh's. */
export function scriptOf(host: string, job: string): string {
  const steps = host === 'GitHub' ? github.jobs[job].steps.flatMap(({ run }) => run ?? []) : gitlab[job].script;
  const { DERIVE } = host === 'GitHub' ? github.env : gitlab.variables;
  return [`DERIVE='${DERIVE}'`, ...steps.filter((step) => !/^(\$INSTALL|\$TEST|gh )/.test(step))].join('\n');
}
