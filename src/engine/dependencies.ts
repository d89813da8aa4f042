import { refKey, type KubeObject, type ObjectRef } from '../kube/objects';
import { labelTerms, requiredTerms, type LabelMatcher, type LabelSelector } from '../kube/selectors';
import type { ObjectStore, StoreChange } from '../kube/store';

/** One thing that a run looked at, whether or not it was there. */
export type Read =
  | { readonly type: 'object'; readonly kindId: string; readonly key: string }
  | { readonly type: 'file'; readonly path: string }
  | {
      readonly type: 'list';
      readonly kindId: string;
      readonly namespace?: string;
      readonly selector?: LabelSelector;
      readonly matches: LabelMatcher;
    };

const FILES = '/files';

/** Answers the question "who must run again?" from what each reader looked at last time. */
export class DependencyIndex<Reader> {
  private readonly reads = new Map<Reader, readonly Read[]>();
  /** By kind, then by slot: an object's key, or for a list `namespace/*` or `/*`, and then a label that it needs. */
  private readonly readers = new Map<string, Map<string, Set<Reader>>>();

  /** Replaces what a reader depends on. */
  set(reader: Reader, reads: readonly Read[]): void {
    this.delete(reader);
    if (reads.length === 0) return;
    this.reads.set(reader, reads);
    for (const read of reads) {
      const [table, choices] = placesOf(read);
      const slots = this.readers.get(table) ?? new Map<string, Set<Reader>>();
      this.readers.set(table, slots);
      const crowd = (choice: string[]): number => choice.reduce((sum, slot) => sum + (slots.get(slot)?.size ?? 0), 0);
      const [emptiest = []] = choices.sort((a, b) => crowd(a) - crowd(b));
      for (const slot of emptiest) slots.set(slot, (slots.get(slot) ?? new Set<Reader>()).add(reader));
    }
  }

  delete(reader: Reader): void {
    for (const read of this.reads.get(reader) ?? []) {
      const [table, choices] = placesOf(read);
      const slots = this.readers.get(table);
      for (const slot of choices.flat()) {
        slots?.get(slot)?.delete(reader);
        if (slots?.get(slot)?.size === 0) slots.delete(slot);
      }
    }
    this.reads.delete(reader);
  }

  readersOfFile(path: string): Iterable<Reader> {
    return this.readers.get(FILES)?.get(path) ?? [];
  }

  /** Those who read the object, or made a list that holds it now or held it before. */
  *affectedBy({ kindId, before, after }: StoreChange): Iterable<Reader> {
    const slots = this.readers.get(kindId);
    if (!slots) return;
    const object = after ?? before;
    if (!object) {
      for (const readers of slots.values()) yield* readers;
      return;
    }
    yield* slots.get(refKey(object.metadata)) ?? [];
    const { namespace } = object.metadata;
    const holds = (read: Read): boolean =>
      read.type === 'list' &&
      read.kindId === kindId &&
      (read.namespace === undefined || read.namespace === namespace) &&
      [before, after].some((version) => version && read.matches(version.metadata.labels));
    const terms = ['', ...labelTerms(before?.metadata.labels), ...labelTerms(after?.metadata.labels)];
    for (const slot of new Set(terms.flatMap((term) => [listSlot(undefined, term), listSlot(namespace, term)]))) {
      for (const reader of slots.get(slot) ?? []) if (this.reads.get(reader)?.some(holds)) yield reader;
    }
  }
}

function listSlot(namespace: string | undefined, term: string): string {
  return `${namespace ?? ''}/*${term}`;
}

/** Any one of the choices will do: every change that concerns the read passes one of its slots. */
function placesOf(read: Read): [table: string, choices: string[][]] {
  if (read.type === 'file') return [FILES, [[read.path]]];
  if (read.type === 'object') return [read.kindId, [[read.key]]];
  const required = requiredTerms(read.selector);
  const choices = required.length > 0 ? required : [['']];
  return [read.kindId, choices.map((terms) => terms.map((term) => listSlot(read.namespace, term)))];
}

/** What a run reads that depends on whether a file is there. Unlike its text, that also counts when we have changed it. */
export function existenceOf(path: string): string {
  return `${path}?`;
}

/** The part of its kind that a read is about. */
export function extentOf(read: Exclude<Read, { type: 'file' }>): Partial<ObjectRef> {
  if (read.type === 'list') return { namespace: read.namespace };
  const [name, namespace] = read.key.split('/').reverse();
  return { namespace, name };
}

/** The objects that a read would find now. A file holds none. Throws when the kind cannot be read. */
export function objectsRead(read: Read, store: ObjectStore): KubeObject[] {
  if (read.type === 'file') return [];
  if (read.type === 'object') {
    const object = store.objects(read.kindId).get(read.key);
    return object ? [object] : [];
  }
  return store
    .candidates(read.kindId, read.namespace, read.selector)
    .filter(
      ({ metadata }) => (!read.namespace || metadata.namespace === read.namespace) && read.matches(metadata.labels),
    );
}
