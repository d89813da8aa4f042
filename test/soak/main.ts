// `npm run soak [-- MINUTES]`: random changes to all five kinds on a real API server with Argo CD, under faults.
import assert from 'node:assert/strict';
import { randomInt } from 'node:crypto';
import { readFileSync, renameSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { generateAgeKey } from '../../src/secrets/encryption';
import { Argo } from '../support/argo';
import { forbidTelnet } from '../support/bundles';
import { makeAuthority } from '../support/certificates';
import { CLI, cli, ROOT, Sidecar } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { git } from '../support/git';
import { installPrograms } from '../support/programs';
import { Scene } from '../support/scene';
import { CONFIG_MAP, SECRET, SERVICE } from '../support/sources';
import { tempDir } from '../support/temp';
import { MOODS, moody, PLANTED, plantedSecret, SMALL_HEAP, UNRULY } from '../support/unruly';
import { Tenants } from './tenants';

const DERIVED_KINDS = [SERVICE, SECRET, CONFIG_MAP, { apiVersion: 'networking.istio.io/v1', kind: 'VirtualService' }];
const PATIENCE = { timeoutMs: 300_000, intervalMs: 1000 };
const CONFIG = `import { builtInGenerators } from 'cdk8s-derive/generators';${UNRULY}
export default defineConfig({ generators: [...builtInGenerators(), unruly('unruly')] });`;

class Soak {
  private readonly scene: Scene;
  private readonly tenants: Tenants;
  private readonly faults = {
    kills: 0,
    'API server restarts': 0,
    'remote outages': 0,
    "other people's commits": 0,
    'unruly sources': 0,
  };
  private readonly notes: Record<string, string> = {};
  private readonly config = join(tempDir({ 'config.mjs': CONFIG }), 'config.mjs');
  private sidecar?: Sidecar;
  private remoteBackAtMs?: number;

  constructor(
    private readonly cluster: ControlPlane,
    private readonly argo: Argo,
    private readonly keyFile: string,
  ) {
    this.scene = new Scene('soak', cluster, argo);
    this.tenants = new Tenants(cluster, this.scene);
  }

  async run(minutes: number): Promise<void> {
    const { cluster, argo, scene, tenants } = this;
    await cluster.createNamespaces(scene.name, 'cdk8s-derive');
    await forbidTelnet(cluster);
    await tenants.start(await makeAuthority());
    await cluster.apply([plantedSecret(scene.name), moody(scene.name, 'unruly')]);
    this.sidecar = await Sidecar.start(this.flags(), { env: SMALL_HEAP });
    await argo.createApplication({ name: scene.name, repoUrl: scene.repo.url, plugin: 'cdk8s-derive', retries: -1 });
    await argo.untilSynced(scene.name, scene.repo);
    const anchors = [...(await this.derived())].filter(([path]) => this.slotOf(path)?.anchor);
    assert.equal(anchors.length, tenants.slots.filter(({ anchor }) => anchor).length);

    for (const end = Date.now() + minutes * 60_000; Date.now() < end; await sleep(randomInt(400))) {
      await tenants.change();
      await this.maybeFault();
    }
    this.bringRemoteBack();
    await tenants.deleteGateways();
    await cluster.apply(moody(scene.name, 'unruly', { port: '81' }));
    const started = Date.now();
    await eventually(() => this.expectAgreement(), PATIENCE);
    const settledSeconds = Math.round((Date.now() - started) / 1000);

    const live = await this.derived();
    assert.deepEqual(
      anchors.filter(([path, uid]) => live.get(path) !== uid),
      [],
      'objects were deleted or made again',
    );
    const removals = this.expectNoWrongRemoval();
    for (const [path, text] of Object.entries(this.notes)) assert.equal(scene.repo.read(path), text);
    assert.equal((await this.sidecar.stop()).status, 0);
    assert.ok(!this.sidecar.output.includes(PLANTED), 'a Secret was logged');

    const faults = Object.entries(this.faults).map(([what, count]) => `${count} ${what}`);
    console.log(`${minutes} minutes: ${tenants.changes} changes, ${faults.join(', ')}.`);
    console.log(
      `${scene.repo.commitCount()} commits with ${removals} removals, each with a cause. No source was damaged.`,
    );
    const reverts = scene.repo.log().filter(({ subject }) => /revert/i.test(subject)).length;
    console.log(`${tenants.forbidden} changes were forbidden, and ${reverts} commits took something back.`);
    console.log(
      `The cluster, git and a fresh synthesis agreed on ${live.size} objects, ${settledSeconds} s after the last change.`,
    );
  }

  get log(): string {
    return this.sidecar?.output.slice(-4000) ?? '';
  }

  private flags(): string[] {
    return [
      ...['--config', this.config, '--generator-timeout', '10s', '--applier', 'argo-cd'],
      '--repo',
      this.scene.repo.url,
      '--kubeconfig',
      this.cluster.kubeconfigFor('sidecar'),
      '--age-key-file',
      this.keyFile,
    ];
  }

  private async maybeFault(): Promise<void> {
    const { repo } = this.scene;
    if (Date.now() > (this.remoteBackAtMs ?? Infinity)) this.bringRemoteBack();
    const roll = randomInt(400);
    if (roll < 6) {
      const { status, stdout, stderr } = await (this.sidecar as Sidecar).stop('SIGKILL');
      assert.ok(!(stdout + stderr).includes(PLANTED), 'a Secret was logged');
      assert.equal(status, null, `the sidecar had ended by itself: ${stderr}`);
      this.sidecar = new Sidecar(this.flags(), { env: SMALL_HEAP });
      this.faults.kills++;
    } else if (roll < 7) {
      await this.cluster.restartApiServer();
      this.faults['API server restarts']++;
    } else if (roll >= 394) {
      const moods = Object.keys(MOODS);
      await this.cluster.apply(moody(this.scene.name, 'unruly', { mood: moods[randomInt(moods.length)] }));
      this.faults['unruly sources']++;
    } else if (this.remoteBackAtMs !== undefined) {
      return;
    } else if (roll < 9) {
      renameSync(repo.path, `${repo.path}.away`);
      this.remoteBackAtMs = Date.now() + randomInt(2000, 15_000);
      this.faults['remote outages']++;
    } else if (roll < 20) {
      const note = { [`${randomInt(2) ? 'dist' : 'docs'}/note-${randomInt(5)}.md`]: `${roll} ${Date.now()}\n` };
      await eventually(() => repo.commit(note));
      Object.assign(this.notes, note);
      this.faults["other people's commits"]++;
    }
  }

  private bringRemoteBack(): void {
    if (this.remoteBackAtMs !== undefined) renameSync(`${this.scene.repo.path}.away`, this.scene.repo.path);
    this.remoteBackAtMs = undefined;
  }

  /** The uids of the live objects that are ours, by the paths that they have in git. */
  private async derived(): Promise<Map<string, string>> {
    const all = (await Promise.all(DERIVED_KINDS.map((kind) => this.cluster.list(kind)))).flat();
    const ours = all.filter(({ metadata }) => metadata.annotations?.['cdk8s-derive/source']);
    return new Map(ours.map(({ kind, metadata: m }) => [`${m.namespace}/${kind.toLowerCase()}.${m.name}.yaml`, m.uid]));
  }

  private async expectAgreement(): Promise<void> {
    const { argo, scene, tenants } = this;
    assert.deepEqual(await tenants.damaged(), []);
    const { sync, revision, messages } = await argo.state(scene.name);
    assert.deepEqual([sync, revision], ['Synced', scene.repo.head()], messages.join('\n'));
    assert.deepEqual([...(await this.derived()).keys()].sort(), scene.manifests().sort());

    const cwd = tempDir();
    git(cwd, 'clone', '--quiet', scene.repo.path, '.');
    const check = [
      'synth',
      '--check',
      ...['--config', this.config],
      '--json',
      '--kubeconfig',
      this.cluster.kubeconfig,
      '--age-key-file',
      this.keyFile,
    ];
    const { changes, held, sources } = JSON.parse((await cli(check, { cwd })).stdout);
    assert.deepEqual([changes, held], [[], []]);
    const refused = sources.filter(({ reason }) => reason === 'Refused').map(({ source }) => source);
    assert.deepEqual(refused.sort(), tenants.refused.sort());
    // Only an egress with a repeated or forbidden port is meant to fail.
    assert.deepEqual(
      sources.filter(({ generator }) => generator !== 'network-egress'),
      [],
    );
  }

  private slotOf(path: string) {
    return this.tenants.slots.find(({ file }) => file.test(path));
  }

  /** A file may leave git at most as often as its source was deleted or stopped matching. */
  private expectNoWrongRemoval(): number {
    const log = git(this.scene.repo.path, 'log', '--no-renames', '--diff-filter=D', '--name-only', '--format=', 'main');
    const removed = log.split('\n').filter((path) => path.endsWith('.yaml'));
    for (const path of new Set(removed)) {
      const count = removed.filter((each) => each === path).length;
      assert.ok(count <= (this.slotOf(path)?.excuses ?? 0), `${path} was removed ${count} times`);
    }
    return removed.length;
  }
}

async function main(minutes: number): Promise<void> {
  installPrograms();
  const keyFile = join(tempDir({ key: (await generateAgeKey()).identity }), 'key');
  const cluster = await ControlPlane.start();
  const argo = await Argo.start(cluster, { resyncSeconds: 1 });
  const bin = tempDir();
  symlinkSync(CLI, join(bin, 'cdk8s-derive'));
  const env = { PATH: [bin, dirname(process.execPath), process.env.PATH].join(delimiter), SOPS_AGE_KEY_FILE: keyFile };
  await argo.startPlugin(readFileSync(join(ROOT, 'deploy/argocd-plugin/plugin.yaml'), 'utf8'), env);
  const soak = new Soak(cluster, argo, keyFile);
  try {
    await soak.run(minutes);
  } catch (error) {
    console.error(soak.log, error);
    process.exitCode = 1;
  }
  await argo.stop();
  await cluster.stop();
  process.exit();
}

// Exiting ends the sidecar.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

void main(Number(process.argv[2] ?? 10));
