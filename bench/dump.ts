// Input files with sorted keys and what the API server adds, as `kubectl get -o yaml` writes them.
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { tempDir } from '../test/support/temp';
import type { Source } from './objects';

const TIME = '2026-01-05T09:30:00Z';

function stored(object: Source, i: number): object {
  const metadata = { ...object.metadata, creationTimestamp: TIME, generation: 1, resourceVersion: `${1000 + i}` };
  const ready = { type: 'Ready', status: 'True', reason: 'Reconciled', message: '', lastTransitionTime: TIME };
  return { ...object, metadata, status: { conditions: [{ ...ready, observedGeneration: 1 }] } };
}

export type Shape = 'List' | 'stream';

/** Returns the file's path. */
export function dumpOf(objects: readonly Source[], shape: Shape = 'List'): string {
  const items = objects.map(stored);
  const list = { apiVersion: 'v1', items, kind: 'List', metadata: { resourceVersion: '' } };
  const style = { sortKeys: true, noArrayIndent: true, noRefs: true, lineWidth: -1, quotingType: '"' } as const;
  const text = (shape === 'List' ? [list] : items).map((document) => dump(document, style)).join('---\n');
  return join(tempDir({ 'dump.yaml': text }), 'dump.yaml');
}
