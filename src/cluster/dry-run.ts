// Asks the API server what it would say to the applier, by sending the request that the applier would send.
import { traceOf, withoutTracking, type Trace } from '../appliers/evidence';
import { isRecreated } from '../appliers/steering';
import { DeriveError } from '../errors';
import { mergePatchBetween } from '../kube/patches/merge-patch';
import { FIELD_MANAGER } from '../kube/live/managed-fields';
import { displayName, groupOf, type KubeObject } from '../kube/objects';
import type { ClusterClient } from './client';
import { collectionPath, objectPath, type Resource } from './discovery';
import { ApiError, hasStatus, isOwnerRefusal, SCHEMA_MISMATCH } from './errors';
import type { ApiRequest } from './transport';

/** The server's objection to applying an object, if it has one. Throws when the server did not get to judge. */
export function dryRun(client: ClusterClient, object: KubeObject, live?: KubeObject): Promise<string | undefined> {
  return client.at(object, undefined, async (resource) => {
    if (resource?.apiVersion !== object.apiVersion) {
      return `the cluster does not serve ${object.kind} in ${object.apiVersion}`;
    }
    const request = requestFor(resource, object, live);
    const send = ({ path, ...rest }: ApiRequest): Promise<unknown> =>
      client.request({ ...rest, path: `${path}&dryRun=All&fieldValidation=Strict` });
    try {
      await send(request).catch((error: unknown) => {
        if (!isOwnerRefusal(error)) throw error;
        const updated = request.method === 'POST' ? undefined : live;
        return send(requestFor(resource, withPermittedOwners(object, updated), live));
      });
      return undefined;
    } catch (error) {
      // The server looks for an object of that name last, so the new one has passed.
      if (request.method === 'POST' && hasStatus(error, 409)) return undefined;
      if (hasStatus(error, 403)) await expectRightsToApply(client, resource, object, error);
      else if (!isObjection(error)) throw error;
      return error.detail;
    }
  });
}

function requestFor(resource: Resource, object: KubeObject, live: KubeObject | undefined): ApiRequest {
  // Under any other name, the fields that the applier set before would stay, and clash with those that replace them.
  const { manager = FIELD_MANAGER, serverSide, sent } = live ? traceOf(live) : ({} as Partial<Trace>);
  const query = `?fieldManager=${encodeURIComponent(manager)}`;
  if (live && isRecreated(object)) {
    return { method: 'POST', path: collectionPath(resource, object.metadata.namespace) + query, body: object };
  }
  const path = objectPath(resource, object.metadata) + query;
  if (!sent || serverSide) {
    return { method: 'PATCH', path: `${path}&force=true`, body: object, contentType: 'application/apply-patch+yaml' };
  }
  const body = mergePatchBetween(withoutTracking(sent, object), object);
  return { method: 'PATCH', path, body, contentType: 'application/merge-patch+json' };
}

/**
 * Some clusters let only those set owners who may delete the object, which the applier may and the sidecar must not.
 * The rest is tried there with what anyone may send: the owners that it has, or for a new object, owners that do not block.
 */
function withPermittedOwners(object: KubeObject, live: KubeObject | undefined): KubeObject {
  const ownerReferences = live
    ? live.metadata.ownerReferences
    : object.metadata.ownerReferences?.map(({ blockOwnerDeletion: _, ...owner }) => owner);
  return { ...object, metadata: { ...object.metadata, ownerReferences } };
}

/** A terminating namespace, a quota and a policy all answer 403, as RBAC does. Only they have judged the object. */
async function expectRightsToApply(
  client: ClusterClient,
  resource: Resource,
  object: KubeObject,
  cause: ApiError,
): Promise<void> {
  if (cause.causes.some(({ reason }) => reason === 'NamespaceTerminating')) return;
  const { namespace, name } = object.metadata;
  const access = { group: groupOf(resource.apiVersion), resource: resource.plural, namespace, name };
  const allowed = await Promise.all(['patch', 'create'].map((verb) => client.can({ ...access, verb })));
  const escalates = cause.detail.includes('RBAC permissions not currently held');
  if (allowed.every(Boolean) && !escalates) return;
  throw new DeriveError(
    `${displayName(object)} cannot be tried in a dry run, which needs the rights of a real write; ` +
      `grant ${escalates ? 'bind and escalate on roles and clusterroles' : `create and patch on ${resource.plural}`}, ` +
      'or leave out --server-dry-run',
    { cause },
  );
}

function isObjection(error: unknown): error is ApiError {
  if (!(error instanceof ApiError) || error.detail === '') return false;
  if (error.status === 404) return error.objectName !== undefined;
  if (error.status === 500) return error.detail.startsWith(SCHEMA_MISMATCH);
  return [400, 409, 413, 422].includes(error.status);
}
