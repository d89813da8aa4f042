import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:https';
import { join } from 'node:path';
import { ClusterClient } from '../../src/cluster/client';
import { dryRun } from '../../src/cluster/dry-run';
import { Findings } from '../../src/doctor/finding';
import { checkApplierVersion } from '../../src/doctor/versions';
import { kubevipCpi, ownedBy } from '../../src/index';
import { generateAgeKey } from '../../src/secrets/encryption';
import { call } from '../support/call';
import { makeAuthority, readyTenant } from '../support/certificates';
import { cli, ROOT, Running } from '../support/cli';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { freePort } from '../support/daemon';
import { eventually } from '../support/eventually';
import { GitServer } from '../support/git-server';
import { describeWith, program } from '../support/programs';
import { CLASS_FINALIZER, CPI_CONFIG, EGRESS, GATEWAY, GATEWAY_CLASS, NAMESPACE } from '../support/sources';
import { tempDir } from '../support/temp';
import { hasUpstream, parseObjects, readObjects, upstreamCrds } from '../support/upstream';

const NAME = 'cdk8s-derive';
const ACCOUNT = `system:serviceaccount:${NAME}:${NAME}`;

describeWith([...CONTROL_PLANE, 'git', 'flux'], 'the install', () => {
  let cluster: ControlPlane, git: GitServer, sidecar: Running, relay;
  let objects, args: string[], env, port: number, mounts: string;
  /** What the ServiceAccount has asked for, as `verb group/resource`. */
  const used = new Set<string>();

  const manifests = async (...more: string[]) => {
    const result = await call(['manifests', '--image', 'example/derive:1', '--repo', git.url, ...more]);
    expect(result).toMatchObject({ status: 0, stderr: '' });
    return result.stdout;
  };
  const doctor = async (...more: string[]) => {
    const { status, stdout, stderr } = await call(['doctor', ...args.slice(1), ...more], { env });
    expect(stderr).toBe('');
    const { checks } = JSON.parse(stdout);
    const having = (result) => checks.filter((each) => each.result === result).map((c) => `${c.check}: ${c.message}`);
    return { status, failed: having('failed'), ok: having('ok'), warnings: having('warning') };
  };

  /** Passes requests on as they are, and notes them: the harness audits only writes. */
  async function startRelay(token: string): Promise<string> {
    const { certificate: cert, key } = await makeAuthority();
    relay = createServer({ cert, key }, (request, response) => {
      const { method, headers, url } = request;
      const [, group = '', resource, name, sub] =
        /^\/(?:api|apis\/([^/]+))\/v[^/]+\/(?:namespaces\/[^/]+\/)?([^/?]+)(?:\/([^/?]+))?(\/[^/?]+)?/.exec(url) ?? [];
      const reading = url.includes('watch=true') ? 'watch' : name ? 'get' : 'list';
      const verb = { GET: reading, POST: 'create', PUT: 'update', PATCH: 'patch' }[method];
      if (resource) used.add(`${verb} ${group}/${resource}${sub ?? ''}`);
      const outgoing = forward(cluster.server + url, { method, headers, ca: cluster.ca }, (reply) => {
        response.writeHead(reply.statusCode, reply.headers).flushHeaders();
        reply.on('error', () => response.destroy()).pipe(response);
      });
      response.on('close', () => outgoing.destroy());
      request.pipe(outgoing.on('error', () => response.destroy()));
    });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    const server = { server: `https://127.0.0.1:${relay.address().port}`, 'insecure-skip-tls-verify': true };
    const config = JSON.stringify({
      clusters: [{ name: 'pod', cluster: server }],
      users: [{ name: 'pod', user: { token } }],
      contexts: [{ name: 'pod', context: { cluster: 'pod', user: 'pod' } }],
      'current-context': 'pod',
    });
    return join(tempDir({ config }), 'config');
  }

  beforeAll(async () => {
    [cluster, git, port] = await Promise.all([
      // As in OpenShift. The other tests with doctor and dry runs have a server without it.
      ControlPlane.start({ controllers: false, admissionPlugins: ['OwnerReferencesPermissionEnforcement'] }),
      GitServer.start(),
      freePort(),
    ]);
    const text = await manifests('--applier=none', '--debounce=100ms', '--owner-rights');
    await cluster.createNamespaces(NAME);
    await cluster.patch(NAMESPACE, NAME, { metadata: { labels: { 'pod-security.kubernetes.io/warn': 'restricted' } } });
    cluster.kubectl(['apply', '--server-side', '--warnings-as-errors', '-f', '-'], text);
    objects = parseObjects(text);

    // Stands in for the kubelet: each Secret's listed keys become files under its mount path.
    const { containers, volumes } = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec;
    const secrets = {
      [`${NAME}-git`]: { 'git-token': git.token },
      [`${NAME}-age`]: { 'age-key': (await generateAgeKey()).identity },
    };
    const files = containers[0].volumeMounts.flatMap(({ name, mountPath }) => {
      const { secretName, items = [] } = volumes.find((volume) => volume.name === name).secret ?? {};
      return items.map(({ key, path }) => [`${mountPath}/${path}`, secrets[secretName][key]]);
    });
    mounts = tempDir(Object.fromEntries(files));
    args = containers[0].args.map((arg) =>
      arg.replace('=/etc/', `=${mounts}/etc/`).replace(/^--listen=.*/, `--listen=127.0.0.1:${port}`),
    );
    env = { KUBECONFIG: await startRelay(await cluster.serviceAccountToken(NAME, NAME)), no_proxy: '127.0.0.1' };
  });

  afterAll(async () => {
    await sidecar?.stop('SIGKILL');
    relay?.close().closeAllConnections();
    await cluster?.stop();
  });

  test("runs all five generators with its ServiceAccount's token and its Deployment's arguments", async () => {
    for (const file of [
      'namespaces',
      'network-egress',
      'strategy',
      'gateway-class',
      'kubevip-cpi',
      'kubeconfig-generator',
    ]) {
      let owner;
      for (const object of readObjects(join(ROOT, `examples/resources/${file}.yaml`))) {
        delete object.metadata.uid;
        // Without its Cluster's uid, the owner reference would name one that is gone.
        for (const reference of object.metadata.ownerReferences ?? []) reference.uid = owner.metadata.uid;
        owner = await cluster.create(object);
      }
    }
    const { ca, admin } = readyTenant({ authority: await makeAuthority() });
    await cluster.apply([ca, admin]);
    // Its Service is somebody else's, so it fails, and gets an Event.
    const { spec } = await cluster.get(EGRESS, 'shop/orders-db');
    await cluster.apply([
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { namespace: 'shop', name: 'taken' },
        spec: { ports: [{ port: 1 }] },
      },
      { ...EGRESS, metadata: { namespace: 'shop', name: 'taken' }, spec },
    ]);

    sidecar = new Running(args, { env });
    await eventually(async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).ok && Boolean(git.repo.head()), {
      timeoutMs: 240_000,
      intervalMs: 250,
    });
    expect(git.repo.paths()).toEqual(
      expect.arrayContaining([
        'dist/shop/service.orders-db.yaml',
        'dist/shop/virtualservice.cart-virtualservice.yaml',
        'dist/shop/secret.edge-kube-vip-cloud-provider-data-values.yaml',
        'dist/shop/secret.blue-dev.yaml',
        expect.stringMatching(/^dist\/cdk8s-derive\/configmap.gatewayclass-edge/),
      ]),
    );
    const output = tempDir(git.repo.files());
    const plain = await cli(['decrypt', 'dist', '--age-key-file', `${mounts}/etc/${NAME}/age/age-key`], {
      cwd: output,
    });
    expect(plain).toMatchObject({ status: 0 });
    await cluster.apply(plain.stdout);

    await eventually(async () => {
      expect((await cluster.get(EGRESS, 'shop/orders-db')).status.conditions[0].status).toBe('True');
      expect((await cluster.get(CPI_CONFIG, 'shop/pools')).status.secretRef).toMatch(/data-values$/);
      expect((await cluster.get(GATEWAY_CLASS, 'edge')).metadata.finalizers).toEqual([CLASS_FINALIZER]);
      const generator = await cluster.get(
        { apiVersion: 'kamaji.clastix.io/v1alpha1', kind: 'KubeconfigGenerator' },
        'dev',
      );
      expect(generator.status.availableResources).toBe(1);
    });
    await cluster.delete(GATEWAY_CLASS, 'edge');
    await cluster.delete(GATEWAY, 'shop/storefront');
    await eventually(async () => !(await cluster.get(GATEWAY_CLASS, 'edge')));
    expect(cluster.writesBy(ACCOUNT).filter(({ status }) => status === 403)).toEqual([]);
    expect(sidecar.output).not.toMatch(/Forbidden|grant |the-git-token/);
  });

  test('serves every metric that an alert or the dashboard names', async () => {
    const served = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    const named = ['alerts.yaml', 'dashboard.json'].flatMap((file) =>
      readFileSync(join(ROOT, 'deploy', file), 'utf8').match(/cdk8s_derive_\w+/g),
    );
    expect(named.length).toBeGreaterThan(10);
    expect(named.filter((name) => !new RegExp(`^(# TYPE )?${name}[{ ]`, 'm').test(served))).toEqual([]);
  });

  test('grants nothing that the sidecar does not use', async () => {
    await eventually(() => used.has('update coordination.k8s.io/leases'));
    expect((await sidecar.stop()).status).toBe(0);
    const granted = objects
      .flatMap(({ rules = [] }) => rules)
      // The API server asks for these when an owner is added, and no request names them.
      .map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => verb !== 'delete') }))
      .filter(({ resources }) => !resources[0].endsWith('/finalizers'))
      .flatMap(({ apiGroups, resources, verbs }) => verbs.map((verb) => `${verb} ${apiGroups}/${resources}`));
    // Some reads by name happen only after a conflict. They show nothing that the list does not.
    const unused = granted.filter((right) => !used.has(right) && !used.has(right.replace(/^get /, 'list ')));
    // This cluster has no applier to find.
    expect(unused.filter((right) => !/^(list|watch) \S*(argoproj|fluxcd)\.io\//.test(right))).toEqual([
      // This adds an owner only to a config whose reference to its Cluster is incomplete.
      'patch cpi.tanzu.vmware.com/kubevipcpiconfigs',
      // Without sealing, a SealedSecret is read only while git still has its file.
      'list bitnami.com/sealedsecrets',
      'watch bitnami.com/sealedsecrets',
    ]);
  });

  test('doctor passes it, and changes nothing', async () => {
    const state = () => ({ head: git.repo.head(), writes: cluster.writesBy(ACCOUNT) });
    const before = state();
    const { status, failed, warnings, ok } = await doctor();
    expect({ status, failed, warnings }).toEqual({ status: 0, failed: [], warnings: [] });
    expect(ok).toEqual(
      expect.arrayContaining([
        expect.stringContaining(`accepts ${ACCOUNT}`),
        'keys: can decrypt 2 encrypted Secrets',
        expect.stringMatching(/^version: Kubernetes 1\./),
      ]),
    );
    expect(state()).toEqual(before);
  });

  describe('where only some may set owners', () => {
    let client: ClusterClient;
    const role = () => objects.find(({ kind }) => kind === 'ClusterRole');
    const grant = async (rules, access, allowed) => {
      await cluster.apply({ ...role(), rules });
      await eventually(async () => (await client.can(access)) === allowed);
    };
    beforeAll(async () => void (client = await ClusterClient.connect({ kubeconfig: env.KUBECONFIG })));
    afterAll(() => cluster.apply(role()).finally(() => client.close()));

    test('an owner is added with --owner-rights; without, the error and doctor say so', async () => {
      const source = await cluster.create({ ...CPI_CONFIG, metadata: { namespace: 'shop', name: 'alone' }, spec: {} });
      const [owner] = (await cluster.get(CPI_CONFIG, 'shop/pools')).metadata.ownerReferences;
      const setOwners = (ownerReferences) =>
        client.patch(kubevipCpi().for, source.metadata, { metadata: { ownerReferences } });
      const blocking = [{ ...owner, blockOwnerDeletion: true }];
      expect((await setOwners(blocking)).metadata.ownerReferences).toEqual(blocking);

      const { rules } = parseObjects(await manifests('--applier=none')).find(({ kind }) => kind === 'ClusterRole');
      await grant(rules, { verb: 'delete', group: 'cpi.tanzu.vmware.com', resource: 'kubevipcpiconfigs' }, false);
      await expect(setOwners([owner])).rejects.toThrow('manifests --owner-rights');
      const { failed } = await doctor();
      expect(failed).toContainEqual(expect.stringMatching(/cannot delete kubevipcpiconfigs.*--owner-rights/));
      expect(failed).toContainEqual(expect.stringMatching(/cannot update clusters.*finalizers.*--owner-rights/));
    });

    test.each(['ConfigMap', 'Secret'])('a dry run of a %s judges it, with no right to delete', async (kind) => {
      const resource = `${kind.toLowerCase()}s`;
      const rules = [{ apiGroups: [''], resources: [resource], verbs: ['create', 'patch'] }];
      await grant(rules, { verb: 'create', group: '', resource }, true);
      const bare = { apiVersion: 'v1', kind, metadata: { namespace: 'shop', name: 'tried' } };
      const ownerReferences = ownedBy(await cluster.get(EGRESS, 'shop/orders-db'));
      const owned = { ...bare, metadata: { ...bare.metadata, ownerReferences } };
      expect(await dryRun(client, owned)).toBeUndefined();
      const live = await cluster.create(bare);
      expect(await dryRun(client, owned, live)).toBeUndefined();
      expect(await dryRun(client, { ...owned, data: { '/': '' } }, live)).toContain('data[/]');
    });
  });

  test('doctor gives the fix for each of several faults at once', async () => {
    const role = objects.find(({ kind }) => kind === 'ClusterRole');
    await cluster.apply({ ...role, rules: role.rules.filter(({ resources }) => resources[0] !== 'events') });
    const definition = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };
    await cluster.delete(definition, 'virtualservices.networking.istio.io');
    await eventually(async () => !(await cluster.get(definition, 'virtualservices.networking.istio.io')));
    git.repo.commit({ 'dist/.cdk8s-derive': 'format: 1\norigin: another\n' });
    git.token = 'a-newer-token';
    const otherKey = join(tempDir({ key: (await generateAgeKey()).identity }), 'key');

    const { status, failed } = await doctor('--age-key-file', otherKey, '--carrier-namespace', 'nowhere');
    expect(status).toBe(2);
    expect(failed).toEqual([
      expect.stringMatching(/^permission: cannot list, watch configmaps in namespace nowhere.*grant/),
      expect.stringMatching(/^permission: cannot create events, needed to report.*manifests/),
      expect.stringMatching(/^kinds: strategy: .*VirtualService.*install the CRD/),
      expect.stringMatching(/^namespace: .*kubectl create namespace nowhere/),
      expect.stringMatching(/^push: .*token that has not expired/),
      expect.stringMatching(/^origin: .*rebind/),
      expect.stringMatching(/^keys: cannot decrypt 2 of 2.*add the key/),
    ]);
  });

  test('doctor checks git and keys although there is no cluster', async () => {
    const { failed, ok } = await doctor('--context', 'none');
    expect(failed[0]).toMatch(/^credentials: /);
    expect(ok).toContain('keys: can decrypt 2 encrypted Secrets');
  });

  test("the appliers' objects pass their real CRDs, which doctor finds new enough", async () => {
    const flux = parseObjects(execFileSync(program('flux'), ['install', '--export'], { encoding: 'utf8' }));
    const crds = flux.filter(({ metadata }) => /^(gitrepositories|kustomizations|receivers)\./.test(metadata.name));
    await cluster.apply([...crds, ...(hasUpstream ? upstreamCrds('argo-cd') : [])]);
    await cluster.createNamespaces('flux-system', 'argocd');
    for (const applier of hasUpstream ? ['flux', 'argo-cd'] : ['flux']) {
      const extras = applier === 'flux' ? ['--with=receiver,dashboard'] : [];
      const text = await manifests(
        '--applier',
        applier,
        '--patch-delivery=manifest',
        '--repo=git@example.com:a/b.git',
        ...extras,
      );
      const strictly = [
        'apply',
        '--server-side',
        '--force-conflicts',
        '--validate=strict',
        '--dry-run=server',
        '-f',
        '-',
      ];
      expect(cluster.kubectl(strictly, text)).toMatch(/(kustomization|application)\S+\/cdk8s-derive-patches/);

      const [findings, client] = [new Findings(), await ClusterClient.connect({ kubeconfig: env.KUBECONFIG })];
      await checkApplierVersion(findings, client, { applier }).finally(() => client.close());
      expect(findings.all).toMatchObject([{ result: 'ok' }]);
    }
  });
});
