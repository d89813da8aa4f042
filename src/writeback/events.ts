// A failure is also an Event on its source, which may have no status to show it in.
import type { SourceState } from '../engine';
import { defineKind } from '../kube/kinds';
import type { KubeObject } from '../kube/objects';
import { shortHash } from '../output/layout';
import { describeOverdue } from '../report/attention';

export const Event = defineKind({ apiVersion: 'v1', kind: 'Event', plural: 'events' });

const MAX_MESSAGE_LENGTH = 1000;

/** The API server drops an Event after an hour, so a failure that lasts is reported again this often. */
export const REPEAT_MS = 30 * 60_000;

/** The same report under a name for this half hour. A new Event takes no right but `create`. */
export function repeated(event: KubeObject, now: Date): KubeObject {
  const name = `${event.metadata.name}.${Math.floor(now.getTime() / REPEAT_MS)}`;
  return { ...event, metadata: { ...event.metadata, name } };
}

/** The Event for a source that has failed, has parts or objects that have, or is overdue. Its name follows from what it says. */
export function failureEvent({ source, result, overdue }: SourceState, now: Date): KubeObject | undefined {
  const parts = result.parts.filter(({ health }) => health.state === 'failed');
  const late = overdue ? { reason: 'NotApplied', message: describeOverdue(result) } : undefined;
  const part = result.outcome === 'failed' ? undefined : parts[0];
  const { outcome, reason, health } = part ?? result;
  const failed = { reason: outcome === 'failed' ? reason : 'Unhealthy', message: health.message };
  const failure = health.state === 'failed' ? failed : late;
  if (!failure || !source.object) return undefined;

  const { apiVersion, kind, metadata } = source.object;
  const { name, namespace, uid, generation } = metadata;
  const others = parts.length > 1 ? ` (and ${parts.length - 1} more parts)` : '';
  const message = `${part ? `${part.part}${others}: ` : ''}${failure.message}`.slice(0, MAX_MESSAGE_LENGTH);
  const id = shortHash([uid, generation, source.generator.name, message].join('\n'));
  const stem = name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 200)
    .replace(/^-|-$/g, '');
  const event = {
    apiVersion: 'v1',
    kind: 'Event',
    // That is where Kubernetes keeps the Events of cluster-scoped objects.
    metadata: { name: `${stem || 'source'}.${id}`, namespace: namespace ?? 'default' },
    involvedObject: { apiVersion, kind, name, namespace, uid },
    type: 'Warning',
    reason: failure.reason,
    message,
    source: { component: 'cdk8s-derive' },
    count: 1,
    firstTimestamp: now.toISOString(),
    lastTimestamp: now.toISOString(),
  };
  return event;
}
