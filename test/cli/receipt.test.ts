import { call } from '../support/call';
import { BareRepo } from '../support/git';
import { egress, Project } from '../support/project';

test('every command that delivers says where it went in the same fields', async () => {
  const project = new Project(call).sources(egress('db'));
  const json = async (...args) => JSON.parse((await project.run(...args, '--json')).stdout);
  expect(await json('synth')).toMatchObject({ output: 'dist', written: true });

  const repo = new BareRepo();
  const paths = ['dist/.cdk8s-derive', 'dist/shop/service.db.yaml'];
  repo.commit(Object.fromEntries(paths.map((path) => [path, project.read(path)])));
  for (const [written, ...args] of [
    [true, 'pause', 'service/db'],
    [true, 'resume', '--all'],
    [true, 'pin', 'service/db', '--to', repo.head()],
    [true, 'approve', 'network-egress-5d41402abc', '--force'],
    [false, 'rekey', ...(await project.key())],
    [false, 'rebind'],
    [true, 'release', '--all', '--remove'],
  ]) {
    const printed = await json(...args, '--repo', repo.url);
    const receipt = { output: expect.stringContaining('(main:dist)'), written, commit: repo.head() };
    expect([args[0], printed]).toMatchObject([args[0], receipt]);
  }
});
