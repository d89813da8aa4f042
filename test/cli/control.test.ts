import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { approve } from '../../src/control/approve';
import { aCluster, aCpiConfig, EDGE } from '../generators/objects';
import { call } from '../support/call';
import { BareRepo, git } from '../support/git';
import { egress, Project } from '../support/project';

const DB = 'dist/shop/service.db.yaml';
const SECRET = 'dist/shop/secret.edge-kube-vip-cloud-provider-data-values.yaml';
const CONTROL = 'dist/.cdk8s-derive.control';

/** Pushes the project's history to a new remote. */
function remoteOf(project) {
  const repo = new BareRepo();
  git(project.dir, 'push', '--quiet', repo.path, 'main');
  return repo;
}

test.concurrent('a pause by object, source or generator freezes those files until it is resumed', async () => {
  const project = new Project(call).sources(egress('db'), egress('cache'), egress('queue'));
  await project.publish();
  const paused = await project.run('pause', 'SERVICES/db', 'networkegresses.netbird.io/shop/cache');
  expect(paused.stdout).toContain('Service/shop/db is paused, which freezes 1 file.');
  expect(paused.stdout).toContain('NetworkEgress/shop/cache is paused');

  await project.sources(egress('db', 1), egress('queue', 1)).publish();
  expect(project.read(DB)).toContain('port: 5432');
  expect(project.read('dist/shop/service.cache.yaml')).toContain('port: 5432');
  expect(project.read('dist/shop/service.queue.yaml')).toContain('port: 1\n');

  expect((await project.run('resume', DB)).stdout).toContain('Still paused or pinned: NetworkEgress/shop/cache.');
  await project.run('pause', 'generator/network-egress');
  await project.publish();
  expect(project.read(DB)).toContain('port: 5432');

  await project.run('resume', '--all');
  await project.publish();
  expect(project.read(DB)).toContain('port: 1\n');
  expect(existsSync(join(project.dir, CONTROL))).toBe(false);
});

test.concurrent('a target that matches nothing is refused, and nothing is paused', async () => {
  const project = new Project(call).sources(egress('orders'), egress('orders', 1, { namespace: 'blog' }));
  await project.publish();
  const refusals = [
    [['pause', 'service/shop/orders', 'service/shop/ordres'], 'did you mean Service/shop/orders?'],
    [['pause', 'service/orders'], 'ambiguous; say which you mean: Service/blog/orders or Service/shop/orders'],
    [['pause', 'generator/network-egres'], 'did you mean generator/network-egress?'],
    [['pause', 'networkegress/new', '--force'], 'write NetworkEgress/NAMESPACE/NAME'],
    [['pause', 'service/shop/orders', '--out', 'elsewhere'], 'elsewhere holds no output'],
    [['resume', 'service/shop/orders'], 'is not paused or pinned'],
    [['resume'], 'name what to resume, or pass --all, but not both'],
  ];
  for (const [args, message] of refusals) {
    expect(await project.run(...args)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
  }
  expect(project.dirty).toBe('');
});

test.concurrent('a source with no output yet is paused with --force', async () => {
  const project = new Project(call).sources();
  await project.publish();
  expect((await project.run('pause', 'networkegress/shop/db')).stderr).toContain('give its full name and --force');
  await project.run('pause', 'networkegress/shop/db', '--force');
  await project.sources(egress('db')).publish();
  expect(existsSync(join(project.dir, DB))).toBe(false);
});

test.concurrent('pin restores a removed object and pauses it in one commit, whose reason is inert', async () => {
  const project = new Project(call).sources(egress('db'));
  const first = await project.publish();
  await project.sources().publish();
  const repo = remoteOf(project);

  const reason = 'ask @ops, fixes #12 [skip ci]\nSigned-off-by: x';
  const args = ['pin', 'service/db', '--repo', repo.url, '--to'];
  expect((await project.run(...args, 'HEAD')).stderr).toContain('no object or source of the output at');
  expect((await project.run(...args, 'nowhere')).stderr).toContain('does not name one commit');
  expect(await project.run(...args, 'HEAD~1', '--reason', reason)).toMatchObject({ status: 0, stderr: '' });

  expect(repo.commitCount()).toBe(3);
  expect(repo.read(DB)).toBe(repo.read(DB, first));
  expect(repo.read(CONTROL)).toContain(first);
  const [{ subject, body }] = repo.log();
  expect(subject).toBe(`Pin Service/shop/db to ${first.slice(0, 12)}`);
  expect(body).toContain('ask ?ops');
  expect(body).not.toMatch(/[@#[]|^Signed/m);
});

test.concurrent(
  'pin takes a generator back in one commit, and marks the output as too new for older versions',
  async () => {
    const project = new Project(call).sources(egress('db', 1), egress('gone'));
    const first = await project.publish();
    await project.sources(egress('db', 2), egress('new')).publish();
    const repo = remoteOf(project);
    const marker = 'dist/.cdk8s-derive';
    repo.commit({ [marker]: repo.read(marker).replace(/format: \d+/, 'format: 2') });

    const { stdout } = await project.run('pin', 'generator/network-egress', '--to', first, '--repo', repo.url);
    expect(stdout).toMatch(
      /what they have: NetworkEgress\/shop\/new\.\n.*not brought back: NetworkEgress\/shop\/gone\./,
    );
    expect([repo.commitCount(), repo.read(DB)]).toEqual([4, repo.read(DB, first)]);
    expect(repo.paths().filter((path) => path.startsWith('dist/shop/'))).toEqual([DB, 'dist/shop/service.new.yaml']);
    expect(repo.read(marker)).toBe(project.read(marker));
  },
);

test.concurrent('pin gives an object the uid of its recreated owner', async () => {
  const project = new Project(call).sources(egress('db'));
  const first = await project.publish();
  await project.sources(egress('db', 1, { uid: 'second-life' })).publish();
  expect((await project.run('pin', DB, '--to', first.slice(0, 7))).stdout).toContain('was recreated');
  await project.publish();
  expect(project.read(DB)).toMatch(/uid: second-life\n[^]*port: 5432/);
});

test.concurrent('pin restores ciphertext with no key, and needs the same keys only for a new owner', async () => {
  const project = new Project(call).sources(aCluster(), aCpiConfig());
  const key = await project.key();
  const first = await project.publish(...key);
  const encrypted = project.read(SECRET);
  const spec = { loadbalancerCIDRs: '192.0.2.0/28' };
  await project.sources(aCluster(), aCpiConfig({ spec })).publish(...key);
  expect(project.read(SECRET)).not.toBe(encrypted);
  await project.run('pin', SECRET, '--to', first);
  expect(project.read(SECRET)).toBe(encrypted);

  await project.run('resume', '--all');
  const owner = { ownerReferences: [{ ...EDGE, uid: 'second-life' }] };
  project.sources(aCluster({ metadata: { uid: 'second-life' } }), aCpiConfig({ metadata: owner, spec }));
  await project.publish(...key);
  expect((await project.run('pin', SECRET, '--to', first)).stderr).toContain('pass its age identity');
  const stranger = ['--age-recipient', 'age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p'];
  const widened = await project.run('pin', SECRET, '--to', first, ...key, ...stranger);
  expect(widened.stderr).toContain('would change who can read it');
  expect(await project.run('pin', SECRET, '--to', first, ...key)).toMatchObject({ status: 0 });
  expect(project.read(SECRET)).toContain('uid: second-life');

  // It decrypts, and has the old value.
  await project.run('resume', '--all');
  const { changes } = JSON.parse((await project.run('diff', '--json', ...key)).stdout);
  expect(changes.flatMap(({ fields }) => fields.map(({ field }) => field))).toEqual(['data["values.yaml"]']);
});

test.concurrent('approve lists the held sets, and takes only an id that is held', async () => {
  const project = new Project(call).sources(...Array.from({ length: 12 }, (_, i) => egress(`db-${i}`)));
  await project.publish();
  expect((await project.run('approve')).stdout).toBe('Nothing is held.\n');
  const listing = (await project.sources().run('approve')).stdout;
  const [id] = listing.split('\n');
  expect(listing.match(/removed +Service/g)).toHaveLength(12);

  const wrong = await project.run('approve', 'network-egress-0123456789');
  expect(wrong).toMatchObject({ status: 2, stderr: expect.stringContaining(`held now: ${id}`) });
  expect((await project.run('approve', 'network-egress', '--force')).stderr).toContain('is not the id of a held set');
  expect(project.dirty).toBe('');

  await project.run('approve', id);
  await project.publish();
  expect(git(project.dir, 'ls-files', 'dist')).toBe('dist/.cdk8s-derive\n');
});

test('approve says what kept it from planning the set that it is asked for', () => {
  const request = { id: 'things-0123456789', held: [], problems: ['Secret/shop/a cannot be retired: no key'] };
  expect(() => approve(new Map(), request)).toThrow(/Secret\/shop\/a cannot be retired: no key.*--force/);
});
