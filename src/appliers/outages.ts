// The evidence that a failure is no object's fault. Any other message, whatever it says, comes home to a source.
import type { Refusal } from './verdict';

/** All patterns start at the beginning, so that a value which a message quotes cannot change what it is taken for. */
const OUTAGES = [
  // The way to the server.
  /^(?:Get|Post|Put|Patch|Delete) "https?:/,
  /^(?:dial|read|write) tcp|^http2: |^net\/http: |^(?:unexpected )?EOF|^unexpected error when reading response/,
  /^context (?:deadline exceeded|canceled)|^client rate limiter/,
  /^Unauthorized|^the server has asked for the client to provide credentials/,
  // The server.
  /^Timeout: |^[Tt]oo many requests|^an error on the server \(|^apiserver (?:is shutting down|not ready)/,
  /^the server (?:is currently unable|has received too many|was unable to return|could not find the requested)/,
  /^etcdserver: (?!request is too large)|^rpc error: code = (?:Unavailable|DeadlineExceeded|Canceled)/,
  /^Internal error occurred: (?:failed calling webhook|resource quota evaluation timed out|etcdserver)/,
  /^conversion webhook for /,
  /^failed to (?:discover server|get (?:API group|restmapping|server))|^unable to retrieve the complete list/,
  // Somebody else wrote first.
  /^Operation cannot be fulfilled on |^\S+ "[^"]*" already exists$|^object is being deleted: /,
  // Of a binding, this means that its role is missing.
  /^(?!\w*rolebindings\.)\S+ "[^"]*" not found$/,
];

/** The server's own words for an object, as in `Role.rbac.authorization.k8s.io "a \"b\"" is forbidden: `. */
const FORBIDDEN = /^(?:The )?\S+ (?:"(?:[^"\\]|\\.)*" )?is forbidden: /;

/** What follows that when the fault is not the object's. */
const NOT_JUDGED = [
  /^status unknown for quota/,
  /^unable to create new content in namespace/,
  /^not yet ready/,
  /^ValidatingAdmissionPolicy '[^']*'(?: with binding '[^']*')? denied request: failed to configure /,
  // A new namespace gets its default account in a moment. Any other that a Pod names may never come.
  /^error looking up service account (?!\S+: serviceaccount "(?!default")[^"]*" not found)/,
];

const NO_NAMESPACE = /^(?:error getting namespace \S+: )?namespaces "[^"]*" not found/;

/** Whether Flux or Argo CD says that the cluster does not serve an object's kind, or not in its version. */
export function lacksKind(message: string): boolean {
  return /^(?:no matches for kind "|The Kubernetes API could not find )/.test(message);
}

/** Whether the applier may not write an object. It may have lost its rights, or be confined to other kinds and namespaces. */
export function lacksRights(message: string): boolean {
  if (/^(?:resource|namespace) \S* is not permitted in project /.test(message)) return true;
  return FORBIDDEN.test(message) && /^User "[^"]*" cannot /.test(message.replace(FORBIDDEN, ''));
}

/** What to do about the kinds that the applier may not write. */
export function rightsWarnings(refusals: readonly Refusal[]): string[] {
  const denied = refusals.filter(({ reason }) => lacksRights(reason) && !reason.startsWith('namespace '));
  return [...new Set(denied.map(({ kind }) => kind))].map(
    (kind) =>
      `it may not write ${kind}; put that kind in "creates" until its objects are gone, or in --allow-kinds, ` +
      'and apply what "cdk8s-derive manifests" prints',
  );
}

/**
 * A time-out and a webhook that is down are outages. So is a missing namespace or kind, but
 * in a target cluster, where the plan may be unable to keep such an object out of git.
 */
export function isOutage(message: string, inTarget = false): boolean {
  if (NO_NAMESPACE.test(message) || lacksKind(message)) return !inTarget;
  const [patterns, words] = FORBIDDEN.test(message) ? [NOT_JUDGED, message.replace(FORBIDDEN, '')] : [OUTAGES, message];
  return patterns.some((pattern) => pattern.test(words));
}
