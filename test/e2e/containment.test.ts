// The sidecar with a generator that hangs or ends its process.
import { spawnSync } from 'node:child_process';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { sceneTest, type Scene } from '../support/scene';
import { projectDir } from '../support/temp';
import { MOODS, moody, PLANTED, plantedSecret, UNRULY_CONFIG } from '../support/unruly';

const LEASE = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };

/** The processes that are alive, with their parents. */
function processes(): { pid: number; parent: number; state: string }[] {
  const lines = spawnSync('ps', ['-eo', 'pid=,ppid=,stat='], { encoding: 'utf8' }).stdout.trim().split('\n');
  const all = lines.map((line) => line.trim().split(/\s+/));
  return all.map(([pid, parent, state]) => ({ pid: +pid, parent: +parent, state })).filter((p) => p.state[0] !== 'Z');
}

describeWith([...CONTROL_PLANE, 'git'], 'a sidecar with an unruly generator', () => {
  let cluster: ControlPlane;
  beforeAll(async () => void (cluster = await ControlPlane.start({ controllers: false, crds: false })));
  afterAll(() => cluster?.stop());
  const scenario = sceneTest(async () => ({ cluster }), test);

  const cwd = projectDir({ 'cdk8s-derive.config.mjs': UNRULY_CONFIG });
  const start = (scene: Scene, ...args: string[]) => scene.startSidecar(args, { cwd });
  const portOf = (scene: Scene, name: string) =>
    /port: (\d+)/.exec(scene.repo.read(`dist/${scene.name}/service.${name}.yaml`) ?? '')?.[1];
  const untilPort = (scene: Scene, name: string, port: string) => eventually(() => portOf(scene, name) === port);

  scenario('fails each bad source with an Event, and keeps its Lease and the other sources', 'moods', async (scene) => {
    const reasons = { loops: MOODS.loops, 'awaits-late': 'Crashed', 'throws-afterwards': 'Crashed' };
    const moods = Object.keys(reasons);
    await cluster.apply([plantedSecret('moods'), ...[...moods, 'well'].map((name) => moody('moods', name))]);
    const sidecar = await start(scene, '--lease', 'moods/lock', '--generator-timeout', '3s');
    await untilPort(scene, 'well', '80');

    await cluster.apply(moods.map((mood) => moody('moods', mood, { mood })));
    for (const mood of moods) await scene.untilEvent(mood, reasons[mood]);
    await cluster.apply(moody('moods', 'well', { port: '81' }));
    await untilPort(scene, 'well', '81');
    expect(moods.map((mood) => portOf(scene, mood))).toEqual(['80', '80', '80']);
    expect(await sidecar.metric('crashes_total{generator="unruly"}')).toBe(1);

    await cluster.apply(moody('moods', 'loops', { port: '82' }));
    await untilPort(scene, 'loops', '82');
    expect((await cluster.get(LEASE, 'moods/lock')).spec.leaseTransitions).toBe(0);
    expect(sidecar.logs).toContainEqual(expect.objectContaining({ level: 'error', source: 'ConfigMap/moods/loops' }));
    expect(sidecar.output).not.toContain(PLANTED);
    expect((await sidecar.stop()).status).toBe(0);
  });

  scenario(
    'commits past a source that hangs, answers during a loop, and leaves nothing behind',
    'slow',
    async (scene) => {
      const sidecar = await start(scene, '--lease', 'slow/lock', '--generator-timeout', '1h');
      await cluster.apply([moody('slow', 'a', { mood: 'hangs' }), moody('slow', 'well')]);
      await untilPort(scene, 'well', '80');

      await cluster.apply(moody('slow', 'b', { mood: 'loops' }));
      const worker = () => processes().find(({ parent }) => parent === sidecar.pid);
      const renewals = new Set<string>();
      await eventually(async () => renewals.add((await cluster.get(LEASE, 'slow/lock')).spec.renewTime).size > 2);
      const { pid } = await eventually(() => worker()?.state[0] === 'R' && worker());
      expect((await sidecar.fetch('/healthz')).status).toBe(200);
      expect(await sidecar.metric('leader')).toBe(1);

      await scene.killSidecar();
      await eventually(() => !processes().some((each) => each.pid === pid));
    },
  );

  scenario('runs a hook that hung again once what it looked up has changed', 'lookup', async (scene) => {
    const metadata = { namespace: 'lookup', name: 'setting', labels: { setting: 'yes' } };
    const setting = (step: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { step } });
    await cluster.apply([setting('0'), moody('lookup', 'a', { mood: 'loops-on-a-lookup' })]);
    const sidecar = await start(scene, '--generator-timeout', '3s');
    await scene.untilEvent('a', 'TimedOut');
    await cluster.apply(setting('1'));
    await untilPort(scene, 'a', '80');
    expect(await sidecar.metric('crashes_total{generator="unruly"}')).toBe(1);
  });

  scenario('follows the cluster again after etcd is restored to an earlier copy', 'restored', async (scene) => {
    await cluster.apply(moody('restored', 'a'));
    const restore = await cluster.backUpEtcd();
    const sidecar = await start(scene);
    for (let port = 100; port <= 400; port++) await cluster.apply(moody('restored', 'a', { port: `${port}` }));
    await untilPort(scene, 'a', '400');
    await restore();
    await untilPort(scene, 'a', '80');
    expect(sidecar.output).toContain('gone back to an earlier state');
    await cluster.apply(moody('restored', 'a', { port: '81' }));
    await untilPort(scene, 'a', '81');
  });
});
