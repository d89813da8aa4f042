// A proposal as data: what it does to each file of the base branch.
import { createHash } from 'node:crypto';
import type { Change } from '../../engine';
import { compareText } from '../../json';
import { displayName } from '../../kube/objects';
import type { FileChange, OutputFiles } from '../../output/destination';
import { readOutputFile, type GeneratedFile } from '../../output/generated-files';
import { BUDGET_FILE, isManifest, ROLLOUT_FILE } from '../../output/layout';
import { isRetiring } from '../../output/leaving';
import { headlineOf, readRollouts } from '../../output/records/rollouts';

export interface Edit extends FileChange {
  /** The text on the base branch that it replaces. */
  readonly before: string | undefined;
}

/** By path. */
export type Edits = ReadonlyMap<string, Edit>;

export const NO_EDITS: Edits = new Map();

export function only(edits: Edits, test: (edit: Edit) => boolean): Edits {
  return new Map([...edits].filter(([, edit]) => test(edit)));
}

/** Those that still fit the base. Where someone has changed the same file there, theirs wins. */
export function stillFitting(edits: Edits, base: OutputFiles): Edits {
  return only(edits, ({ path, before }) => base.get(path) === before);
}

/** Adds changes. One that brings a file back to what the base has leaves no edit. */
export function withChanges(edits: Edits, changes: readonly FileChange[], base: OutputFiles): Edits {
  const next = new Map(edits);
  for (const { path, text } of changes) {
    const before = base.get(path) ?? undefined;
    if (text === before) next.delete(path);
    else next.set(path, { path, text, before });
  }
  return next;
}

export function applied(base: OutputFiles, ...layers: Edits[]): OutputFiles {
  const files = new Map(base);
  for (const { path, text } of layers.flatMap((edits) => [...edits.values()])) {
    if (text === undefined) files.delete(path);
    else files.set(path, text);
  }
  return files;
}

export function sameEdits(a: Edits, b: Edits): boolean {
  const inB = ({ path, text, before }: Edit): boolean => {
    const other = b.get(path);
    return other !== undefined && other.text === text && other.before === before;
  };
  return a.size === b.size && [...a.values()].every(inB);
}

export function sorted(edits: Edits): Edit[] {
  return [...edits.values()].sort((a, b) => compareText(a.path, b.path));
}

/**
 * Names the edits, whichever commit of the base they are made on. It hashes only what is in git anyway. The budget file
 * is left out, since its times would make a declined removal look new.
 */
export function fingerprint(edits: Edits): string {
  const hash = createHash('sha256');
  for (const { path, before, text } of sorted(edits)) {
    if (path !== BUDGET_FILE) hash.update(JSON.stringify([path, before, text]));
  }
  return hash.digest('hex').slice(0, 32);
}

export interface ParsedEdit {
  /** The generated file on either side. A Secret is not decrypted. */
  readonly before: GeneratedFile | undefined;
  readonly after: GeneratedFile | undefined;
  readonly change: Change;
}

/** An edit can wait for many rounds, and is parsed once. */
const parsedEdits = new WeakMap<Edit, ParsedEdit>();

export function parsed(edit: Edit): ParsedEdit {
  let result = parsedEdits.get(edit);
  if (!result) parsedEdits.set(edit, (result = parse(edit)));
  return result;
}

function parse({ path, text, before: baseText }: Edit): ParsedEdit {
  const [before, after] = [baseText, text].map((each) => {
    const file = each !== undefined && isManifest(path) ? readOutputFile(path, each) : undefined;
    return file?.type === 'generated' ? file : undefined;
  });
  const file = after ?? before;
  const headline = path === ROLLOUT_FILE ? headlineOf(readRollouts(baseText), readRollouts(text)) : undefined;
  if (!file) return { before, after, change: { path, text, action: 'recorded', object: path, headline } };
  const kept = isRetiring(file.object) ? 'retiring' : baseText === undefined ? 'added' : 'changed';
  const action = text === undefined ? 'removed' : kept;
  return {
    before,
    after,
    change: { path, text, action, object: displayName(file.object), provenance: file.provenance },
  };
}

export function changesOf(edits: Edits): Change[] {
  return sorted(edits).map((edit) => parsed(edit).change);
}
