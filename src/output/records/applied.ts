// What a source's files were when they were last seen applied. A revert goes back to that, where no live object shows it.
import type { KubeObject } from '../../kube/objects';
import { schemaProblems } from '../../kube/schema/schema';
import { fileText, type OutputFile } from '../generated-files';
import { annotationsFor, type Provenance } from '../provenance';

/** One file that has changed since. */
export interface AppliedFile {
  readonly path: string;
  /** Unset for a file that is new. */
  readonly text?: string;
  /** The `digest` of what took its place. Once somebody has put another text there, this says nothing. */
  readonly replacedBy: string;
}

const text = { type: 'string' };
const entry = { type: 'object', required: ['path', 'replacedBy'], properties: { path: text, text, replacedBy: text } };
const SCHEMA = { type: 'object', required: ['files'], properties: { files: { type: 'array', items: entry } } };

export function appliedText(provenance: Provenance, files: readonly AppliedFile[]): string {
  const metadata = { name: provenance.generator, annotations: annotationsFor(provenance) };
  return fileText({ apiVersion: 'cdk8s-derive/v1', kind: 'Applied', metadata, files } as KubeObject);
}

/** A damaged record counts as none, and a revert then goes by the live objects alone. */
export function appliedFilesIn(file: OutputFile | undefined): readonly AppliedFile[] {
  if (file?.type !== 'generated' || schemaProblems(file.object, SCHEMA).length > 0) return [];
  return (file.object as KubeObject & { files: AppliedFile[] }).files;
}
