// The shell steps of examples/ci, but for npm's and gh's. A local server stands in for GitLab's API.
import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { dockerfile } from '../../src/scaffold/templates';
import { CLI, ROOT } from '../support/cli';
import { github, gitlab, scriptOf } from '../support/pipelines';
import { egress, Project } from '../support/project';
import { shell } from '../support/shell';
import { tempDir, writeFiles } from '../support/temp';

test.concurrent.each(['GitHub', 'GitLab'])('%s: checks the output, and compares it with the base', async (host) => {
  const project = new Project().sources(egress('db'));
  const base = await project.publish();
  mkdirSync(join(project.dir, 'node_modules/.bin'), { recursive: true });
  symlinkSync(CLI, join(project.dir, 'node_modules/.bin/cdk8s-derive'));
  const run = (job) => {
    const temp = tempDir();
    const env = { SOURCES: 'in.yaml', OUTPUT: 'dist', CI_MERGE_REQUEST_DIFF_BASE_SHA: base, TMPDIR: temp };
    return shell(project.dir, scriptOf(host, job), {
      ...env,
      RUNNER_TEMP: temp,
      GITHUB_STEP_SUMMARY: join(temp, 'md'),
    });
  };

  project.sources(egress('db', 6432));
  await expect(run('check')).rejects.toThrow('dist is out of date');
  await project.publish();
  await run('check');
  await run('diff');
  expect(project.read('diff.md')).toContain('+ spec.ports[name=sql].port: 6432');

  writeFiles(project.dir, { 'in.yaml': '{' });
  await expect(run('diff')).rejects.toThrow('error: in.yaml');
});

test('GitLab: the comment runs neither in the shell nor as a quick action, and a refusal fails the job', async () => {
  const notes = [];
  const server = createServer(async (request, response) => {
    if (request.headers.authorization !== 'Bearer good') return response.writeHead(401).end();
    notes.push([request.url, await json(request)]);
    response.writeHead(201).end();
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const api = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const comment = (COMMENT_TOKEN) =>
    shell(tempDir({ 'diff.md': '"$(exit 1)"\n/merge\n' }), gitlab.comment.script.join('\n'), {
      CI_API_V4_URL: api,
      CI_PROJECT_ID: '1',
      CI_MERGE_REQUEST_IID: '2',
      COMMENT_TOKEN,
    });

  await comment('good');
  await expect(comment('bad')).rejects.toThrow('GitLab answered 401');
  server.close();
  expect(notes).toEqual([['/projects/1/merge_requests/2/notes', { body: '## diff\n\n"$(exit 1)"\n\\/merge\n' }]]);
});

test('GitHub: the comment has each diff that there is room for', async () => {
  const dir = tempDir({ 'preview.md': 'a\n', 'live.md': 'b'.repeat(60_000), 'diff.md': 'c'.repeat(6000) });
  await shell(dir, scriptOf('GitHub', 'comment'));
  expect(readFileSync(join(dir, 'comment.md'), 'utf8')).toMatch(/^## preview\n\na\n## live\n\nb+$/);
});

test('the images and the pipelines name one version of Node, and actions that run on it', () => {
  const images = [
    readFileSync(join(ROOT, 'Dockerfile'), 'utf8'),
    dockerfile({ files: [], command: '' }, []),
    JSON.stringify(gitlab),
  ];
  const steps = Object.values(github.jobs).flatMap((job) => job.steps);
  const versions = [
    ...images.map((text) => Number(/node:(\d+)/.exec(text)[1])),
    ...steps.flatMap((step) => step.with?.['node-version'] ?? []),
  ];
  expect(versions).toEqual(Array(7).fill(24));

  const firstOnNode24 = { checkout: 5, 'setup-node': 5, 'upload-artifact': 6, 'download-artifact': 7 };
  const actions = steps.filter(({ uses }) => uses).map(({ uses }) => /^actions\/(.+)@v(\d+)$/.exec(uses));
  expect(actions.filter(([, name, major]) => !(Number(major) >= firstOnNode24[name]))).toEqual([]);
});
