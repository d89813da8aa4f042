import { StoreReader } from '../engine';
import { DeriveError } from '../errors';
import type { Manifest } from '../files/manifest-text';
import { combine, readPath } from '../files/manifests';
import { placedInputOf } from '../files/object-input';
import { isRecord } from '../json';
import type { Kind } from '../kube/kinds';
import type { KubeObject, ObjectRef } from '../kube/objects';
import type { LabelMatcher, LabelSelector } from '../kube/selectors';
import type { Reader } from './reader';

/** Answers from files of manifests. They are read at once, and sorted by kind when that kind is first asked for. */
export class FileReader implements Reader {
  private readonly manifests: readonly Manifest[];
  private readonly byKind = new Map<Kind, StoreReader>();

  constructor(paths: readonly string[]) {
    if (paths.length === 0) throw new DeriveError('fromFiles got no path; pass a file or a folder of manifests');
    const { manifests, incomplete } = combine(paths.map((path) => readPath(path, [])));
    // No deletion guard stands behind a plain app, so a failed export must not pass for a smaller cluster.
    const gaps = incomplete.filter((doubt) => !isEditorsHabit(doubt, manifests));
    if (gaps.length > 0) throw new DeriveError(gaps.join('\n'));
    for (const doubt of incomplete) process.emitWarning(doubt);
    this.manifests = manifests;
  }

  withScope(kind: Kind): Promise<Kind> {
    return Promise.resolve(kind);
  }

  get(kind: Kind, ref: ObjectRef): Promise<KubeObject | undefined> {
    return this.readerOf(kind).get(kind, ref);
  }

  list(
    kind: Kind,
    namespace: string | undefined,
    matches: LabelMatcher,
    selector?: LabelSelector,
  ): Promise<KubeObject[]> {
    return this.readerOf(kind).list(kind, namespace, matches, selector);
  }

  private readerOf(kind: Kind): StoreReader {
    const reader = this.byKind.get(kind) ?? new StoreReader(placedInputOf(this.manifests, [{ kind }]));
    this.byKind.set(kind, reader);
    return reader;
  }
}

/**
 * Whether a doubt is only that a file written by hand lacks its final newline, as many editors save it. The tools that
 * export a cluster's objects always write one, so there its absence is a cut.
 */
function isEditorsHabit(doubt: string, manifests: readonly Manifest[]): boolean {
  const file = /^(.*) does not end in a newline,/s.exec(doubt)?.[1];
  const isExported = ({ object: { metadata } }: Manifest): boolean =>
    isRecord(metadata) && (metadata.resourceVersion ?? metadata.creationTimestamp) != null;
  return file !== undefined && !manifests.some((each) => each.place.startsWith(`${file}:`) && isExported(each));
}
