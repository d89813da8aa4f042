import { aCluster, aCpiConfig, anEgress } from '../generators/objects';
import { call } from '../support/call';
import { ROOT } from '../support/cli';
import { egress, Project } from '../support/project';
import { writeFiles } from '../support/temp';

const lost = anEgress({ metadata: { name: 'lost' }, spec: { networkRouterRef: { name: 'x"]<b>', namespace: 'vpn' } } });
const project = new Project(call);
let commit;

beforeAll(async () => {
  const noted = egress('noted', 1, { annotations: { 'cdk8s-derive/paused': '' } });
  commit = await project.sources(egress('db'), egress('old'), egress('pinned'), egress('same')).publish();
  await project.run('pin', 'service/pinned', '--to', commit, '--reason', 'known good');
  await project.publish();
  const others = [lost, noted, egress('bad', 70_000), aCluster(), aCpiConfig()];
  project.sources(egress('db', 1), egress('pinned', 1), egress('same'), ...others);
});

test('explain tells the same story from either end, however the name is typed', async () => {
  const names = ['service/db', 'NetworkEgresses/SHOP/db', 'dist/shop/service.db.yaml'];
  const [first, ...rest] = await Promise.all(names.map((name) => project.run('explain', name)));
  expect(rest).toEqual([first, first]);
  expect(first.stdout).toMatch(/^NetworkEgress\/shop\/db\n +generator +network-egress\n +defined +in\.yaml:3\n/);
  expect(first.stdout).toMatch(/read +NetworkRouter\/vpn\/hub: found/);
  expect(first.stdout).toContain(`commit     ${commit.slice(0, 12)} Publish`);
  expect(first.stdout).toMatch(/pending +to be changed by the next round/);
  expect(project.dirty).toBe('');
});

test('explain says why a source waits, and draws it with the names as text', async () => {
  const [text, drawing] = await Promise.all([
    project.run('explain', 'networkegress/lost'),
    project.run('explain', 'networkegress/lost', '--format', 'mermaid'),
  ]);
  expect(text.stdout).toMatch(
    /waiting: Referenced NetworkRouter cannot be found.\n +read +NetworkRouter\/vpn\/x"]<b>: missing/,
  );
  expect(drawing.stdout).toBe(`flowchart LR
  n0["NetworkEgress/shop/lost"]
  n1(["network-egress<br>waiting"])
  n0 --> n1
  n2["NetworkRouter/vpn/x#34;#93;#60;b#62;"]
  n2 -. missing .-> n1
`);
});

test('explain shows the selectors of a source with parts, and each part', async () => {
  const from = `${ROOT}/examples/resources`;
  const { stdout } = await new Project(call).run('explain', 'kubeconfiggenerator/dev', '--from', from, '--json');
  const [whole, part] = JSON.parse(stdout).derivations;
  expect(whole.reads).toContainEqual({
    what: expect.stringMatching(/^every TenantControlPlane with \S/),
    found: true,
    matches: ['TenantControlPlane/shop/blue'],
  });
  expect(part).toMatchObject({ part: 'shop/blue', state: 'waiting' });
  expect(part.reads).toContainEqual({ what: 'Secret/shop/blue-admin-kubeconfig', found: false });
});

test('explain offers the nearest name', async () => {
  expect(await project.run('explain', 'service/pined')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('did you mean Service/shop/pinned?'),
  });
});

test('status gives every source a state, and exits with 3 for a failure', async () => {
  const { status, stdout } = await project.run('status');
  const rows = stdout.split('\n\n')[1].split('\n').slice(1);
  expect(Object.fromEntries(rows.map((row) => row.split(/ {2,}/)).map(([source, , state]) => [source, state]))).toEqual(
    {
      'KubevipCPIConfig/shop/pools': 'no key',
      'NetworkEgress/shop/bad': 'failed',
      'NetworkEgress/shop/db': 'unwritten',
      'NetworkEgress/shop/lost': 'waiting',
      'NetworkEgress/shop/noted': 'paused',
      'NetworkEgress/shop/old': 'absent',
      'NetworkEgress/shop/pinned': 'pinned',
      'NetworkEgress/shop/same': 'written',
    },
  );
  expect(stdout).toContain(`pinned    Service/shop/pinned is pinned to ${commit.slice(0, 12)} (known good)`);
  expect(status).toBe(3);
});

test('explain runs one source that is at rest, and all when the others may matter', async () => {
  const config = `import { appendFileSync } from 'node:fs';
    import { ConfigMap, defineGenerator, Manifest, Service } from 'cdk8s-derive';
    export default { generators: [defineGenerator({ name: 'copy', for: Service, creates: [ConfigMap],
      synth(scope, { metadata: { name, labels } }) {
        appendFileSync('runs', name);
        new Manifest(scope, 'copy', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: labels.to } });
      },
    })] };`;
  const service = (name, to) => ({
    ...{ apiVersion: 'v1', kind: 'Service' },
    metadata: { name, namespace: 'shop', labels: { to } },
  });
  const own = new Project().sources(service('a', 'of-a'), service('b', 'of-b'), service('c', 'of-c'));
  writeFiles(own.dir, { 'cdk8s-derive.config.ts': config });
  await own.publish();
  const explained = async (name) => {
    writeFiles(own.dir, { runs: '' });
    const { stdout } = await own.run('explain', name);
    return { stdout, ran: [...new Set(own.read('runs'))].sort().join('') };
  };
  expect(await explained('configmap/of-b')).toEqual({ ran: 'b', stdout: expect.stringMatching(/^Service.shop.b\n/) });

  own.sources(service('a', 'of-a'), service('b', 'of-a'), service('c', 'of-c'));
  expect(await explained('service/b')).toEqual({ ran: 'abc', stdout: expect.stringMatching(/state +failed.*shop.a/s) });
});
