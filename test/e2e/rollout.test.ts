// Roll-outs with a real API server and Argo CD. The rules themselves are in test/engine/rollout.test.ts.
import { Application, applicationSpec } from '../../src/appliers/argo-cd';
import { Argo, ARGO } from '../support/argo';
import { BUNDLE, BUNDLE_CRD, forbidTelnet } from '../support/bundles';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { sceneTest } from '../support/scene';
import { SERVICE } from '../support/sources';
import { tempDir } from '../support/temp';

const APPLIER = ['--applier', 'argo-cd'];
const SOURCES = { first: 'canary', odd: 'canary', other: 'stable' };

/** A release. The versions differ only in the port that they give the source `odd`, and the one for all others. */
const release = (generator: string) => ({
  cwd: tempDir({
    'cdk8s-derive.config.ts': `
      import { defineGenerator, defineKind, Manifest, rollout, Service } from 'cdk8s-derive';
      const version = (port: number, oddPort = port) => defineGenerator({
        name: 'ports',
        for: defineKind({ apiVersion: 'example.com/v1', kind: 'Bundle', plural: 'bundles' }),
        creates: [Service],
        synth(scope, { metadata: { name }, spec }) {
          const ports = [{ name: spec.portName, port: name === 'odd' ? oddPort : port }];
          new Manifest(scope, 'service', { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { ports } });
        },
      });
      const waves = [{ selector: { matchLabels: { tier: 'canary' } } }];
      const upTo = (to) => rollout({ from: version(80), to, waves, soak: '1s' });
      export default { generators: [${generator}] };`,
  }),
});

describeWith(ARGO, 'a roll-out under Argo CD', () => {
  let cluster: ControlPlane, argo: Argo;
  beforeAll(async () => {
    cluster = await ControlPlane.start({ crds: [], extraCrds: [BUNDLE_CRD] });
    await forbidTelnet(cluster);
    argo = await Argo.start(cluster);
  });
  afterAll(() => Promise.all([argo?.stop(), cluster?.stop()]));
  const scenario = sceneTest(() => Promise.resolve({ cluster, argo }), test);

  scenario('a bad version stops at its first wave and is undone; a good one reaches all', 'waves', async (scene) => {
    const { repo } = scene;
    const put = (name, portName = 'web') => {
      const metadata = { labels: { scene: 'waves', tier: SOURCES[name] } };
      return cluster.apply(scene.object(BUNDLE, name, { metadata, spec: { portName } }));
    };
    const services = () => Promise.all(Object.keys(SOURCES).map((name) => cluster.get(SERVICE, `waves/${name}`)));
    const until = (check) => eventually(check, { intervalMs: 200 });
    const untilPorts = (...ports) =>
      until(async () => expect((await services()).map(({ spec }) => spec.ports[0].port)).toEqual(ports));
    const untilMetric = (series) => until(async () => (await scene.sidecar.metric(series)) === 1);
    const subjects = () => repo.log().map(({ subject }) => subject);

    await Promise.all(Object.keys(SOURCES).map((name) => put(name)));
    await scene.call('sync', ['--revision', 'r1'], release('version(80)'));
    const spec = applicationSpec({ repo: repo.url, branch: 'main', path: 'dist', prune: true, isRead: true });
    await scene.startApplier();
    await cluster.patch(Application, 'argocd/waves', { spec: { syncPolicy: spec.syncPolicy } });
    await untilPorts(80, 80, 80);
    await scene.untilApplied();
    const uids = (await services()).map(({ metadata }) => metadata.uid);

    // The first wave is committed, and the sidecar is gone when Argo CD applies half of it and is refused the rest.
    const bad = release('upTo(version(81, 23))');
    await scene.suspendApplier();
    await scene.startSidecar([...APPLIER, '--revision', 'r2'], bad);
    await until(() => subjects().includes('Roll out ports to wave 1'));
    await scene.killSidecar();
    await cluster.patch(Application, 'argocd/waves', { spec: { syncPolicy: spec.syncPolicy } });
    await argo.refresh('waves');
    await untilPorts(81, 80, 80);

    await scene.startSidecar([...APPLIER, '--revision', 'r2'], bad);
    await untilMetric('rollout_stopped{generator="ports",reason="Refused",source="Bundle/waves/odd"}');
    await untilPorts(80, 80, 80);
    await scene.killSidecar();

    // It stays stopped in a new process, and sources go on following their input.
    await put('other', 'edited');
    expect(await scene.call('sync', [...APPLIER, '--revision', 'r2'], bad)).toMatchObject({
      status: 3,
      stdout: expect.stringMatching(/stopped +ports stopped at wave 1 of 2.*telnet is not allowed/),
    });
    await until(async () => (await services())[2].spec.ports[0].name === 'edited');
    await untilPorts(80, 80, 80);
    await scene.untilApplied();

    await scene.startSidecar([...APPLIER, '--revision', 'r3'], release('upTo(version(82))'));
    await untilMetric('rollout_state{generator="ports",state="complete"}');
    await untilPorts(82, 82, 82);
    await scene.killSidecar();
    await scene.call('sync', ['--revision', 'r4'], release('version(82)'));

    const steps = repo.log().flatMap(({ subject, body }) => {
      return /roll.out/i.test(subject) ? `${/^Generator-Revision: (.*)/m.exec(body)[1]} ${subject}` : [];
    });
    expect(steps.reverse()).toEqual([
      'r2 Roll out ports to wave 1',
      'r2 Stop the roll-out of ports at wave 1',
      'r3 Roll out ports to wave 1',
      'r3 Roll out ports to wave 2',
      'r3 Complete the roll-out of ports',
      'r4 End the roll-out of ports',
    ]);
    const portsOfOther = repo.log().map(({ sha }) => repo.read('dist/waves/service.other.yaml', sha));
    expect(portsOfOther.join()).not.toContain('port: 81');
    expect(repo.paths().filter((path) => !path.endsWith('.yaml'))).toEqual(['dist/.cdk8s-derive']);
    expect((await services()).map(({ metadata }) => metadata.uid)).toEqual(uids);
  });
});
