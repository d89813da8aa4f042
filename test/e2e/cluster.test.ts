import * as x509 from '@peculiar/x509';
import { createPrivateKey, generateKeyPairSync, webcrypto } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { ClusterClient, type ConnectOptions } from '../../src/cluster/client';
import { ClusterInput, type Timings } from '../../src/cluster/cluster-input';
import { dryRun } from '../../src/cluster/dry-run';
import { withLease, type LeaseOptions } from '../../src/cluster/lease';
import type { WatchSpec } from '../../src/engine';
import { ConfigMap, Namespace, Role, RoleBinding, Secret, Service } from '../../src/kube/core';
import { defineKind, type Kind } from '../../src/kube/kinds';
import { silentLog } from '../../src/log';
import { sleep } from '../../src/time';
import { kubeconfig, listen } from '../cluster/fault-server';
import type { Json } from '../support/api-client';
import { base64, makeAuthority, type Authority } from '../support/certificates';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith } from '../support/programs';
import { tempDir } from '../support/temp';

const Crd = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };
const Lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };
const Gadget = defineKind({ apiVersion: 'gadgets.test/v1', kind: 'Gadget', plural: 'gadgets' });
const Gizmo = defineKind({ apiVersion: 'gizmos.test/v1', kind: 'Gizmo', plural: 'gizmos' });

function crd({ apiVersion, kind, plural }: Kind, version: string, spec: object = { size: { type: 'integer' } }) {
  const group = apiVersion.split('/')[0];
  const status = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const openAPIV3Schema = { type: 'object', properties: { spec: { type: 'object', properties: spec }, status } };
  const versions = [{ name: version, served: true, storage: true, schema: { openAPIV3Schema } }];
  return {
    ...Crd,
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  };
}

function object({ apiVersion, kind }: { apiVersion: string; kind: string }, ref: string, fields = {}): Json {
  const [namespace, name] = ref.split('/');
  return { apiVersion, kind, metadata: { namespace, name }, ...fields };
}

async function issueClientCertificate(authority: Authority, user: string) {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signingAlgorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const pkcs8 = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${user}`,
    issuer: 'CN=kubernetes',
    notBefore: new Date('2000-01-01'),
    notAfter: new Date('2049-01-01'),
    publicKey: publicKey.export({ type: 'spki', format: 'der' }),
    signingKey: await webcrypto.subtle.importKey('pkcs8', pkcs8, signingAlgorithm, false, ['sign']),
    signingAlgorithm,
  });
  return { cert: certificate.toString('pem'), key: privateKey.export({ type: 'sec1', format: 'pem' }).toString() };
}

describeWith(CONTROL_PLANE, 'against a real API server', () => {
  let cluster: ControlPlane;
  let authority: Authority;
  let client: ClusterClient;
  const cleanUps: (() => unknown)[] = [];

  beforeAll(async () => {
    authority = await makeAuthority();
    cluster = await ControlPlane.start({
      controllers: false,
      crds: false,
      extraCrds: [crd(Gadget, 'v1beta1')],
      users: ['nobody', 'reader', 'candidate'],
      clientCaFile: join(tempDir({ ca: authority.certificate }), 'ca'),
    });
    await cluster.createNamespaces('shop', 'many', 'doomed');
    client = await ClusterClient.connect({ kubeconfig: cluster.kubeconfig });
  });

  afterEach(async () => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  });

  afterAll(async () => {
    client?.close();
    await cluster?.stop();
  });

  async function connectWith(options: ConnectOptions) {
    const other = await ClusterClient.connect(options);
    cleanUps.push(() => other.close());
    return other;
  }

  const connectAs = (user: string) => connectWith({ kubeconfig: cluster.kubeconfigFor(user) });
  const configOf = (user: object, more = {}) =>
    kubeconfig({ server: cluster.server, 'certificate-authority-data': base64(cluster.ca), ...more }, user);

  async function watch(watchSpecs: WatchSpec[], through = client, timings: Partial<Timings> = {}) {
    const input = await ClusterInput.read(through, watchSpecs, {
      timings: { pollMs: 50, minBackoffMs: 50, maxBackoffMs: 200, schemaRefreshMs: 200, ...timings },
    });
    const stop = new AbortController();
    const watching = input.watch(stop.signal);
    cleanUps.push(() => (stop.abort(), watching));
    return input;
  }

  const keys = (input: ClusterInput, kind: Kind) => [...input.store.objects(kind.id).keys()];

  function grant(user: string, rule: object) {
    const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: user };
    return cluster.apply([
      object(Role, `shop/${user}`, { rules: [rule] }),
      object(RoleBinding, `shop/${user}`, { roleRef, subjects: [{ kind: 'User', name: user }] }),
    ]);
  }

  describe('the client', () => {
    test('reads the version that is served, and tells absent kinds and objects', async () => {
      await client.create(Gadget, object(Gadget, 'shop/one'));
      expect(await client.list(Gadget)).toMatchObject([{ apiVersion: 'gadgets.test/v1beta1' }]);
      expect(await client.get(Gadget, { namespace: 'shop', name: 'other' })).toBeUndefined();
      expect([await client.isInstalled(Gadget), await client.isInstalled(Gizmo)]).toEqual([true, false]);
      await expect(client.create(Gizmo, object(Gizmo, 'shop/one'))).rejects.toThrow('install its CRD');
    });

    test('patches status with or without the subresource, and reports a conflict', async () => {
      const options = { subresource: 'status' } as const;
      const ref = { namespace: 'shop', name: 'web' };
      const created = await client.create(Service, object(Service, 'shop/web', { spec: { ports: [{ port: 80 }] } }));
      await client.create(Gadget, object(Gadget, 'shop/web'));
      const status = { conditions: [{ type: 'A', status: 'True', reason: 'B' }] };
      expect(await client.patch(Service, ref, { status }, options)).toMatchObject({ status });
      expect(await client.patch(Gadget, ref, { status }, options)).toMatchObject({ status });
      const stale = { metadata: { resourceVersion: created.metadata.resourceVersion, labels: { a: 'b' } } };
      await expect(client.patch(Service, ref, stale)).rejects.toMatchObject({ status: 409, reason: 'Conflict' });
    });

    test('lists past one page', async () => {
      await Promise.all(Array.from({ length: 510 }, (_, i) => cluster.create(object(ConfigMap, `many/c${i}`))));
      const listed = await client.list(ConfigMap, { namespace: 'many' });
      expect(new Set(listed.map(({ kind, metadata }) => kind + metadata.name)).size).toBe(510);
    });

    test('gives the objection of a dry run, and throws when it lacks the right to ask', async () => {
      const service = (ref: string, port: object) => object(Service, ref, { spec: { ports: [port] } });
      expect(await dryRun(client, service('shop/dry', { port: 80 }))).toBeUndefined();
      expect(await cluster.get(Service, 'shop/dry')).toBeUndefined();
      expect(await dryRun(client, service('shop/dry', { port: 70000 }))).toContain('spec.ports[0].port');
      expect(await dryRun(client, service('shop/dry', { port: 80, prot: 1 }))).toContain('prot');
      expect(await dryRun(client, service('nowhere/dry', { port: 80 }))).toContain('"nowhere" not found');
      expect(await dryRun(client, object(Gadget, 'shop/dry'))).toContain('does not serve Gadget in gadgets.test/v1');
      await cluster.delete(Namespace, 'doomed');
      await eventually(async () =>
        expect(await dryRun(client, service('doomed/dry', { port: 80 }))).toContain('being terminated'),
      );
      const nobody = await connectAs('nobody');
      await expect(dryRun(nobody, service('shop/dry', { port: 80 }))).rejects.toThrow(
        'grant create and patch on services',
      );
    });

    test("never echoes a Secret's data from a dry run", async () => {
      const objection = await dryRun(client, object(Secret, 'shop/dry', { data: { pin: 31337 } }));
      expect(objection).toContain('withheld');
      expect(objection).not.toContain('31337');
    });
  });

  describe('credentials', () => {
    const whoAmI = async (other: ClusterClient) => {
      const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
      return (await other.request<Json>({ method: 'POST', path, body: {} })).status.userInfo;
    };

    test.each([
      ['a token file', (file: string) => ({ tokenFile: file })],
      [
        'an exec plugin',
        (file: string) => ({
          exec: { command: 'sh', args: ['-c', `printf '{"status":{"token":"%s"}}' $(cat ${file})`] },
        }),
      ],
    ])('are loaded again from %s when the server refuses the old ones', async (_, user) => {
      const file = join(tempDir({ token: 'expired\n' }), 'token');
      const other = await connectWith({ kubeconfig: configOf(user(file)) });
      await expect(other.list(Service)).rejects.toMatchObject({ status: 401 });
      writeFileSync(file, `${cluster.token}\n`);
      expect((await whoAmI(other)).username).toBe('admin');
    });

    test('can be a client certificate, or stand in for another user', async () => {
      const { cert, key } = await issueClientCertificate(authority, 'carol');
      const certified = { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
      expect((await whoAmI(await connectWith({ kubeconfig: configOf(certified) }))).username).toBe('carol');
      const extra = { 'example.com/Reason': ['audit', 'repair'] };
      const acting = configOf({ token: cluster.token, as: 'dan', 'as-groups': ['a', 'b'], 'as-user-extra': extra });
      expect(await whoAmI(await connectWith({ kubeconfig: acting }))).toMatchObject({
        username: 'dan',
        groups: ['a', 'b', 'system:authenticated'],
        extra,
      });
    });

    test('are not sent to a server that cannot be verified', async () => {
      const wrong = configOf({ token: cluster.token }, { 'certificate-authority-data': base64(authority.certificate) });
      await expect(whoAmI(await connectWith({ kubeconfig: wrong }))).rejects.toThrow('certificate-authority');
    });

    test.each(['proxy-url', 'HTTPS_PROXY'])('list and watch go through %s', async (setting) => {
      let refusing = false;
      const proxy = createServer().on('connect', (request, socket) => {
        if (refusing || request.url !== 'cluster.invalid:443') return void socket.end('HTTP/1.1 403 No\r\n\r\n');
        const upstream = connect(Number(new URL(cluster.server).port), '127.0.0.1');
        socket.write('HTTP/1.1 200 OK\r\n\r\n');
        socket
          .on('error', () => upstream.destroy())
          .pipe(upstream.on('error', () => socket.destroy()))
          .pipe(socket);
      });
      const url = `http://127.0.0.1:${await listen(proxy)}`;
      cleanUps.push(() => proxy.close());
      const fields = { server: 'https://cluster.invalid', 'tls-server-name': 'kubernetes.default', [setting]: url };
      const options = { kubeconfig: configOf({ token: cluster.token }, fields), env: { [setting]: url } };
      const input = await watch([{ kind: ConfigMap, namespace: 'shop' }], await connectWith(options));
      const ref = `shop/${setting.toLowerCase().replace('_', '-')}`;
      await cluster.create(object(ConfigMap, ref));
      await eventually(() => keys(input, ConfigMap).includes(ref));
      refusing = true;
      await expect(whoAmI(await connectWith(options))).rejects.toThrow('(the proxy answered 403)');
    });

    test('a SOCKS proxy is left to resolve the name', async () => {
      let asked = '';
      const proxy = createTcpServer(async (socket) => {
        await once(socket, 'data');
        socket.write(Buffer.from([5, 0]));
        asked = String(await once(socket, 'data'));
        socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        pipeline(socket, connect(Number(new URL(cluster.server).port), '127.0.0.1'), socket, () => undefined);
      });
      const url = `socks5://127.0.0.1:${await listen(proxy)}`;
      cleanUps.push(() => proxy.close());
      const fields = { server: 'https://localhost', 'tls-server-name': 'kubernetes.default', 'proxy-url': url };
      const other = await connectWith({ kubeconfig: configOf({ token: cluster.token }, fields) });
      expect((await whoAmI(other)).username).toBe('admin');
      expect(asked).toContain('localhost');
    });
  });

  describe('the input', () => {
    test('is known by the uid of kube-system, and says what to grant to read it', async () => {
      expect((await ClusterInput.read(client, [])).origin).toBe(
        (await cluster.get(Namespace, 'kube-system')).metadata.uid,
      );
      await expect(ClusterInput.read(await connectAs('nobody'), [])).rejects.toThrow('grant get on namespaces');
    });

    test('holds no data of a Secret, listed or watched, and fetches it by name', async () => {
      const apply = (ref: string) =>
        cluster.kubectl(
          ['apply', '--validate=false', '-f', '-'],
          JSON.stringify(object(Secret, ref, { data: { a: 'aHVudGVy' } })),
        );
      expect(keys(await ClusterInput.read(client, [{ kind: Secret }]), Secret)).toEqual([]);
      apply('shop/listed');
      const input = await watch([{ kind: Secret }]);
      apply('shop/watched');
      await eventually(() => keys(input, Secret).length === 2);
      for (const stored of input.store.objects(Secret.id).values()) {
        expect(stored).toEqual({ apiVersion: 'v1', kind: 'Secret', metadata: expect.any(Object) });
        expect(JSON.stringify(stored)).not.toMatch(/aHVudGVy|managedFields/);
      }
      const secret = (name: string) => input.secret({ namespace: 'shop', name });
      const fetched = await Promise.all(Array.from({ length: 20 }, () => secret('watched')));
      expect(fetched).toMatchObject(Array(20).fill({ data: { a: 'aHVudGVy' } }));
      expect([await secret('absent'), await secret('../configmaps')]).toEqual([undefined, undefined]);
    });

    test('has the schemas and managedFields that were asked for', async () => {
      const input = await ClusterInput.read(client, [{ kind: Service, schema: true, managedFields: true }]);
      const schema: Json = input.schema('v1', 'Service');
      expect(schema.properties.spec.allOf[0].properties.ports.items.allOf[0].required).toEqual(['port']);
      expect([input.schema('v2', 'Service'), input.schema('v1', 'Pod')]).toEqual(['not-served', undefined]);
      const kubernetes = input.store.get(Service.id, { namespace: 'default', name: 'kubernetes' });
      expect(kubernetes).toMatchObject({ apiVersion: 'v1', kind: 'Service', metadata: { managedFields: [{}] } });
      expect(input.dryRun).toBeUndefined();
    });

    test('follows a CRD that comes, is upgraded and goes', async () => {
      const input = await watch([{ kind: Gizmo, schema: true }]);
      const state = () => input.store.stateOf(Gizmo.id).state;
      const schema = (): Json => input.schema(Gizmo.apiVersion, Gizmo.kind);
      expect([state(), schema()]).toEqual(['not-installed', 'not-served']);

      const first = new Promise((resolve) => (input.store.onChange = () => state() === 'known' && resolve(schema())));
      await cluster.apply(crd(Gizmo, 'v1'));
      await cluster.apply(object(Gizmo, 'shop/one'));
      expect(await first).toMatchObject({ properties: { spec: { properties: { size: { type: 'integer' } } } } });
      await eventually(() => keys(input, Gizmo).length === 1);
      expect(schema()).toBe(await first);

      await cluster.apply(crd(Gizmo, 'v1', { colour: { type: 'string' } }));
      await eventually(() => 'colour' in schema().properties.spec.properties);

      await cluster.delete(Crd, 'gizmos.gizmos.test');
      await eventually(() => expect([state(), keys(input, Gizmo)]).toEqual(['not-installed', []]));
    });

    test('follows a permission that comes and goes, and deletes nothing', async () => {
      cluster.kubectl(['create', 'clusterrole', 'origin', '--verb=get', '--resource=namespaces']);
      cluster.kubectl(['create', 'clusterrolebinding', 'origin', '--clusterrole=origin', '--user=reader']);
      await cluster.create(object(ConfigMap, 'shop/kept'));
      const reader = await connectAs('reader');
      const input = await eventually(() => watch([{ kind: ConfigMap, namespace: 'shop' }], reader, { watchMs: 1000 }));
      const denied = input.store.stateOf(ConfigMap.id);
      expect(() => keys(input, ConfigMap)).toThrow('grant get, list and watch on configmaps in namespace shop');
      await expect(input.secret({ namespace: 'shop', name: 'a' })).rejects.toThrow('grant get on secrets');

      await grant('reader', { apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch'] });
      await eventually(() => keys(input, ConfigMap).includes('shop/kept'));
      const can = (verb: string) => reader.can({ verb, group: '', resource: 'configmaps', namespace: 'shop' });
      expect([await can('list'), await can('delete')]).toEqual([true, false]);

      input.store.takeChanges();
      await cluster.delete(RoleBinding, 'shop/reader');
      await eventually(() => expect(input.store.stateOf(ConfigMap.id)).toEqual(denied));
      expect(input.store.takeChanges()).toEqual([{ kindId: ConfigMap.id }]);
    });
  });

  const SHORT = { leaseDurationMs: 2000, renewDeadlineMs: 1500, retryMs: 100 };
  const LONG = { leaseDurationMs: 600_000, renewDeadlineMs: 300_000 };

  /** Leads until it is stopped or loses the Lease, and then until `finishing` resolves. */
  function candidate(name: string, identity: string, through = client, timings: Partial<LeaseOptions> = {}) {
    const stop = new AbortController();
    const self = { leading: false, terms: 0, finishing: Promise.resolve(), stop: () => (stop.abort(), done) };
    const options = { namespace: 'shop', name, identity, log: silentLog, signal: stop.signal, ...SHORT, ...timings };
    const done = withLease(through, options, async (held) => {
      self.leading = true;
      self.terms++;
      await sleep(120_000, AbortSignal.any([held, stop.signal]));
      await self.finishing;
      self.leading = false;
    });
    cleanUps.push(self.stop);
    return self;
  }

  describe('the Lease', () => {
    const spec = async (name: string) => (await cluster.get(Lease, `shop/${name}`)).spec;

    test('is renewed until the leader has finished, and then handed over at once', async () => {
      await grant('candidate', {
        apiGroups: ['coordination.k8s.io'],
        resources: ['leases'],
        verbs: ['get', 'create', 'update'],
      });
      const limited = await connectAs('candidate');
      const both = [candidate('handover', 'a', limited, LONG), candidate('handover', 'b', limited, LONG)];
      await eventually(() => both.some(({ leading }) => leading));
      const [first, second] = both[0].leading ? both : both.toReversed();
      let finish = () => {};
      first.finishing = new Promise((resolve) => (finish = resolve));
      const stopped = first.stop();
      const renewals = new Set();
      await eventually(async () => renewals.add((await spec('handover')).renewTime).size > 3);
      expect(second.terms).toBe(0);
      finish();
      await stopped;
      await eventually(() => second.leading);
      expect((await spec('handover')).leaseTransitions).toBe(1);
    });

    test('is dropped by a leader that is cut off before another takes it', async () => {
      const doomed = await connectAs('admin');
      const first = candidate('cut-off', 'a', doomed);
      await eventually(() => first.leading);
      const second = candidate('cut-off', 'b');
      doomed.close();
      await eventually(() => second.leading, { intervalMs: 5 });
      expect(first.leading).toBe(false);
    });

    test('is lost to a new holder whatever its clock says, and won back when that one falls silent', async () => {
      const only = candidate('taken', 'a', client, LONG);
      await eventually(() => only.leading);
      const taken = { holderIdentity: 'b', leaseDurationSeconds: 1, renewTime: '2999-01-01T00:00:00.000000Z' };
      await cluster.patch(Lease, 'shop/taken', { spec: taken });
      await eventually(() => only.terms >= 2);
    });

    test('is made again by its leader when it is deleted', async () => {
      const first = candidate('deleted', 'a', client, LONG);
      await eventually(() => first.leading);
      await cluster.delete(Lease, 'shop/deleted');
      await eventually(async () => (await spec('deleted')).holderIdentity === 'a');
      expect(first).toMatchObject({ leading: true, terms: 1 });
    });

    test('is given up when the leader throws', async () => {
      const options = { namespace: 'shop', name: 'thrown', identity: 'a', log: silentLog };
      const lead = () => Promise.reject(new Error('broken'));
      await expect(withLease(client, { ...options, signal: new AbortController().signal }, lead)).rejects.toThrow(
        'broken',
      );
      expect((await spec('thrown')).holderIdentity).toBe('');
    });
  });

  test('a restart of the API server deletes nothing, and watches and the Lease carry on', async () => {
    const gadget = { ...Gadget, apiVersion: 'gadgets.test/v1beta1' };
    await cluster.create(object(gadget, 'shop/before'));
    const input = await watch([{ kind: Gadget }], client, { patienceMs: 200 });
    const leader = candidate('restart', 'a');
    await eventually(() => leader.leading);
    const states = new Set();
    input.store.onChange = () => states.add(input.store.stateOf(Gadget.id).state);

    await cluster.stopApiServer();
    await eventually(() => expect(() => keys(input, Gadget)).toThrow('Cannot reach the cluster'));
    await eventually(() => !leader.leading);
    await cluster.startApiServer();
    await cluster.create(object(gadget, 'shop/after'));

    await eventually(() => keys(input, Gadget).includes('shop/after') && leader.leading);
    expect(input.store.takeChanges().filter(({ before }) => before)).toEqual([]);
    expect(states).toEqual(new Set(['unreadable', 'known']));
  });
});
