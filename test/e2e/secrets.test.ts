// Secrets travel through git encrypted, and our plugin in a real Argo CD decrypts them.
import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { issue, readAuthority } from '../../src/generators/kubeconfig-generator/certificates';
import { generateAgeKey } from '../../src/secrets/encryption';
import { parseYaml } from '../../src/yaml/parse';
import { PLANTED, encryptionOf } from '../secrets/fixtures';
import { Argo, ARGO } from '../support/argo';
import { ADMIN_KEY, base64, makeAuthority, readyTenant } from '../support/certificates';
import { CLI, cli, ROOT, Sidecar } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { git } from '../support/git';
import { describeWith, program } from '../support/programs';
import { projectDir, tempDir } from '../support/temp';

const SECRET = { apiVersion: 'v1', kind: 'Secret' };
const CONTROL_PLANE = { apiVersion: 'kamaji.clastix.io/v1alpha1', kind: 'TenantControlPlane' };
const GENERATOR = { ...CONTROL_PLANE, kind: 'KubeconfigGenerator' };
const ROTATE = 'certs.kamaji.clastix.io/rotate';
const RENEW_BEFORE_MS = 30 * 86_400_000;

/** Beside the built-in generator, one that copies a Secret, and is careless with it when told to be. */
const CONFIG = `
import { ConfigMap, defineConfig, defineGenerator, kubeconfigGenerator, Manifest, Secret } from 'cdk8s-derive';

const copier = defineGenerator({
  name: 'copier',
  for: ConfigMap,
  reads: [Secret],
  creates: [Secret],
  async synth(scope, { metadata: { namespace, name }, data: { from, careless } = {} }, cluster) {
    if (!from) return;
    const { data } = await cluster.get(Secret, { namespace, name: from });
    if (careless) throw new Error('Cannot use ' + atob(data.password) + ', which is ' + data.password);
    new Manifest(scope, 'copy', { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, data });
  },
});

export default defineConfig({ generators: [kubeconfigGenerator({ keyAlgorithm: 'ECDSA-P256' }), copier] });
`;

const decoded = (text) => Buffer.from(text, 'base64').toString();
const userIn = (secret) => parseYaml(decoded(secret.data.value), 'kubeconfig')[0].value.users[0].user;
const certificateIn = (secret) => new X509Certificate(decoded(userIn(secret)['client-certificate-data']));
const serialIn = (secret) => certificateIn(secret).serialNumber;

/** The value, and its base64 at each of the three offsets that it can have in a longer text. */
const spellings = (value) => [value, ...['', '.', '..'].map((pad) => base64(pad + value).slice(4, -4))];

describeWith([...ARGO, 'sops'], 'Secrets', () => {
  let cluster, argo, repo, sidecar, authority, ours, argos, encryption, dir;
  /** Everything that the program has printed. */
  const printed = [];
  /** Recipients beside ours and Argo CD's. */
  const others = [];

  const flags = () => [
    ...['--kubeconfig', cluster.kubeconfigFor('sidecar'), '--repo', repo.url],
    ...['--config', join(dir, 'config.ts'), '--age-key-file', join(dir, 'ours.key')],
    ...[argos.recipient, ...others].flatMap((recipient) => ['--age-recipient', recipient]),
  ];
  async function restart() {
    if (sidecar) printed.push(JSON.stringify(await sidecar.stop('SIGKILL')));
    sidecar = await Sidecar.start([...flags(), '--log-level', 'debug']);
  }

  const pathOf = (name) => `dist/shop/secret.${name}.yaml`;
  const live = (name) => cluster.get(SECRET, `shop/${name}`);
  const untilLive = (name) => eventually(async () => (await live(name)) ?? false);
  const opened = async (name, ref) => (await encryption.decrypt(repo.read(pathOf(name), ref))).secret;
  /** Every version that git has had, oldest first. */
  const versions = (name) => {
    const commits = git(repo.path, 'rev-list', '--reverse', 'main', '--', pathOf(name)).split('\n').filter(Boolean);
    return Promise.all(commits.filter((sha) => repo.read(pathOf(name), sha)).map((sha) => opened(name, sha)));
  };

  async function createTenant(name, labels = { tier: 'dev' }) {
    const tenant = readyTenant({ authority, name, labels, server: cluster.server, serverAuthority: cluster.ca });
    // A client-side apply leaves the data in an annotation too, where a watch of metadata finds it.
    cluster.kubectl(
      ['apply', '-f', '-'],
      JSON.stringify({ apiVersion: 'v1', kind: 'List', items: tenant.objects.slice(1) }),
    );
    return cluster.create(tenant.controlPlane);
  }

  /** A control plane that does not match yet, with the Secret that Kamaji's own controller would have made for it. */
  async function createKamajis(name, notAfter) {
    const { metadata } = await createTenant(name, {});
    const subject = { user: name, groups: ['viewers'] };
    const profile = { subject, authority: readAuthority(authority.certificate), keyAlgorithm: 'ECDSA-P256' };
    const { certificate, key } = await issue(profile, authority.key, notAfter());
    const user = { 'client-certificate-data': base64(certificate), 'client-key-data': base64(key) };
    return cluster.create({
      ...SECRET,
      metadata: {
        namespace: 'shop',
        name: `${name}-dev`,
        labels: { 'kamaji.clastix.io/managed-by': 'dev', 'kamaji.clastix.io/managed-for': name },
        ownerReferences: [{ ...CONTROL_PLANE, name, uid: metadata.uid, controller: true, blockOwnerDeletion: true }],
      },
      data: { value: base64(JSON.stringify({ apiVersion: 'v1', kind: 'Config', users: [{ name: 'dev', user }] })) },
    });
  }
  const setTier = (name, tier) => cluster.patch(CONTROL_PLANE, `shop/${name}`, { metadata: { labels: { tier } } });

  function whoami(secret) {
    const cwd = tempDir({ kubeconfig: decoded(secret.data.value) });
    const args = ['--kubeconfig', 'kubeconfig', '--cache-dir', '.', 'auth', 'whoami', '-o', 'json'];
    return JSON.parse(execFileSync(program('kubectl'), args, { cwd, encoding: 'utf8' })).status.userInfo;
  }

  beforeAll(async () => {
    [authority, ours, argos] = await Promise.all([makeAuthority(), generateAgeKey(), generateAgeKey()]);
    encryption = await encryptionOf(ours.identity);
    const keys = { 'ours.key': ours.identity, 'argo.key': argos.identity };
    dir = projectDir({ ...keys, 'ca.crt': authority.certificate, 'config.ts': CONFIG });
    symlinkSync(CLI, join(dir, 'cdk8s-derive'));

    cluster = await ControlPlane.start({ crds: ['kamaji.clastix.io'], clientCaFile: join(dir, 'ca.crt') });
    argo = await Argo.start(cluster);
    await argo.startPlugin(readFileSync(join(ROOT, 'deploy/argocd-plugin/plugin.yaml'), 'utf8'), {
      PATH: [dir, dirname(process.execPath), process.env.PATH].join(delimiter),
      SOPS_AGE_KEY_FILE: join(dir, 'argo.key'),
    });
    repo = argo.createRepo();
    await cluster.createNamespaces('shop');
    await cluster.create({
      ...GENERATOR,
      metadata: { name: 'dev' },
      spec: {
        tenantControlPlaneSelector: { matchLabels: { tier: 'dev' } },
        user: { fromDefinition: 'metadata.name' },
        groups: [{ stringValue: 'viewers' }],
        controlPlaneEndpointFrom: 'admin.conf',
      },
    });
    await restart();
    await argo.createApplication({ name: 'secrets', repoUrl: repo.url, plugin: 'cdk8s-derive' });
  });
  afterAll(() => Promise.all([sidecar?.stop('SIGKILL'), argo?.stop(), cluster?.stop()]));

  test("a Secret is encrypted in git and arrives decrypted, beside someone else's manifest", async () => {
    const theirs = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: 'shop', name: 'theirs' } };
    repo.commit({ 'dist/theirs.json': JSON.stringify(theirs) });
    await cluster.apply([
      { ...SECRET, metadata: { namespace: 'shop', name: 'db' }, stringData: { password: PLANTED } },
      { ...theirs, metadata: { namespace: 'shop', name: 'copy' }, data: { from: 'db' } },
    ]);

    expect((await untilLive('copy')).data).toEqual({ password: base64(PLANTED) });
    await eventually(async () => (await cluster.get(theirs, 'shop/theirs')) !== undefined);
    const file = join(tempDir({ 'copy.yaml': repo.read(pathOf('copy')) }), 'copy.yaml');
    expect(readFileSync(file, 'utf8')).toMatch(/^ {2}password: "?ENC\[AES256_GCM,/m);
    const env = { SOPS_AGE_KEY: argos.identity };
    expect(execFileSync(program('sops'), ['-d', file], { env, encoding: 'utf8' })).toContain(base64(PLANTED));
  });

  test('a generated kubeconfig logs in as its user and groups, and then counts as available', async () => {
    await createTenant('blue');

    expect(whoami(await untilLive('blue-dev'))).toMatchObject({
      username: 'blue',
      groups: ['viewers', 'system:authenticated'],
    });
    await eventually(async () =>
      expect((await cluster.get(GENERATOR, 'dev')).status).toMatchObject({ resources: 1, availableResources: 1 }),
    );
  });

  test('the ciphertext survives a restart, and changes once for a new recipient', async () => {
    const [head, before, added] = [repo.head(), await live('blue-dev'), await generateAgeKey()];
    await restart();
    expect(repo.head()).toBe(head);

    others.push(added.recipient);
    await restart();
    await argo.untilSynced('secrets', repo);
    await restart();

    expect(repo.log()[1].sha).toBe(head);
    const theirEncryption = await encryptionOf(added.identity);
    for (const name of ['blue-dev', 'copy']) {
      expect((await theirEncryption.decrypt(repo.read(pathOf(name)))).secret).toEqual(await opened(name, head));
    }
    expect((await live('blue-dev')).data).toEqual(before.data);
  });

  test('a request for rotation gives one new certificate, however long the applier is suspended', async () => {
    const old = serialIn(await live('blue-dev'));
    await argo.suspend('secrets');
    await cluster.patch(SECRET, 'shop/blue-dev', { metadata: { annotations: { [ROTATE]: '' } } });
    await eventually(async () => serialIn(await opened('blue-dev')) !== old);
    const rotated = serialIn(await opened('blue-dev'));

    // The request still stands on the live Secret, for a new sidecar and for each new run.
    await restart();
    const runs = await sidecar.metric('evaluations_total');
    await cluster.patch(SECRET, 'shop/blue-dev', { metadata: { labels: { touched: 'yes' } } });
    await eventually(async () => (await sidecar.metric('evaluations_total')) > runs);
    expect(serialIn(await live('blue-dev'))).toBe(old);

    await argo.resume('secrets');
    await eventually(async () => expect((await live('blue-dev')).metadata.annotations[ROTATE]).not.toBe(''));
    expect(serialIn(await live('blue-dev'))).toBe(rotated);
    expect([...new Set((await versions('blue-dev')).map(serialIn))]).toEqual([old, rotated]);
    expect(whoami(await live('blue-dev')).username).toBe('blue');
  });

  test("the sidecar's own timer renews a certificate", async () => {
    // Nothing is applied, so that no event in the cluster can start the run.
    await argo.suspend('secrets');
    let name, first;
    // On a busy machine the certificate may be due before it is first seen, so the lead grows until it is not.
    for (let leadMs = 3000; !first; leadMs *= 3) {
      name = `due-in-${leadMs}`;
      const secret = await createKamajis(name, () => new Date(Date.now() + RENEW_BEFORE_MS + leadMs));
      await setTier(name, 'dev');
      await eventually(() => repo.read(pathOf(`${name}-dev`)) !== undefined);
      if (serialIn((await versions(`${name}-dev`))[0]) === serialIn(secret)) first = certificateIn(secret);
    }

    await eventually(async () => serialIn(await opened(`${name}-dev`)) !== first.serialNumber);
    const renewed = certificateIn(await opened(`${name}-dev`));
    expect(Date.parse(renewed.validTo) - Date.parse(first.validTo)).toBeGreaterThan(10 * RENEW_BEFORE_MS);
    await argo.resume('secrets');
    await eventually(async () => serialIn(await live(`${name}-dev`)) === renewed.serialNumber);
    expect(await versions(`${name}-dev`)).toHaveLength(2);
  });

  test("a Secret of Kamaji's own controller is adopted with its certificate", async () => {
    const theirs = await createKamajis('legacy', () => new Date(Date.now() + 10 * RENEW_BEFORE_MS));
    await setTier('legacy', 'dev');

    await eventually(async () => (await live('legacy-dev')).metadata.annotations?.['cdk8s-derive/source'] ?? false);
    const adopted = await live('legacy-dev');
    expect([adopted.metadata.uid, serialIn(adopted)]).toEqual([theirs.metadata.uid, serialIn(theirs)]);
  });

  test('a Secret whose control plane stops matching leaves the cluster, adopted or not', async () => {
    await Promise.all([setTier('blue', 'prod'), setTier('legacy', 'prod')]);

    for (const name of ['blue', 'legacy']) {
      await eventually(async () => expect((await live(`${name}-dev`))?.metadata).toBeUndefined());
      expect(repo.read(pathOf(`${name}-dev`))).toBeUndefined();
      expect(await live(`${name}-ca`)).toBeDefined();
    }
  });

  test('a file that cannot be decrypted stops Argo CD, fails its source alone, and loses nothing', async () => {
    const [path, before] = [pathOf('copy'), await live('copy')];
    const sound = repo.read(path);
    const damaged = sound.replace('ENC[AES256_GCM,data:', '$&AAAA');
    repo.commit({ [path]: damaged });

    await eventually(async () => expect((await argo.state('secrets')).messages.join()).toContain('secret.copy.yaml'));
    await sidecar.untilLogged(/secret\.copy\.yaml.*"outcome":"failed"/);
    await setTier('blue', 'dev');
    await eventually(() => repo.read(pathOf('blue-dev')) !== undefined);
    expect([repo.read(path), await live('copy')]).toEqual([damaged, before]);

    repo.commit({ [path]: sound });
    await untilLive('blue-dev');
  });

  test('no secret value is in git history, logs, JSON, Events, status or errors, in clear or in base64', async () => {
    await cluster.patch({ apiVersion: 'v1', kind: 'ConfigMap' }, 'shop/copy', { data: { careless: 'yes' } });
    const broken = `clusters: [\ntoken: "${PLANTED}`;
    await cluster.patch(SECRET, 'shop/blue-admin-kubeconfig', { data: { 'admin.conf': base64(broken) } });
    const events = await eventually(async () => {
      const all = await cluster.list({ apiVersion: 'v1', kind: 'Event' });
      expect(JSON.stringify(all)).toMatch(/Cannot use/);
      expect(JSON.stringify(all)).toMatch(/blue-admin-kubeconfig/);
      return all;
    });
    const { status } = await eventually(async () => {
      const generator = await cluster.get(GENERATOR, 'dev');
      expect(JSON.stringify(generator.status.errors)).toMatch(/blue-admin-kubeconfig/);
      return generator;
    });
    const metrics = await (await sidecar.fetch('/metrics')).text();
    printed.push(JSON.stringify(await sidecar.stop()));
    for (const format of [[], ['--json']]) {
      const result = await cli(['sync', ...flags(), ...format]);
      expect(result).toMatchObject({ status: 3, stdout: expect.stringContaining('Cannot use') });
      printed.push(result.stdout, result.stderr);
    }

    const places = {
      history: git(repo.path, 'cat-file', '--batch', '--batch-all-objects'),
      printed: printed.join('\n'),
      events: JSON.stringify(events),
      status: JSON.stringify(status),
      metrics,
    };
    const pemLine = (pem) => pem.split('\n')[2];
    const clientKeys = (await versions('blue-dev')).map((secret) => userIn(secret)['client-key-data']);
    const values = [
      ...[PLANTED, ADMIN_KEY, pemLine(authority.key), ours.identity, argos.identity],
      ...clientKeys.flatMap((key) => [key, pemLine(decoded(key))]),
    ].flatMap(spellings);
    const holdsOne = (text) => values.some((value) => text.includes(value));
    expect(Object.keys(places).filter((place) => holdsOne(places[place]))).toEqual([]);
    // The same search does find them where they belong.
    for (const name of ['copy', 'blue-dev']) expect(holdsOne(JSON.stringify((await live(name)).data))).toBe(true);
  });

  test("the API server accepts Argo CD's repo server with our patch", () => {
    const labels = { app: 'repo-server' };
    const volumes = ['var-files', 'plugins'].map((name) => ({ name, emptyDir: {} }));
    const pod = {
      metadata: { labels },
      spec: { containers: [{ name: 'argocd-repo-server', image: 'argocd' }], volumes },
    };
    const metadata = { name: 'argocd-repo-server' };
    const spec = { selector: { matchLabels: labels }, template: pod };
    const overlay = tempDir({
      'repo-server.json': JSON.stringify({ apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec }),
      'kustomization.yaml': 'namespace: argocd\nresources: [repo-server.json]\ncomponents: [plugin]\n',
    });
    cpSync(join(ROOT, 'deploy/argocd-plugin'), join(overlay, 'plugin'), { recursive: true });

    const { items } = JSON.parse(cluster.kubectl(['apply', '-k', overlay, '--dry-run=server', '-o', 'json']));
    const [config, deployment] = items;
    expect(config.data['plugin.yaml']).toContain('kind: ConfigManagementPlugin');
    expect(deployment.spec.template.spec.containers).toHaveLength(2);
    expect(deployment.spec.template.spec.volumes.map(({ configMap }) => configMap?.name)).toContain(
      config.metadata.name,
    );
  });
});
