// What status and diff leave out.
import { call } from '../support/call';
import { egress, Project } from '../support/project';

const many = (count, make) => Array.from({ length: count }, (_, i) => make(i));

test.concurrent('status puts problems first, folds what is alike, and can show only problems', async () => {
  const project = new Project(call);
  const good = many(48, (i) => egress(`db-${i}`));
  await project.sources(...good).run('synth');
  project.sources(...good, ...many(5, (i) => egress(`wrong-${i}`, 70_000)));
  const [brief, problems, all, json] = await Promise.all(
    [[], ['--problems'], ['--all'], ['--problems', '--json']].map((flags) => project.run('status', ...flags)),
  );
  const rowsOf = ({ stdout }) => stdout.match(/^NetworkEgress.*/gm).map((row) => row.split(/ {2,}/).slice(0, 4));

  const failed = ['NetworkEgress/shop/wrong-0 and 4 more', 'network-egress', 'failed', '0'];
  expect(rowsOf(brief)).toEqual([failed, ['NetworkEgress/shop/db-0 and 47 more', 'network-egress', 'written', '48']]);
  expect(rowsOf(problems)).toEqual([failed]);
  expect(problems.stdout).toContain('Sources: 48 written, 5 failed.');
  expect(rowsOf(all).map(([, , state]) => state)).toEqual([...many(5, () => 'failed'), ...many(48, () => 'written')]);
  expect(JSON.parse(json.stdout).sources).toHaveLength(5);
  expect([brief, problems, all, json].map(({ status }) => status)).toEqual([3, 3, 3, 3]);
});

test.concurrent('diff --namespace and --selector show the changes of those sources only', async () => {
  const inCart = (name, port?) => egress(name, port, { namespace: 'cart', labels: { team: 'cart' } });
  const project = new Project(call);
  await project.sources(egress('db'), egress('gone'), inCart('db')).run('synth');
  project.sources(egress('db'), inCart('db', 1));
  const diff = async (...flags) => {
    const { status, stdout } = await project.run('diff', '--json', ...flags);
    const { changes, held } = JSON.parse(stdout);
    return [status, held.length, ...changes.flatMap(({ action, object }) => (action === 'recorded' ? [] : object))];
  };
  expect(await diff('--namespace', 'cart')).toEqual([1, 0, 'Service/cart/db']);
  expect(await diff('--selector', 'team=cart')).toEqual([1, 0, 'Service/cart/db', 'Service/shop/gone']);
  // This is the preview of a sync that does remove them.
  expect(await diff('--namespace', 'cart', '--allow-deletes')).toContain('Service/shop/db');
  expect(await project.run('diff', '--namespace', 'empty')).toMatchObject({
    status: 0,
    stdout: 'Files: no change. Left out: 3 files of sources outside --namespace or --selector.\n',
  });
});
