import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { generateAgeKey } from '../../src/secrets/encryption';
import { aCluster, aCpiConfig } from '../generators/objects';
import { call } from '../support/call';
import { git } from '../support/git';
import { describeWith, program } from '../support/programs';
import { Project } from '../support/project';
import { tempDir } from '../support/temp';

const pools = (loadbalancerCIDRs) => [aCluster(), aCpiConfig({ spec: { loadbalancerCIDRs } })];

describeWith(['sops', 'git'], 'pin after rekey', () => {
  let old, next, oldApplier, applier, path: string, first: string;
  const project = new Project(call);
  const flags = (identities, ...recipients) => [
    `--age-key-file=${join(tempDir({ key: identities.map(({ identity }) => identity).join('\n') }), 'key')}`,
    ...recipients.map(({ recipient }) => `--age-recipient=${recipient}`),
  ];
  const pin = (...args) => project.run('pin', path, '--to', first, ...args);
  const valuesFor = ({ identity }) => {
    const args = ['decrypt', '--extract=["data"]["values.yaml"]', join(project.dir, path)];
    return atob(
      spawnSync(program('sops'), args, { env: { SOPS_AGE_KEY: identity, HOME: tempDir() } }).stdout.toString(),
    );
  };

  beforeAll(async () => {
    [old, next, oldApplier, applier] = await Promise.all([1, 2, 3, 4].map(generateAgeKey));
    first = await project.sources(...pools('192.0.2.64/28')).publish(...flags([old], oldApplier));
    path = git(project.dir, 'ls-files', 'dist/*/secret.*').trim();
    await project.sources(...pools('192.0.2.128/28')).publish(...flags([old], oldApplier));
    const { stdout } = await project.run(
      'rekey',
      ...flags([next, old], applier),
      '--drop-recipient',
      oldApplier.recipient,
    );
    expect(stdout).toContain(`Dropped the recipient ${oldApplier.recipient}.`);
    await project.publish(...flags([next], applier));
  });
  afterEach(() => [git(project.dir, 'reset', '--hard'), git(project.dir, 'clean', '-fd')]);

  test.each([
    ['replaced', () => undefined],
    ['removed', () => rmSync(join(project.dir, path))],
  ])("encrypts a Secret that was %s anew for today's recipients", async (_, prepare) => {
    prepare();
    expect(await pin(...flags([next, old], applier))).toMatchObject({ status: 0 });
    const restored = expect.stringContaining('192.0.2.64/28');
    expect([next, applier, old, oldApplier].map(valuesFor)).toEqual([restored, restored, '', '']);
  });

  test.each([
    ['no key', () => [], 'must be encrypted anew'],
    ["only today's key", () => flags([next], applier), 'with one of that time'],
    ["no applier's recipient", () => flags([next, old]), '--age-recipient'],
    ['--plaintext-secrets', () => [...flags([next, old]), '--plaintext-secrets'], 'leave it out'],
  ])('with %s, it writes nothing and gives the remedy', async (_, args, remedy) => {
    expect(await pin(...args())).toMatchObject({ status: 2, stderr: expect.stringContaining(remedy) });
    expect(project.dirty).toBe('');
  });

  test('synth without the recipient changes nothing, and says so', async () => {
    expect(await project.run('synth', ...flags([next]))).toMatchObject({
      status: 0,
      stderr: expect.stringContaining(applier.recipient),
    });
    expect(project.dirty).toBe('');
    expect(await project.run('diff', ...flags([next]))).toMatchObject({ status: 0 });
  });
});
