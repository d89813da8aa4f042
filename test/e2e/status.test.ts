// kubectl is the applier here, so that each test decides when the output goes live.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CONTROL_PLANE, ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { describeWith, program } from '../support/programs';
import { sceneTest } from '../support/scene';
import {
  capiCluster,
  CLASS_FINALIZER,
  CPI_CONFIG,
  cpiConfig,
  EGRESS,
  egress,
  GATEWAY_CLASS,
  gatewayClass,
  NAMESPACE,
  referenceTo,
  router,
} from '../support/sources';

const RBAC = 'rbac.authorization.k8s.io';
const POLICY = 'admissionregistration.k8s.io/v1';
const THEIRS = {
  type: 'Audited',
  status: 'True',
  reason: 'Fine',
  message: '',
  lastTransitionTime: '2024-01-01T00:00:00Z',
};

describeWith([...CONTROL_PLANE, 'git'], 'what the sidecar writes to the cluster', () => {
  let cluster: ControlPlane;
  beforeAll(async () => {
    const classes = ['gatewayclasses.gateway.networking.k8s.io', 'gateways.gateway.networking.k8s.io'];
    const crds = [...classes, 'consul.hashicorp.com', 'netbird.io', 'tanzu.vmware.com', 'cluster.x-k8s.io'];
    cluster = await ControlPlane.start({ crds, users: ['reader'] });
  });
  afterAll(() => cluster?.stop());
  const scenario = sceneTest(() => eventually(() => cluster !== undefined && { cluster }));

  const applyOutput = (scene) =>
    cluster.kubectl(
      ['apply', '--server-side', '--validate=false', '-f', '-'],
      scene
        .manifests()
        .map((path) => scene.repo.read(`dist/${path}`))
        .join('---\n'),
    );
  const condition = async (kind, ref, type) =>
    (await cluster.get(kind, ref)).status?.conditions?.find((each) => each.type === type);
  const untilCondition = (kind, ref, wanted) =>
    eventually(async () => expect(await condition(kind, ref, wanted.type)).toMatchObject(wanted));

  scenario('an egress is Ready only while its Service is live as emitted, and then settles', 'ready', async (scene) => {
    await cluster.create(egress(scene, 'db'));
    await cluster.patch(EGRESS, 'ready/db', { status: { conditions: [THEIRS] } }, 'status');
    await scene.startSidecar();
    const untilReady = (fields) => untilCondition(EGRESS, 'ready/db', { type: 'Ready', ...fields });
    await untilReady({ status: 'False', reason: 'Dependency', observedGeneration: 1 });

    await cluster.create(router(scene));
    await untilReady({ status: 'False', message: 'Waiting for Service/ready/db to be applied.' });
    applyOutput(scene);
    await untilReady({ status: 'True', reason: 'Reconciled' });

    await cluster.patch(EGRESS, 'ready/db', { spec: { ports: [{ name: 'sql', port: 5433 }] } });
    await untilReady({ status: 'False', reason: 'NotApplied', observedGeneration: 2 });
    expect((await cluster.get(EGRESS, 'ready/db')).status.observedGeneration).toBe(1);
    applyOutput(scene);
    await untilReady({ status: 'True', observedGeneration: 2 });

    // Neither a restart nor further rounds write the same status again.
    await scene.killSidecar();
    await scene.startSidecar();
    await scene.expectStill();
    expect(scene.writesBy('sidecar').filter(({ status }) => status === 200)).toHaveLength(5);
    expect((await cluster.get(EGRESS, 'ready/db')).status).toMatchObject({
      observedGeneration: 2,
      conditions: [THEIRS, {}],
    });
  });

  scenario('a write that conflicts is retried, and keeps what the other writer added', 'conflict', async (scene) => {
    await cluster.apply([router(scene), egress(scene, 'db')]);
    // The push comes between the reading of the cluster and the writing of status.
    const patch = JSON.stringify({ status: { conditions: [THEIRS] } });
    const kubectl = `${program('kubectl')} --kubeconfig ${cluster.kubeconfig} --cache-dir ${scene.repo.path}/cache`;
    const hook = `#!/bin/sh\n${kubectl} -n conflict patch networkegress db --subresource status --type merge -p '${patch}'\n`;
    writeFileSync(join(scene.repo.path, 'hooks/post-receive'), hook, { mode: 0o755 });

    expect(await scene.call('sync')).toMatchObject({ status: 0 });
    expect(scene.writesBy('sidecar').map(({ status }) => status)).toEqual([409, 200]);
    expect((await cluster.get(EGRESS, 'conflict/db')).status.conditions).toMatchObject([THEIRS, { type: 'Ready' }]);
  });

  scenario('Accepted follows the parameters of a class', 'accepted', async (scene) => {
    const group = 'api-gateway.consul.hashicorp.com';
    const parametersRef = { group, kind: 'GatewayClassConfig', name: 'accepted' };
    await cluster.create(gatewayClass(scene, 'accepted', { parametersRef }));
    await cluster.patch(GATEWAY_CLASS, 'accepted', { status: { conditions: [THEIRS] } }, 'status');
    await scene.startSidecar();
    await untilCondition(GATEWAY_CLASS, 'accepted', { type: 'Accepted', status: 'False', reason: 'InvalidParameters' });

    const kind = { apiVersion: `${group}/v1alpha1`, kind: parametersRef.kind };
    await cluster.create(scene.object(kind, 'accepted', { spec: {} }, 'Cluster'));
    await untilCondition(GATEWAY_CLASS, 'accepted', { type: 'Accepted', status: 'True', observedGeneration: 1 });
    await scene.expectStill();
    expect(await condition(GATEWAY_CLASS, 'accepted', THEIRS.type)).toEqual(THEIRS);
  });

  scenario('a CPI config gets its owner and its secretRef only once the output is live', 'tanzu', async (scene) => {
    const owner = referenceTo(await cluster.create(capiCluster(scene, 'edge')));
    // An owner of that name in another group leads to the Cluster, but is not one that Tanzu finds again.
    const lookalike = { apiVersion: 'example.com/v1', kind: 'Cluster', name: 'edge', uid: 'a-lookalike' };
    const { spec } = await cluster.create(cpiConfig(scene, 'pools', [lookalike]));
    await cluster.create(cpiConfig(scene, 'exact', [referenceTo(await cluster.create(capiCluster(scene, 'core')))]));
    await scene.startSidecar(['--plaintext-secrets']);
    await scene.expectStill();
    expect(scene.writesBy('sidecar')).toEqual([]);

    applyOutput(scene);
    const config = (name) => cluster.get(CPI_CONFIG, `tanzu/${name}`);
    await eventually(async () => {
      expect((await config('pools')).status).toEqual({ secretRef: 'edge-kube-vip-cloud-provider-data-values' });
      expect((await config('exact')).status).toEqual({ secretRef: 'core-kube-vip-cloud-provider-data-values' });
      expect(scene.manifests().filter((path) => path.includes('configmap'))).toEqual([]);
    });
    await scene.expectStill();
    expect(await config('pools')).toMatchObject({ spec, metadata: { ownerReferences: [lookalike, owner] } });
  });

  scenario('a failure is one Event on its source, across restarts', 'event', async (scene) => {
    const owner = referenceTo(await cluster.create(capiCluster(scene, 'edge')));
    const config = await cluster.create(cpiConfig(scene, 'pools', [owner]));
    expect(await scene.call('sync')).toMatchObject({ status: 3 });
    await scene.startSidecar();
    await scene.expectStill();
    expect(await cluster.list({ apiVersion: 'v1', kind: 'Event' }, { namespace: 'event' })).toMatchObject([
      {
        type: 'Warning',
        reason: 'NoKey',
        message: expect.stringContaining('--age-key-file'),
        involvedObject: referenceTo(config),
      },
    ]);
  });

  scenario('--read-only works under read-only RBAC, and attempts no write', 'reader', async (scene) => {
    await cluster.apply([
      {
        ...{ apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: { name: 'read' } },
        rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] }],
      },
      {
        ...{ apiVersion: `${RBAC}/v1`, kind: 'ClusterRoleBinding', metadata: { name: 'read' } },
        roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'read' },
        subjects: [{ apiGroup: RBAC, kind: 'User', name: 'reader' }],
      },
    ]);
    // Each calls for another kind of write: status, a patch, a release and an Event.
    await cluster.apply([router(scene), egress(scene, 'db'), gatewayClass(scene, 'reader-new')]);
    await cluster.create(gatewayClass(scene, 'reader-old', {}, { finalizers: [CLASS_FINALIZER] }));
    await cluster.delete(GATEWAY_CLASS, 'reader-old');
    await cluster.create(cpiConfig(scene, 'pools', [referenceTo(await cluster.create(capiCluster(scene, 'edge')))]));
    const asReader = ['--kubeconfig', cluster.kubeconfigFor('reader')];
    await scene.startSidecar([...asReader, '--read-only']);
    expect(scene.manifests()).toHaveLength(2);
    applyOutput(scene);
    await scene.expectStill();
    expect(cluster.writesBy('reader')).toEqual([]);

    expect(await scene.call('sync', asReader)).toMatchObject({ status: 3 });
    expect(
      cluster
        .writesBy('reader')
        .map(({ name, resource, status }) => `${status} ${resource} ${name ?? ''}`)
        .sort(),
    ).toEqual([
      '403 events ',
      '403 gatewayclasses reader-new',
      '403 gatewayclasses reader-old',
      '403 networkegresses/status db',
    ]);
  });

  scenario(
    'output waits for a namespace that is missing, and leaves one that is terminating',
    'homes',
    async (scene) => {
      await cluster.apply(gatewayClass(scene, 'homes'));
      const sidecar = await scene.startSidecar(['--carrier-namespace', 'homes-later']);
      await sidecar.untilLogged('needs the namespace homes-later; create it');
      expect(scene.manifests()).toEqual([]);

      await cluster.create({ ...NAMESPACE, metadata: { name: 'homes-later', finalizers: ['example.com/slow'] } });
      await eventually(() => expect(scene.manifests()).toHaveLength(1));
      await cluster.delete(NAMESPACE, 'homes-later');
      await eventually(() => expect(scene.manifests()).toEqual([]));
      await sidecar.untilLogged('the namespace homes-later is being deleted');
      await scene.expectStill();
    },
  );

  scenario(
    '--server-dry-run keeps out of git what an admission policy refuses, and only that',
    'policy',
    async (scene) => {
      await cluster.apply([
        {
          ...{ apiVersion: POLICY, kind: 'ValidatingAdmissionPolicy', metadata: { name: 'no-telnet' } },
          spec: {
            matchConstraints: {
              resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['*'], resources: ['services'] }],
            },
            validations: [{ expression: 'object.spec.ports.all(p, p.port != 23)', message: 'telnet is not allowed' }],
          },
        },
        {
          ...{ apiVersion: POLICY, kind: 'ValidatingAdmissionPolicyBinding', metadata: { name: 'no-telnet' } },
          spec: { policyName: 'no-telnet', validationActions: ['Deny'] },
        },
        ...[router(scene), egress(scene, 'good'), egress(scene, 'bad', 23)],
      ]);
      const probe = { metadata: { name: 'probe' }, spec: { ports: [{ port: 23 }] } };
      await eventually(
        async () =>
          (await cluster.request('POST', '/api/v1/namespaces/default/services?dryRun=All', probe)).status === 422,
      );

      await scene.startSidecar(['--server-dry-run']);
      expect((await scene.untilEvent('bad', 'Refused')).message).toContain('telnet is not allowed');
      await scene.expectStill();
      expect(scene.manifests()).toEqual(['policy/service.good.yaml']);
      expect(scene.writesBy('sidecar').filter(({ resource, dryRun }) => resource === 'services' && !dryRun)).toEqual(
        [],
      );
    },
  );
});
