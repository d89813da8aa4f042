// The commands on a sealed output, which the real kubeseal opens.
import { execFileSync } from 'node:child_process';
import { secretText } from '../../src/output/encryption';
import { CertificateSealer } from '../../src/secrets/sealer';
import { newEncryption } from '../engine/world';
import { aCluster, aCpiConfig } from '../generators/objects';
import { secret } from '../secrets/fixtures';
import { sealingKey } from '../secrets/sealed-world';
import { makeAuthority } from '../support/certificates';
import { describeWith, program } from '../support/programs';
import { Project } from '../support/project';
import { tempDir } from '../support/temp';

const PATH = 'dist/shop/secret.edge-kube-vip-cloud-provider-data-values.yaml';

describeWith(['kubeseal'], 'with the real kubeseal', () => {
  function unseal(input: string, { keyFile }) {
    const args = ['--recovery-unseal', '--recovery-private-key', keyFile, '--format=json'];
    const env = { HOME: tempDir() };
    return JSON.parse(execFileSync(program('kubeseal'), args, { input, env, stdio: 'pipe' }).toString());
  }

  test('every value opens, under no other name or namespace, whatever scope the Secret asks for', async () => {
    const [key, encryption] = [await sealingKey(), await newEncryption()];
    const data = { ...secret.data, empty: '', '0': Buffer.from([0, 255, 10]).toString('base64') };
    const annotations = {
      'sealedsecrets.bitnami.com/cluster-wide': 'true',
      note: 'a\n\n#| b',
      odd: 'a\u2028b\u0085c\rd',
    };
    const given = { ...secret, metadata: { ...secret.metadata, annotations }, data, immutable: true };
    const text = await secretText(given, encryption, false, new CertificateSealer(key.certificateFile).seal(given));

    const opened = unseal(text, key);
    expect(opened).toMatchObject({ ...secret, immutable: true, metadata: { annotations: { note: annotations.note } } });
    expect({ ...opened.data, empty: opened.data.empty ?? '' }).toEqual(data);
    for (const field of ['name: db', 'namespace: shop']) {
      expect(() => unseal(text.replaceAll(field, `${field}2`), key)).toThrow('no key could decrypt');
    }
  });

  test('an output is sealed in two runs, then reviewed, rekeyed and pinned, and no value shows', async () => {
    const pools = (loadbalancerCIDRs) => [aCluster(), aCpiConfig({ spec: { loadbalancerCIDRs } })];
    const project = new Project().sources(...pools('192.0.2.64/28'));
    const [first, second, own] = [await sealingKey(), await sealingKey(), await project.key()];
    const flags = ({ certificateFile }) => ['--sealed-secrets-cert', certificateFile];
    let shown = '';
    const run = async (...args) => {
      const { status, stdout, stderr } = await project.run(...args);
      shown += stdout + stderr + project.read(PATH);
      return [status, stdout + stderr];
    };
    const valueFor = (key) => atob(unseal(project.read(PATH), key).data['values.yaml']);

    const unsealed = await project.publish(...own);
    expect(await run('synth', ...own, ...flags(first))).toEqual([
      0,
      expect.stringContaining('a run after that takes the next step'),
    ]);
    project.sources(...pools('192.0.2.128/28'));
    await run('synth', ...own, ...flags(first));
    expect(valueFor(first)).toContain('192.0.2.128/28');
    expect(await run('diff', ...flags(second))).toEqual([1, expect.stringContaining('+ (sealed for): sha256:')]);
    expect(await run('doctor', ...own, ...flags(second))).toEqual([
      2,
      expect.stringContaining('have another certificate'),
    ]);
    await run('rekey', ...own, ...flags(second));
    expect(valueFor(second)).toContain('192.0.2.128/28');
    await run('pin', PATH, '--to', unsealed, ...own, ...flags(second));
    const value = valueFor(second);
    expect(value).toContain('192.0.2.64/28');
    for (const each of ['192.0.2.', btoa(value)]) expect(shown).not.toContain(each);
  });
});

test('refuses what is no certificate for sealing', async () => {
  const { certificate, key } = await makeAuthority();
  const dir = tempDir({ certificate, both: key + certificate, text: 'error: no controller' });
  expect(() => new CertificateSealer(`${dir}/certificate`)).toThrow('has no RSA key');
  expect(() => new CertificateSealer(`${dir}/both`)).toThrow('holds a private key');
  expect(() => new CertificateSealer(`${dir}/text`)).toThrow('holds no certificate');
  expect(() => new CertificateSealer(key)).toThrow('takes a file');
});
