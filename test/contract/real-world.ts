// A history's share of a real control plane: a namespace, a repository, and an Application or Kustomization of one name.
import { randomUUID } from 'node:crypto';
import type { ApplierName } from '../../src/appliers/applier';
import { Application, applicationSpec } from '../../src/appliers/argo-cd';
import { applicationVerdict } from '../../src/appliers/argo-cd-verdict';
import { kustomizationVerdict } from '../../src/appliers/flux-verdict';
import { TRACKING_ID } from '../../src/appliers/keys';
import { neverPruned } from '../../src/appliers/retention';
import type { Verdict } from '../../src/appliers/verdict';
import { ConfigMap, Namespace, Secret } from '../../src/kube/core';
import { refKey } from '../../src/kube/objects';
import type { Json } from '../support/api-client';
import type { Argo } from '../support/argo';
import { manifest } from '../support/bundles';
import type { ControlPlane } from '../support/control-plane';
import { eventually } from '../support/eventually';
import { Flux } from '../support/flux';
import type { BareRepo } from '../support/git';
import type { World } from './play';

const ADMISSION = 'admissionregistration.k8s.io/v1';
const PROPAGATION = { background: 'Background', foreground: 'Foreground', orphan: 'Orphan' };

interface RealApplier {
  readonly name: ApplierName;
  start(): Promise<void>;
  /** Its verdict, once it has had its turn at the newest commit and at the cluster as it is now. */
  catchUp(): Promise<Verdict>;
}

export function realWorld(cluster: ControlPlane, servers: Argo | Flux, name: string): World {
  const repo = servers.createRepo(name);
  const applier = servers instanceof Flux ? realFlux(servers, repo, name) : realArgo(cluster, servers, repo, name);
  let files: Record<string, string> | undefined;
  return {
    applier: applier.name,
    async commit(manifests) {
      const before = files;
      files = Object.fromEntries(manifests.map((each) => [`dist/${each.metadata.name}.yaml`, JSON.stringify(each)]));
      const removals = Object.fromEntries(Object.keys(before ?? {}).map((path) => [path, null]));
      const id = repo.commit({ ...removals, ...files, 'dist/.keep': '' });
      if (!before) await applier.start();
      return id;
    },
    async create(object) {
      const { uid, ownerReferences } = (await cluster.create(object)).metadata;
      // A cascade passes over a dependent of which the garbage collector has not heard yet.
      if (ownerReferences) await untilCollected(cluster);
      return uid;
    },
    patch: (object, patch) => cluster.patch(object, refKey(object.metadata), patch),
    delete: (object, cascade) => cluster.delete(object, refKey(object.metadata), PROPAGATION[cascade]),
    forbid: (value) => forbid(cluster, name, value),
    async atRest(check) {
      const look = async () => {
        await untilCollected(cluster);
        const verdict = await applier.catchUp();
        await untilCollected(cluster);
        const lists = await Promise.all([ConfigMap, Secret].map((kind) => cluster.list(kind, { namespace: name })));
        check(lists.flat(), await cluster.get(Namespace, name), verdict);
      };
      // The namespace controller gives no sign of its progress, so a look can come too early.
      await eventually(look, { intervalMs: 1000 });
    },
  };
}

const placeOf = (repository: string) => ({ repository, branch: 'main', path: 'dist', sidePaths: [] });

function realArgo(cluster: ControlPlane, argo: Argo, repo: BareRepo, name: string): RealApplier {
  const until = (holds: (application: Json) => boolean | undefined) =>
    eventually(
      async () => {
        const application = await argo.application(name);
        if (holds(application)) return application;
        throw new Error(`Argo CD is not at rest: ${JSON.stringify(application.status)}`);
      },
      { intervalMs: 250 },
    );
  return {
    name: 'argo-cd',
    async start() {
      const unit = { repo: repo.url, branch: 'main', path: 'dist', prune: true, decrypt: false, isRead: true };
      const spec: Json = structuredClone(applicationSpec(unit));
      // As `manifests` prints it, but for the waits between retries.
      spec.syncPolicy.retry.backoff = { duration: '1s', factor: 1, maxDuration: '1s' };
      await cluster.apply(
        manifest(`${Application.apiVersion} Application`, name, { metadata: { namespace: 'argocd' }, spec }),
      );
    },
    async catchUp() {
      // Argo CD compares with a cache. Once it lists a ConfigMap that is made now, it has seen all earlier changes to any.
      const marker = randomUUID();
      const annotations = { [TRACKING_ID]: `${name}:/ConfigMap:default/${marker}` };
      if ((await argo.state(name)).revision === repo.head()) {
        await cluster.create(neverPruned(manifest('v1 ConfigMap', marker, { metadata: { annotations } })));
        await until(({ status }) => status.resources?.some((each) => each.name === marker));
      } else await argo.refresh(name);
      // An attempt that is under way may have begun earlier, so it takes the one after that.
      const earlier = (await argo.application(name)).status.operationState;
      const application = await until(
        (now) =>
          isSynced(now) ||
          awaitsFinalizers(now) ||
          /^waiting for deletion/.test(now.status.operationState?.message) ||
          hasFailedSince(earlier, now.status.operationState),
      );
      const verdict = applicationVerdict(application, placeOf(name));
      // It prunes a terminating object again and again: without a pause here, and minutes apart by default.
      return awaitsFinalizers(application) && application.operation?.sync.resources
        ? { ...verdict, busy: false }
        : verdict;
    },
  };
}

function isSynced({ operation, status: { sync, operationState } }: Json): boolean {
  return sync.status === 'Synced' && !operation && operationState?.phase !== 'Running';
}

/** Whether the commit is applied, and all that is left is to prune again and again what a finalizer holds. */
function awaitsFinalizers({ status: { sync, history, resources = [] } }: Json): boolean {
  const isLeft = resources.every((each) => each.status !== 'OutOfSync' || each.requiresPruning);
  return sync.status === 'OutOfSync' && history?.at(-1).revision === sync.revision && isLeft;
}

/** Whether an attempt has failed that began after the operation was in the state `earlier`. */
function hasFailedSince(earlier: Json, { phase, startedAt, finishedAt, retryCount = 0 }: Json = {}): boolean {
  const isSame = earlier?.phase === 'Running' && earlier.startedAt === startedAt;
  const begun = isSame ? (earlier.retryCount ?? 0) + (earlier.finishedAt ? 0 : 1) : 0;
  return phase === 'Running' && finishedAt !== undefined && retryCount > begun;
}

function realFlux(flux: Flux, repo: BareRepo, name: string): RealApplier {
  return {
    name: 'flux',
    // It would wait almost ten minutes for a Namespace that is terminating.
    start: () => flux.createApplication({ name, repoUrl: repo.url, spec: { timeout: '30s' } }),
    async catchUp() {
      await flux.refresh(name);
      const [kustomization, source] = await Promise.all([flux.application(name), flux.gitRepository(name)]);
      return kustomizationVerdict(kustomization, new Map([[refKey(source.metadata), source]]), placeOf(name));
    },
  };
}

/** The garbage collector hears of ConfigMaps in order, so when it takes a new one it has heard of all earlier changes. */
async function untilCollected(cluster: ControlPlane): Promise<void> {
  const name = randomUUID();
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'gone', uid: name }];
  await cluster.create(manifest('v1 ConfigMap', name, { metadata: { ownerReferences } }));
  await eventually(async () => !(await cluster.get(ConfigMap, name)), { intervalMs: 50 });
}

async function forbid(cluster: ControlPlane, namespace: string, value: string): Promise<void> {
  const name = `${namespace}-${value}`;
  const matchConstraints = {
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    resourceRules: [
      { apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE', 'UPDATE'] },
    ],
  };
  const validations = [{ expression: `object.data.value != '${value}'`, message: 'not allowed' }];
  await cluster.apply([
    manifest(`${ADMISSION} ValidatingAdmissionPolicy`, name, { spec: { matchConstraints, validations } }),
    manifest(`${ADMISSION} ValidatingAdmissionPolicyBinding`, name, {
      spec: { policyName: name, validationActions: ['Deny'] },
    }),
  ]);
  const path = `${await cluster.pathOf(ConfigMap, namespace)}?dryRun=All`;
  const probe = manifest('v1 ConfigMap', 'probe', { data: { value } });
  await eventually(async () => (await cluster.request('POST', path, probe)).status === 422);
}
