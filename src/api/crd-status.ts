// The part of a CRD's status that cdk8s-derive writes itself, in the form that kstatus and kubectl read.
import { DeriveError } from '../errors';
import { sameJson } from '../json';
import type { Schema } from '../kube/kinds';
import type { KubeObject } from '../kube/objects';

const text = { type: 'string' };
const CONDITIONS = {
  type: 'array',
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': ['type'],
  items: {
    type: 'object',
    required: ['type', 'status'],
    properties: {
      ...{ type: text, status: text, reason: text, message: text },
      observedGeneration: { type: 'integer' },
      lastTransitionTime: { type: 'string', format: 'date-time' },
    },
  },
};

/** kstatus takes an object with no status for one that is done, so a new source begins with this one. */
const AT_CREATION = {
  observedGeneration: -1,
  conditions: [
    {
      type: 'Ready',
      status: 'Unknown',
      reason: 'NotRun',
      message: 'Waiting for cdk8s-derive to see it.',
      lastTransitionTime: '1970-01-01T00:00:00Z',
    },
  ],
};

export const STATUS_COLUMNS = [
  { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  { name: 'Reason', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
];

/** The author's fields, all optional, beside ours. */
export function statusSchema({ required: _required, ...own }: Schema = { type: 'object' }): Schema {
  if (own.additionalProperties)
    throw new DeriveError('status is a map, and has no place for conditions; name its fields');
  const ours = { observedGeneration: { type: 'integer' }, conditions: CONDITIONS };
  return { ...own, default: AT_CREATION, properties: { ...(own.properties as object), ...ours } };
}

/** A CRD whose new objects have an empty status. */
export function withoutFirstStatus(crd: KubeObject): KubeObject {
  const isFirst = (key: string, value: unknown): boolean => key === 'default' && sameJson(value, AT_CREATION);
  return JSON.parse(JSON.stringify(crd, (key, value: unknown) => (isFirst(key, value) ? {} : value))) as KubeObject;
}
