import { readTargetClusters, targetClustersProblem } from '../../src/config/target-clusters';
import { clusterOf } from '../../src/kube/objects';
import { generatedFiles } from '../../src/output/generated-files';
import { generateAgeKey, loadEncryption } from '../../src/secrets/encryption';
import { recipientsOf } from '../../src/secrets/rewrite';
import { CertificateSealer } from '../../src/secrets/sealer';
import { targeting, targets, TargetWorld } from '../engine/target-world';
import { widget } from '../engine/world';
import { tempDir } from '../support/temp';
import { sealingKey } from './sealed-world';

const secretsIn = ({ files }) => generatedFiles(files).filter(({ object }) => object.kind === 'Secret');
let own, eu, us, sealer;
beforeAll(async () => {
  [own, eu, us] = await Promise.all([generateAgeKey(), generateAgeKey(), generateAgeKey()]);
  sealer = new CertificateSealer((await sealingKey()).certificateFile);
});
const encryptionWith = (options) => loadEncryption({ env: { SOPS_AGE_KEY: own.identity }, ...options });

test("each cluster's Secret has its own kept value and its own recipients, from the config or a .sops.yaml", async () => {
  const rules = [{ path_regex: '^dist-clusters/us/', age: us.recipient }, { age: own.recipient }];
  const encryption = await encryptionWith({
    clusterRecipients: new Map([['eu', [eu.recipient]]]),
    sopsConfig: `${tempDir({ sops: JSON.stringify({ creation_rules: rules }) })}/sops`,
    root: 'dist',
  });
  const world = new TargetWorld(targeting(), { encryption });
  await world.put(widget('a', { secret: true, clusters: ['eu', 'us', null] })).round();
  const others = ({ object }) => recipientsOf(object).filter((each) => each !== own.recipient);
  expect(secretsIn(world).map(others)).toEqual([[eu.recipient], [us.recipient], []]);
  expect(new Set((await world.output()).flatMap(({ data }) => data.password ?? [])).size).toBe(3);
  expect((await world.restart().round()).changes).toEqual([]);
});

test("the hub's certificate is not used for another cluster", async () => {
  const encryption = await encryptionWith({ sealerFor: (secret) => (clusterOf(secret) ? undefined : sealer) });
  const world = new TargetWorld(targeting(), { encryption, settings: { sealedSecrets: true } });
  expect((await world.put(widget('a', { secret: true })).results()).a).toMatchObject({
    reason: 'NoKey',
    message: expect.stringContaining('targetClusters.eu'),
  });
});

test('sealing a Secret and unsealing it each wait for the applier between their two commits', async () => {
  const encryption = await encryptionWith({ ageRecipients: [eu.recipient], sealerFor: () => sealer });
  const world = new TargetWorld(targeting(), { encryption }).put(widget('a', { secret: true }));
  const form = async () => {
    const { reason } = (await world.results()).a;
    const [{ sealed }] = secretsIn(world);
    return `${sealed?.lettingGo ? 'letting go' : sealed ? 'sealed' : 'sops'} ${reason}`;
  };
  await world.round();
  const { data } = (await world.output()).at(-1);

  world.report('eu').restart(undefined, { settings: targets({ eu: { sealed: true } }) });
  expect([await form(), await form()]).toEqual(['sops Switching', 'sops Switching']);
  world.report('eu');
  expect(await form()).toBe('sealed NotApplied');
  world.report('eu');
  expect(await form()).toBe('sealed Generated');

  world.restart(undefined, { settings: {} });
  expect([await form(), await form()]).toEqual(['letting go Switching', 'letting go Switching']);
  world.report('eu');
  expect(await form()).toBe('sops NotApplied');
  expect((await world.output()).at(-1).data).toEqual(data);
});

test('where the cluster pulls, the second of those commits waits for approval', async () => {
  const encryption = await encryptionWith({ sealerFor: () => sealer });
  const world = new TargetWorld(targeting(), { encryption }).put(widget('a', { secret: true })).report('us');
  await world.round();
  await world.restart(undefined, { settings: targets({ eu: { sealed: true, pull: true } }) }).round();
  expect((await world.results()).a.reason).toBe('Held');
  await world.round({ allowDeletes: true });
  expect(secretsIn(world)[0].sealed.certificate).toBe(sealer.certificate);
});

test('a slip in the config is named', async () => {
  expect(targetClustersProblem({ eu: { pull: true } })).toBeUndefined();
  expect(targetClustersProblem({ eu: { ageRecipients: [] } })).toContain('targetClusters.eu.ageRecipients');
  expect(targetClustersProblem({ EU: {} })).toContain('"EU" is not valid');
  expect(() => readTargetClusters({ eu: { sealedSecretsCert: 'a' } }, { plaintextSecrets: true }, String)).toThrow(
    '--plaintext-secrets',
  );
  await expect(encryptionWith({ clusterRecipients: new Map([['eu', [eu.identity]]]) })).rejects.toThrow(
    'age recipient number 1 of targetClusters.eu is a private key',
  );
});
