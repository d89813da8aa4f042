import { spawnSync } from 'node:child_process';
import { Testing } from 'cdk8s';
import { DeriveInstall } from '../../src/install';
import { resourcesFrom } from '../../src/install/resources';
import { call } from '../support/call';
import { describeWith, program } from '../support/programs';
import { tempDir } from '../support/temp';
import { parseObjects } from '../support/upstream';

const [image, repo] = ['example/derive:1', 'https://example.com/platform/derived.git'];

function install(props, config = {}) {
  const chart = Testing.chart();
  new DeriveInstall(chart, 'derive', { image, config: { repo, ...config }, ...props });
  return byKind(Testing.synth(chart));
}
const byKind = (objects) => Object.fromEntries(objects.map((object) => [object.kind, object]));
const containerOf = ({ Deployment }) => Deployment.spec.template.spec.containers[0];
const dashboardOf = ({ ConfigMap }) => JSON.parse(Object.values<string>(ConfigMap.data)[0]);

test('manifests takes resources, extras, labels and what OpenShift needs', async () => {
  const { stdout, stderr } = await call([
    ...['manifests', '--image', image, '--repo', repo, '--applier=flux', '--any-user', '--owner-rights'],
    ...['--requests=cpu=0.5', '--limits=cpu=2,memory=2Gi', '--with=receiver,pod-monitor', '--with=alerts,dashboard'],
    '--monitoring-labels=release=prometheus',
  ]);
  expect(stderr).toBe('');
  const objects = byKind(parseObjects(stdout));
  expect(containerOf(objects).resources).toEqual({
    requests: { cpu: '500m', memory: '256Mi' },
    limits: { cpu: '2000m', memory: '2048Mi' },
  });
  expect(stdout).not.toMatch(/runAsUser|runAsGroup|fsGroup:/);
  expect(containerOf(objects).securityContext.runAsNonRoot).toBe(true);
  expect(objects.ClusterRole.rules.flatMap(({ verbs }) => verbs)).toContain('delete');
  for (const kind of ['PodMonitor', 'PrometheusRule', 'ConfigMap']) {
    expect(objects[kind].metadata.labels.release).toBe('prometheus');
  }
  expect(stdout).toContain(`create secret generic ${objects.Receiver.spec.secretRef.name} --from-file=token=FILE`);
  expect(stdout).toContain('--from-literal=notify-url=VALUE --from-file=notify-secret=FILE');
});

test.each([
  [undefined, undefined, { requests: { cpu: '100m', memory: '256Mi' }, limits: { memory: '1024Mi' } }],
  ['memory=4G', undefined, { requests: { cpu: '100m', memory: '3815Mi' }, limits: { memory: '3815Mi' } }],
  [undefined, 'cpu=50m', { requests: { cpu: '50m', memory: '256Mi' }, limits: { cpu: '50m', memory: '1024Mi' } }],
])('with requests %s and limits %s, the defaults fit in', (requests, limits, expected) => {
  expect(containerOf(install({ resources: resourcesFrom(requests, limits) })).resources).toEqual(expected);
});

test.each(['memory=512m', 'memory=512', 'cpu=1Gi', 'cpu=0', 'gpu=1', ''])('refuses the amount "%s"', (text) => {
  expect(() => resourcesFrom(text)).toThrow(`"${text}" in --requests is not valid`);
});

test('refuses a request above its limit', () => {
  expect(() => resourcesFrom('memory=2Gi', 'memory=1Gi')).toThrow('more memory than --limits allows');
});

test.each([
  [{ extras: ['grafana'] }, 'choose among receiver, pod-monitor, alerts, dashboard'],
  [{ extras: ['receiver'] }, 'pass --applier flux'],
  [{ monitoringLabels: { release: 'a b' } }, 'in the monitoring labels, "a b" is not valid'],
])('refuses %j', (props, message) => expect(() => install(props)).toThrow(message));

test('the Receiver wakes the GitRepository and each Kustomization, and the sidecar calls it', () => {
  const objects = install({ applier: 'flux', name: 'shop', extras: ['receiver'] }, { patchDelivery: 'manifest' });
  expect(objects.Receiver.spec.resources.map(({ kind, name }) => `${kind}/${name}`)).toEqual([
    'GitRepository/shop',
    'Kustomization/shop',
    'Kustomization/shop-patches',
  ]);
  const { args, env } = containerOf(objects);
  expect(args).toContain('--notify-secret-file=/etc/cdk8s-derive/git/notify-secret');
  expect(env.map(({ name }) => name)).toContain('CDK8S_DERIVE_NOTIFY_URL');
});

test("the PodMonitor finds the pods and their port, and takes the install's name as the job", () => {
  const objects = install({ name: 'shop', extras: ['pod-monitor'] });
  const { selector, jobLabel, podMetricsEndpoints } = objects.PodMonitor.spec;
  const { labels } = objects.Deployment.spec.template.metadata;
  expect([labels, labels[jobLabel]]).toEqual([expect.objectContaining(selector.matchLabels), 'shop']);
  expect(podMetricsEndpoints).toEqual([{ port: containerOf(objects).ports[0].name }]);
});

test('two installs have two dashboards, and each opens on its own install', () => {
  const [shop, cart] = ['shop', 'cart'].map((name) => dashboardOf(install({ name, extras: ['dashboard'] })));
  expect(new Set([shop.uid, shop.title, cart.uid, cart.title]).size).toBe(4);
  expect(shop.templating.list.map(({ current }) => current?.value)).toEqual([undefined, 'cdk8s-derive', 'shop']);
});

describeWith(['promtool'], 'Prometheus', () => {
  const promtool = (args: string, files: Record<string, object>) => {
    const cwd = tempDir(Object.fromEntries(Object.entries(files).map(([name, json]) => [name, JSON.stringify(json)])));
    const { status, stdout, stderr } = spawnSync(program('promtool'), args.split(' '), { cwd, encoding: 'utf8' });
    return status === 0 ? 'passed' : stdout + stderr;
  };

  test("fires an install's alerts for that install alone", () => {
    const series = ['shop', 'cart'].flatMap((job) => [
      `cdk8s_derive_leader{namespace="ops",job="${job}"}`,
      `cdk8s_derive_sources{namespace="ops",job="${job}",outcome="failed"}`,
      `cdk8s_derive_sources{namespace="ops",job="${job}",outcome="generated"}`,
    ]);
    const firing = { labels: '{alertname="Cdk8sDeriveSourcesFailing",job="shop"}', value: 1 };
    const cases = {
      input_series: series.map((each) => ({ series: each, values: '1x30' })),
      interval: '1m',
      promql_expr_test: [{ expr: 'count by (alertname, job) (ALERTS)', eval_time: '25m', exp_samples: [firing] }],
    };
    const rules = install({ name: 'shop', namespace: 'ops', extras: ['alerts'] }).PrometheusRule.spec;
    expect(promtool('test rules cases', { rules, cases: { rule_files: ['rules'], tests: [cases] } })).toBe('passed');
  });

  test("accepts each of the dashboard's queries", () => {
    const queries = dashboardOf(install({ extras: ['dashboard'] })).panels.flatMap(({ targets }) => targets);
    const rules = queries.map(({ expr }, i) => ({ record: `query${i}`, expr }));
    expect(rules.length).toBeGreaterThan(10);
    expect(promtool('check rules rules', { rules: { groups: [{ name: 'dashboard', rules }] } })).toBe('passed');
  });
});
