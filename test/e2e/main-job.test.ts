// Live custom resources become commits, and a real Argo CD applies them. Its self-heal backs off as by default.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Application } from '../../src/appliers/argo-cd';
import { Argo, ARGO } from '../support/argo';
import { cli, Sidecar } from '../support/cli';
import { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { BareRepo } from '../support/git';
import { describeWith, program } from '../support/programs';
import { tempDir } from '../support/temp';
import { hasUpstream, parseObjects } from '../support/upstream';

const SERVICE = { apiVersion: 'v1', kind: 'Service' };
const EGRESS = { apiVersion: 'netbird.io/v1alpha1', kind: 'NetworkEgress' };
const STRATEGY = { apiVersion: 'servicemesh.kubesphere.io/v1alpha2', kind: 'Strategy' };
const VIRTUAL_SERVICE = { apiVersion: 'networking.istio.io/v1alpha3', kind: 'VirtualService' };

const router = (name) => ({
  ...EGRESS,
  kind: 'NetworkRouter',
  metadata: { namespace: 'vpn', name },
  spec: { dnsZoneRef: { name: 'vpn.example.com' } },
});

const egress = (namespace, name, { port = 5432, via = 'hub' } = {}) => ({
  ...EGRESS,
  metadata: { namespace, name },
  spec: {
    networkRouterRef: { namespace: 'vpn', name: via },
    target: { fqdn: { hostname: 'db.example.com' } },
    ports: [{ name: 'sql', port }],
  },
});

const strategy = (namespace, name, spec) => ({
  ...STRATEGY,
  metadata: { namespace, name },
  spec: { selector: { matchLabels: { app: name } }, template: { spec } },
});

const routeTo = (host, subset) => ({ hosts: [host], http: [{ route: [{ destination: { host, subset } }] }] });

describeWith([...ARGO, 'flux'], 'the main job', () => {
  let cluster, argo;
  const scope = (namespace) => ['--kubeconfig', cluster.kubeconfigFor('sidecar'), '--namespace', namespace];
  const live = (kind, ref) => eventually(async () => (await cluster.get(kind, ref)) ?? false);
  const readiness = async (ref) => (await cluster.get(EGRESS, ref)).status?.conditions?.[0];
  const untilReady = (ref) =>
    eventually(async () => {
      const { metadata, status } = await cluster.get(EGRESS, ref);
      expect(status).toMatchObject({ observedGeneration: metadata.generation, conditions: [{ status: 'True' }] });
    });

  beforeAll(async () => {
    cluster = await ControlPlane.start({ crds: ['netbird.io', 'kubesphere.io', 'istio.io'] });
    argo = await Argo.start(cluster, { backOff: true, resyncSeconds: 1 });
    await cluster.createNamespaces('vpn');
    await cluster.apply(router('hub'));
  });
  afterAll(() => Promise.all([argo?.stop(), cluster?.stop()]));

  describe('watch, with Argo CD', () => {
    let repo, sidecar;
    const startSidecar = () => Sidecar.start([...scope('shop'), '--repo', repo.url]);
    const inGit = (file) => parseObjects(repo.read(`dist/shop/${file}.yaml`) ?? '')[0];

    /** Shows that there was no commit without waiting for one: the next real change must be the next commit. */
    async function expectNoCommitSince(head, name) {
      await cluster.apply(egress('shop', name));
      await eventually(() => inGit(`service.${name}`) !== undefined);
      const [latest, previous] = repo.log();
      expect([latest.subject, previous.sha]).toEqual([`Add Service/shop/${name}`, head]);
      await untilReady(`shop/${name}`);
    }

    beforeAll(async () => {
      await cluster.createNamespaces('shop');
      repo = argo.createRepo();
      sidecar = await startSidecar();
      await argo.createApplication({ name: 'shop', repoUrl: repo.url });
    });
    afterAll(() => Promise.all([sidecar?.stop(), argo.deleteApplication('shop')]));

    test('a NetworkEgress becomes a commit, then a Service, and then is Ready', async () => {
      const [source] = await cluster.apply(egress('shop', 'db'));

      expect(await live(SERVICE, 'shop/db')).toMatchObject({
        metadata: {
          labels: { 'netbird.io/egress-router-name': 'hub', 'netbird.io/egress-router-namespace': 'vpn' },
          ownerReferences: [{ kind: 'NetworkEgress', uid: source.metadata.uid, controller: true }],
        },
        spec: { ports: [{ name: 'sql', port: 5432 }] },
      });
      expect(repo.log()[0]).toMatchObject({
        subject: 'Add Service/shop/db',
        body: expect.stringContaining('From NetworkEgress/shop/db'),
      });
      await untilReady('shop/db');
      expect(cluster.writesBy('sidecar').filter(({ resource }) => resource === 'services')).toEqual([]);
    });

    test('an edit changes the Service in place', async () => {
      const { metadata, spec } = await cluster.get(SERVICE, 'shop/db');
      await cluster.apply(egress('shop', 'db', { port: 6432 }));

      await untilReady('shop/db');
      expect(await cluster.get(SERVICE, 'shop/db')).toMatchObject({
        metadata: { uid: metadata.uid },
        spec: { clusterIP: spec.clusterIP, ports: [{ port: 6432 }] },
      });
      expect(repo.log()[0].subject).toBe('Update Service/shop/db');
    });

    test('an egress waits for a router that comes late', async () => {
      await cluster.apply(egress('shop', 'printer', { via: 'depot' }));
      await eventually(async () =>
        expect(await readiness('shop/printer')).toMatchObject({ status: 'False', reason: 'Dependency' }),
      );
      expect(inGit('service.printer')).toBeUndefined();

      await cluster.apply(router('depot'));
      const { metadata } = await live(SERVICE, 'shop/printer');
      expect(metadata.labels['netbird.io/egress-router-name']).toBe('depot');
    });

    test('a deleted source takes its file and its Service with it', async () => {
      await cluster.delete(EGRESS, 'shop/printer');

      await eventually(() => inGit('service.printer') === undefined);
      await argo.untilSynced('shop', repo);
      await eventually(async () => (await cluster.get(SERVICE, 'shop/printer')) === undefined);
      expect(repo.log()[0].subject).toBe('Remove Service/shop/printer');
    });

    test('drift in the cluster is repaired with no commit', async () => {
      const head = repo.head();
      await cluster.patch(SERVICE, 'shop/db', { metadata: { labels: { 'netbird.io/egress-router-name': 'other' } } });
      await eventually(async () => {
        const { labels } = (await cluster.get(SERVICE, 'shop/db')).metadata;
        expect(labels['netbird.io/egress-router-name']).toBe('hub');
      });

      await cluster.delete(SERVICE, 'shop/db');
      await live(SERVICE, 'shop/db');
      await untilReady('shop/db');
      expect(repo.head()).toBe(head);
    });

    test("drift in git is repaired, and other people's files stay", async () => {
      const path = 'dist/shop/service.db.yaml';
      const text = repo.read(path);
      repo.commit({ [path]: text.replace('name: sql', 'name: edited'), 'dist/README.md': 'Ours.\n' });

      await eventually(() => repo.read(path) === text);
      expect(repo.log()[0].subject).toBe('Repair Service/shop/db');
      expect(repo.read('dist/README.md')).toBe('Ours.\n');
      await argo.untilSynced('shop', repo);
      await untilReady('shop/db');
    });

    test('a restart on an empty disk makes no commit and no write', async () => {
      await sidecar.stop('SIGKILL');
      const [head, writes] = [repo.head(), cluster.writesBy('sidecar').length];
      sidecar = await startSidecar();

      await expectNoCommitSince(head, 'after-restart');
      const written = cluster.writesBy('sidecar').slice(writes);
      expect(new Set(written.map(({ name }) => name))).toEqual(new Set(['after-restart']));
    });

    test('a change of resourceVersion makes no commit', async () => {
      const [head, runs] = [repo.head(), await sidecar.metric('evaluations_total')];
      const touch = { metadata: { annotations: { touched: 'yes' } } };
      await cluster.patch(EGRESS, 'shop/db', touch);
      await cluster.patch(router('hub'), 'vpn/hub', touch);

      await eventually(async () => (await sidecar.metric('evaluations_total')) > runs);
      await expectNoCommitSince(head, 'after-touch');
    });

    test("a Strategy's template reaches the cluster whole", async () => {
      const template = {
        hosts: ['cart'],
        exportTo: ['.'],
        http: [
          {
            match: [{ headers: { constructor: { exact: '0o17' }, y: { exact: 'on' } }, ignoreUriCase: false }],
            headers: { response: { set: { 'x-day': '2026-01-01', 'x-shell': '${HOME}' } } },
            retries: { attempts: 0 },
            mirrorPercentage: { value: 0.5 },
            mirror: { host: 'cart', subset: 'v3' },
            route: [{ destination: { host: 'cart', subset: 'v2', port: { number: 80 } }, weight: 100 }],
          },
        ],
      };
      await cluster.apply(strategy('shop', 'cart', template));

      expect((await live(VIRTUAL_SERVICE, 'shop/cart-virtualservice')).spec).toEqual(template);
    });

    // Our own small CRD takes any spec.
    (hasUpstream ? test : test.skip)(
      "a template that Istio's schema refuses keeps its last good output and harms no other",
      async () => {
        await cluster.apply(strategy('shop', 'search', routeTo('search', 'v1')));
        await live(VIRTUAL_SERVICE, 'shop/search-virtualservice');

        const refused = { hosts: ['search'], http: [{ route: [{ destination: { subset: 'v2' } }] }] };
        await cluster.apply([strategy('shop', 'search', refused), strategy('shop', 'cart', routeTo('cart', 'v9'))]);

        await eventually(async () =>
          expect((await cluster.get(VIRTUAL_SERVICE, 'shop/cart-virtualservice')).spec).toEqual(routeTo('cart', 'v9')),
        );
        await argo.untilSynced('shop', repo);
        expect(inGit('virtualservice.search-virtualservice').spec).toEqual(routeTo('search', 'v1'));
        await sidecar.untilLogged(/destination\.host is missing.*Strategy\/shop\/search/);
        await eventually(async () => {
          const events = await cluster.list({ apiVersion: 'v1', kind: 'Event' }, { namespace: 'shop' });
          expect(events.find((event) => event.involvedObject.name === 'search')).toMatchObject({
            type: 'Warning',
            message: expect.stringContaining('destination.host'),
          });
        });
      },
    );

    test('SIGTERM ends it with status 0', async () => {
      expect(await sidecar.stop()).toMatchObject({ status: 0, stderr: '' });
    });
  });

  describe('watch, with the split', () => {
    let sidecar;
    /** How many self-heals in a row the last sync of the unit ends. Each makes Argo CD wait longer before the next. */
    const selfHeals = async () =>
      (await argo.application('root-ns-mall')).status.operationState.operation.sync.autoHealAttemptsCount ?? 0;

    beforeAll(async () => {
      await cluster.createNamespaces('mall', 'kiosk');
      const flags = [
        `--repo=${argo.createRepo().url}`,
        '--applier=argo-cd',
        '--split=namespace',
        '--plaintext-secrets',
        '--namespace=kiosk',
      ];
      const { stdout } = await cli(['manifests', '--image=i', '--name=root', '--namespace=mall', ...flags]);
      await cluster.apply([
        ...parseObjects(stdout).filter(({ apiVersion }) => apiVersion === Application.apiVersion),
        egress('mall', 'db'),
      ]);
      sidecar = await Sidecar.start([...scope('mall'), ...flags]);
      await untilReady('mall/db');
    });
    afterAll(async () => {
      await sidecar?.stop();
      for (const name of ['root-units', 'root-ns-mall', 'root-ns-kiosk']) await argo.deleteApplication(name);
    });

    test('edits in a row are not taken for drift, so none waits for the back-off', async () => {
      for (let port = 1; port <= 6; port++) {
        await cluster.apply(egress('mall', 'db', { port }));
        await untilReady('mall/db');
        expect({ port, selfHeals: await selfHeals() }).toEqual({ port, selfHeals: 0 });
      }
    });

    test('drift is taken for drift, and repaired', async () => {
      await cluster.delete(SERVICE, 'mall/db');
      await live(SERVICE, 'mall/db');
      expect(await selfHeals()).toBeGreaterThan(0);
    });

    test('the root does not take a new unit for drift', async () => {
      // A self-heal writes no history.
      const syncs = async () => (await argo.application('root-units')).status.history?.length ?? 0;
      const before = await syncs();
      await cluster.apply(egress('kiosk', 'db'));
      await untilReady('kiosk/db');
      await eventually(async () => expect(await syncs()).toBeGreaterThan(before));
    });
  });

  describe('sync', () => {
    const FILES = ['dist/.cdk8s-derive', 'dist/depot/service.db.yaml'];
    const sync = (repo, ...args) => cli(['sync', ...scope('depot'), '--repo', repo.url, ...args]);

    beforeAll(async () => {
      await cluster.createNamespaces('depot');
      await cluster.apply(egress('depot', 'db'));
    });

    test('starts an empty remote, and then finds nothing to do', async () => {
      const repo = new BareRepo();
      const first = await sync(repo);
      expect(first).toMatchObject({ status: 0, stderr: '' });
      expect(first.stdout).toMatch(/^added +Service\/depot\/db from NetworkEgress\/depot\/db$/m);
      expect(repo.paths()).toEqual(FILES);
      expect(await readiness('depot/db')).toMatchObject({ status: 'False' });

      const second = await sync(repo, '--json');
      expect(JSON.parse(second.stdout)).toMatchObject({ written: false, changes: [], commit: repo.head() });
      expect(repo.commitCount()).toBe(1);
    });

    test('starts a new branch, and leaves the others alone', async () => {
      const repo = new BareRepo();
      const main = repo.commit({ 'README.md': 'Ours.\n' });

      expect(await sync(repo, '--branch', 'derived/prod')).toMatchObject({ status: 0 });
      expect(repo.paths('derived/prod')).toEqual(expect.arrayContaining(FILES));
      expect(repo.head()).toBe(main);
    });

    test('a rejected push is redone on the new tip', async () => {
      const repo = new BareRepo();
      repo.commit({ 'README.md': 'Ours.\n' });
      const theirs = repo.commit({ 'dist/notes.txt': 'Just in time.\n' }, 'Get in first', 'theirs');
      // Their commit lands after our fetch, while our first push is under way.
      const hook = `#!/bin/sh\nrm "$0"\ngit update-ref refs/heads/main ${theirs}\n`;
      writeFileSync(join(repo.path, 'hooks/update'), hook, { mode: 0o755 });

      expect(await sync(repo)).toMatchObject({ status: 0 });
      expect(repo.log().map(({ subject }) => subject)).toEqual([
        'Add Service/depot/db',
        'Get in first',
        'Edit by hand',
      ]);
      expect(repo.paths()).toEqual(['README.md', ...FILES, 'dist/notes.txt']);
    });
  });

  describe('a directory', () => {
    const out = join(tempDir(), 'dist');

    beforeAll(async () => {
      await cluster.createNamespaces('lab');
      await cluster.apply([egress('lab', 'db'), strategy('lab', 'web', routeTo('web', 'v1'))]);
    });

    test('synth fills it from the cluster, with no write to the cluster', async () => {
      const writes = cluster.writesBy('sidecar');
      const { status, stdout } = await cli(['synth', ...scope('lab'), '--out', out, '--json']);

      expect(status).toBe(0);
      expect(JSON.parse(stdout).changes.map(({ path }) => path)).toEqual([
        '.cdk8s-derive',
        'lab/service.db.yaml',
        'lab/virtualservice.web-virtualservice.yaml',
      ]);
      expect(cluster.writesBy('sidecar')).toEqual(writes);
    });

    test('flux build accepts it', () => {
      const kustomization = JSON.stringify({
        apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
        kind: 'Kustomization',
        metadata: { namespace: 'flux-system', name: 'derived' },
        spec: { interval: '1m', path: './dist', prune: true, sourceRef: { kind: 'GitRepository', name: 'derived' } },
      });
      const file = join(tempDir({ 'derived.yaml': kustomization }), 'derived.yaml');
      const args = ['build', 'kustomization', 'derived', '--path', out, '--kustomization-file', file, '--dry-run'];
      const env = { ...process.env, KUBECONFIG: cluster.kubeconfig };

      const built = parseObjects(execFileSync(program('flux'), args, { encoding: 'utf8', env }));
      expect(built.map(({ kind, metadata }) => `${kind}/${metadata.name}`).sort()).toEqual([
        'Service/db',
        'VirtualService/web-virtualservice',
      ]);
    });

    test('kubectl apply -R accepts it', async () => {
      cluster.kubectl(['apply', '-R', '-f', out]);

      expect((await cluster.get(SERVICE, 'lab/db')).spec.ports).toMatchObject([{ port: 5432 }]);
      expect((await cluster.get(VIRTUAL_SERVICE, 'lab/web-virtualservice')).spec).toEqual(routeTo('web', 'v1'));
    });

    test('watch --out follows the cluster, and the directory outlives its last object', async () => {
      const sidecar = await Sidecar.start([...scope('lab'), '--out', out]);
      try {
        await cluster.apply(egress('lab', 'db', { port: 6432 }));
        await eventually(() => expect(readFileSync(join(out, 'lab/service.db.yaml'), 'utf8')).toContain('port: 6432'));

        await cluster.delete(EGRESS, 'lab/db');
        await cluster.delete(STRATEGY, 'lab/web');
        await eventually(() => !existsSync(join(out, 'lab')));
        expect(existsSync(join(out, '.cdk8s-derive'))).toBe(true);
        await eventually(async () => (await cluster.get(SERVICE, 'lab/db')) === undefined);
      } finally {
        await sidecar.stop();
      }
    });
  });
});
