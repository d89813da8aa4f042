// Argo CD calls a custom resource healthy unless a script says otherwise. Flux reads the same conditions unasked.
import type { Kind } from '../kube/kinds';
import { groupOf } from '../kube/objects';

/** One line of Lua, with no quote that a shell or JSON would need escaped twice. */
const SCRIPT = [
  'local status, is = obj.status or {}, {}',
  'for _, each in ipairs(status.conditions or {}) do is[each.type] = each end',
  'local ready, health = is.Ready or {}, [[Progressing]]',
  'local isCurrent = ready.observedGeneration == obj.metadata.generation',
  'if ready.status == [[True]] and not isCurrent then',
  'return {status = health, message = [[Waiting for cdk8s-derive to see the change.]]} end',
  'if ready.status == [[True]] then health = [[Healthy]]',
  'elseif is.Stalled and is.Stalled.status == [[True]] and isCurrent then',
  'health = [[Degraded]] end',
  'return {status = health, message = ready.message}',
].join(' ');

/** The entries for the ConfigMap `argocd-cm`. */
export function healthChecksFor(kinds: readonly Kind[]): Record<string, string> {
  return Object.fromEntries(
    kinds.map(({ apiVersion, kind }) => [`resource.customizations.health.${groupOf(apiVersion)}_${kind}`, SCRIPT]),
  );
}
