// The commands on the output of the fleet example, whose clusters have keys of their own.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { generateAgeKey } from '../../src/secrets/encryption';
import { sealingKey } from '../secrets/sealed-world';
import { call } from '../support/call';
import { ROOT } from '../support/cli';
import { describeWith, program } from '../support/programs';
import { Project } from '../support/project';
import { tempDir, writeFiles } from '../support/temp';

const cluster = (name, region = 'north') => ({
  apiVersion: 'example.com/v1',
  kind: 'Cluster',
  metadata: { name, namespace: 'fleet' },
  spec: { region },
});

function configure({ dir }: Project, config: object): void {
  const text = `import { fleet } from '${ROOT}/examples/fleet/fleet';
    export default { generators: [fleet], ...${JSON.stringify(config)} };`;
  writeFiles(dir, { 'cdk8s-derive.config.ts': text });
}

describeWith(['kubeseal'], 'target clusters', () => {
  const project = new Project(call).sources(cluster('eu'), cluster('us'), cluster('asia'));
  let own, eu, us, seal;
  beforeAll(async () => {
    [own, eu, us, seal] = await Promise.all([project.key(), generateAgeKey(), generateAgeKey(), sealingKey()]);
    await writeConfig(eu, seal);
    await project.publish();
  });

  function writeConfig(euKey, { certificateFile }) {
    const targetClusters = {
      eu: { ageRecipient: [euKey.recipient] },
      us: { ageRecipient: [us.recipient], pull: true },
      asia: { sealedSecretsCert: certificateFile },
    };
    configure(project, { ageKeyFile: own[1], targetClusters });
  }
  const decrypt = (name, { identity }) =>
    call(['decrypt', `dist-clusters/${name}`, '--json'], { cwd: project.dir, env: { SOPS_AGE_KEY: identity } });
  const token = async (name, key) => JSON.parse((await decrypt(name, key)).stdout).items.at(-1).data.token;
  function unseal({ keyFile }) {
    const args = ['--recovery-unseal', '--recovery-private-key', keyFile, '--format=json'];
    const input = project.read('dist-clusters/asia/monitoring/secret.agent.yaml');
    const options = { input, env: { HOME: tempDir() }, stdio: 'pipe' } as const;
    return JSON.parse(execFileSync(program('kubeseal'), args, options).toString()).data.token;
  }

  test("one cannot read another's Secrets, and rekey moves each to its own new key", async () => {
    const before = [await token('eu', eu), unseal(seal)];
    expect(await decrypt('us', eu)).toMatchObject({ status: 2, stdout: '' });

    const [newKey, newSeal] = [await generateAgeKey(), await sealingKey()];
    writeConfig(newKey, newSeal);
    expect(JSON.parse((await project.run('rekey', '--json', '--drop-recipient', eu.recipient)).stdout).rekeyed).toEqual(
      ['_clusters/asia/monitoring/secret.agent.yaml', '_clusters/eu/monitoring/secret.agent.yaml'],
    );
    expect([await token('eu', newKey), unseal(newSeal)]).toEqual(before);
    expect(project.read('dist-clusters/eu/monitoring/secret.agent.yaml')).not.toContain(eu.recipient);
  });

  test('pause, diff and explain name the cluster', async () => {
    project.sources(cluster('eu', 'south'), cluster('us', 'south'), cluster('asia', 'south'));
    expect((await project.run('pause', 'TargetCluster/asia')).stdout).toContain('freezes 3 files');
    const { stdout } = await project.run('diff');
    expect(stdout).toMatch(/2 × ConfigMap by fleet\n.*eu:monitoring\/agent and us:monitoring\/agent/);
    expect(stdout).not.toContain('Secret');
    expect((await project.run('explain', 'dist-clusters/asia/monitoring/configmap.agent.yaml')).stdout).toMatch(
      /asia:ConfigMap\/monitoring\/agent\n +file[^]*paused +TargetCluster\/asia is paused/,
    );
  });

  test('release takes their files out', async () => {
    expect((await project.run('release', 'fleet', '--remove')).stdout).toContain('us:Secret/monitoring/agent');
    expect(existsSync(join(project.dir, 'dist-clusters/us/monitoring'))).toBe(false);
  });
});
