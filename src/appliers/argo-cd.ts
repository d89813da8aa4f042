// Argo CD's Application.
import { defineKind } from '../kube/kinds';
import type { Unit } from './applier';

export const Application = defineKind({
  apiVersion: 'argoproj.io/v1alpha1',
  kind: 'Application',
  plural: 'applications',
});

export const AppProject = defineKind({ apiVersion: 'argoproj.io/v1alpha1', kind: 'AppProject', plural: 'appprojects' });

/** Argo CD's name for the cluster that it runs in. */
export const OWN_CLUSTER = 'in-cluster';
export const OWN_SERVER = 'https://kubernetes.default.svc';

/**
 * `kubectl delete --cascade=orphan` takes the owner reference off each object. If self-heal put it back, the garbage
 * collector would find that owner gone, and delete the object.
 */
export const IGNORE_OWNERS = [{ group: '*', kind: '*', jsonPointers: ['/metadata/ownerReferences'] }];

/**
 * A revert is picked up only by the next retry, so the waits must stay short. They need no end: a refusal is taken back,
 * and an outage should be sat out.
 */
export const STEADY_RETRY = { limit: -1, refresh: true, backoff: { duration: '2s', factor: 2, maxDuration: '10s' } };

const SYNC_OPTIONS = [
  // Otherwise the sync of any other object would put those owner references back.
  'ApplyOutOfSyncOnly=true',
  // Otherwise kubectl parses the OpenAPI document of the object's group twice for each object, only to find that the API
  // server can validate, and to leave it to that. It is most of what a large sync costs.
  'Validate=false',
];

/** Give the Application no finalizer, so that deleting it leaves the derived objects in place. */
export function applicationSpec(unit: Unit): object {
  const { cluster, prune, isRead, identity = 'default' } = unit;
  return {
    project: identity,
    source: applicationSource(unit),
    destination: cluster === undefined ? { server: OWN_SERVER } : { name: cluster },
    ignoreDifferences: IGNORE_OWNERS,
    syncPolicy: {
      // Without allowEmpty, the last object would never be pruned.
      automated: { prune, selfHeal: true, allowEmpty: true },
      // A failed sync is otherwise not tried again until the next commit. With refresh, a retry takes that commit.
      retry: isRead ? STEADY_RETRY : { limit: 5, refresh: true },
      syncOptions: SYNC_OPTIONS,
    },
  };
}

export function applicationSource({ repo, branch, path, decrypt }: Unit): object {
  const reader = decrypt ? { plugin: { name: 'cdk8s-derive' } } : { directory: { recurse: true } };
  return { repoURL: repo, targetRevision: branch, path, ...reader };
}

/** It may end in `/background` or `/foreground`. With it, deleting an Application deletes its objects. */
export function isCascadeFinalizer(name: string): boolean {
  return name.startsWith('resources-finalizer.argocd.argoproj.io');
}
