// The whole loop on this machine: a control plane, Argo CD, a git server and the sidecar, all on throw-away state.
// The harness ties every server and file to this process, so they go when it ends, however it ends.
import { readFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { styleText } from 'node:util';
import { messageOf } from '../src/errors';
import { generateAgeKey } from '../src/secrets/encryption';
import { Argo, ARGO } from '../test/support/argo';
import { CLI, ROOT, Sidecar } from '../test/support/cli';
import { ControlPlane } from '../test/support/control-plane';
import { eventually } from '../test/support/eventually';
import { git } from '../test/support/git';
import { findProgram, howToGet } from '../test/support/programs';
import { tempDir } from '../test/support/temp';
import { readObjects } from '../test/support/upstream';

const SERVICE = { apiVersion: 'v1', kind: 'Service' };
const SECRET = { apiVersion: 'v1', kind: 'Secret' };
const DATA_VALUES = 'edge-kube-vip-cloud-provider-data-values';

const say = (text: string) => console.log(`\n${process.stdout.isTTY ? styleText('bold', text) : text}`);
const show = (command: string, output: string) =>
  console.log(`\n  $ ${command}\n${output.trimEnd().replace(/^(.{0,110}).*/gm, '  $1')}`);

/** The objects of an example file, less the uids that only an API server may choose. */
const example = (file: string) =>
  readObjects(join(ROOT, 'examples/resources', file)).map((object) => ({
    ...object,
    metadata: { ...object.metadata, uid: undefined },
  }));

async function start() {
  const missing = ARGO.filter((name) => !findProgram(name));
  if (missing.length > 0) throw new Error(missing.map(howToGet).join('\n'));

  const [ours, argos] = [await generateAgeKey(), await generateAgeKey()];
  const bin = tempDir();
  symlinkSync(CLI, join(bin, 'cdk8s-derive'));
  const cluster = await ControlPlane.start();
  await cluster.apply(example('namespaces.yaml'));
  const argo = await Argo.start(cluster, { resyncSeconds: 1 });
  await argo.startPlugin(readFileSync(join(ROOT, 'deploy/argocd-plugin/plugin.yaml'), 'utf8'), {
    PATH: [bin, dirname(process.execPath), process.env.PATH].join(delimiter),
    SOPS_AGE_KEY: argos.identity,
  });
  const repo = argo.createRepo('derived');
  const flags = ['--kubeconfig', cluster.kubeconfig, '--repo', repo.url, '--age-recipient', argos.recipient];
  const startSidecar = () => Sidecar.start(flags, { env: { SOPS_AGE_KEY: ours.identity } });
  return { cluster, argo, repo, startSidecar };
}

async function demo() {
  say('Starting etcd, kube-apiserver, a git server and Argo CD. The first run installs them from conda-forge.');
  const { cluster, argo, repo, startSidecar } = await start();
  const sidecar = await startSidecar();
  await argo.createApplication({ name: 'derived', repoUrl: repo.url, plugin: 'cdk8s-derive' });
  console.log(`\n  "cdk8s-derive watch" reads ${cluster.server} and pushes to ${repo.url}.`);

  const kubectl = (line: string) => show(`kubectl ${line}`, cluster.kubectl(line.split(' ')));
  const showGit = (line: string) => show(`git ${line}`, git(repo.path, ...line.split(' ')));
  const untilLive = (kind: typeof SERVICE, ref: string) =>
    eventually(async () => (await cluster.get(kind, ref)) ?? false);
  const [router, ordersDb, printer] = example('network-egress.yaml');
  const untilEgress = (name: string, reason: string) =>
    eventually(async () => {
      const { metadata, status } = await cluster.get(ordersDb, `shop/${name}`);
      const [ready] = status.conditions;
      return ready.reason === reason && ready.observedGeneration === metadata.generation;
    });

  say('1. Someone creates a NetworkEgress. The sidecar commits its Service, and Argo CD applies that.');
  await cluster.apply([router, ordersDb]);
  await untilEgress('orders-db', 'Reconciled');
  showGit('log -1 --format=%B');
  kubectl('-n shop get services');

  say('2. They change a port. The change is a diff, like any other.');
  const port = [{ op: 'replace', path: '/spec/ports/0/port', value: 6432 }];
  await cluster.patch(ordersDb, 'shop/orders-db', port);
  await untilEgress('orders-db', 'Reconciled');
  showGit('show --format=%s --unified=1');

  say('3. A second egress names a router that does not exist. It waits, and says so, until the router comes.');
  await cluster.apply(printer);
  await untilEgress('label-printer', 'Dependency');
  kubectl('-n shop get networkegress label-printer -o jsonpath={.status.conditions[0].message}');
  await cluster.apply({ ...router, metadata: { namespace: 'vpn', name: 'depot' } });
  await untilEgress('label-printer', 'Reconciled');
  kubectl('-n shop get services');

  say("4. A KubevipCPIConfig becomes a Secret. Git has it encrypted, and Argo CD's plugin decrypts it.");
  const [workload, config] = example('kubevip-cpi.yaml');
  const { apiVersion, kind, metadata } = await cluster.create(workload);
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
  await cluster.create({ ...config, metadata: { ...config.metadata, ownerReferences } });
  await untilLive(SECRET, `shop/${DATA_VALUES}`);
  showGit('grep -h -B1 values.yaml: main');
  const { data } = await cluster.get(SECRET, `shop/${DATA_VALUES}`);
  console.log(`\n  In the cluster, values.yaml is:\n${atob(data['values.yaml']).trimEnd().replace(/^/gm, '  ')}`);

  say('5. The sidecar is killed, and an egress is deleted meanwhile. A new one carries on from git alone.');
  await sidecar.stop('SIGKILL');
  kubectl('-n shop delete networkegress label-printer');
  const successor = await startSidecar();
  await argo.untilSynced('derived', repo);
  await eventually(async () => !(await cluster.get(SERVICE, 'shop/label-printer')));
  showGit('log --oneline');
  kubectl('-n shop get services');

  await Promise.all([successor.stop(), argo.stop(), cluster.stop()]);
  say('Done. The servers are stopped, and their files are removed.');
}

for (const [signal, status] of Object.entries({ SIGINT: 130, SIGTERM: 143 })) {
  process.once(signal, () => {
    say('Interrupted. The servers stop, and their files are removed.');
    process.exit(status);
  });
}

demo().catch((error) => {
  console.error(`\nThe demo failed: ${messageOf(error)}`);
  process.exit(1);
});
