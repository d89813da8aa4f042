// How far a source's Helm releases have got through their hooks. Without it, a new process would run them again.
import type { KubeObject } from '../../kube/objects';
import { schemaProblems } from '../../kube/schema/schema';
import type { OutputFile } from '../generated-files';
import { annotationsFor, type Provenance } from '../provenance';

export interface Progress {
  /** Of what the chart renders. */
  readonly digest: string;
  readonly event: 'install' | 'upgrade' | 'delete';
  /** The hooks that are running. */
  readonly phase: 'pre' | 'post' | 'done';
  /** The upgrade began before the `post-install` hooks had run. */
  readonly owesInstall?: boolean;
  /** The file of the hook that is waited for. The next rendering may give that another name. */
  readonly awaits?: string;
}

export interface Releases {
  /** Of the source, since another may take its name. */
  readonly uid?: string;
  /** By the path of the construct and the name of the release. */
  readonly releases: Readonly<Record<string, Progress>>;
}

const PROGRESS = {
  type: 'object',
  required: ['digest', 'event', 'phase'],
  properties: {
    digest: { type: 'string' },
    event: { type: 'string', enum: ['install', 'upgrade', 'delete'] },
    phase: { type: 'string', enum: ['pre', 'post', 'done'] },
    owesInstall: { type: 'boolean' },
    awaits: { type: 'string' },
  },
};
const SCHEMA = {
  type: 'object',
  required: ['releases'],
  properties: { uid: { type: 'string' }, releases: { type: 'object', additionalProperties: PROGRESS } },
};

export function releasesRecord(provenance: Provenance, releases: Releases): KubeObject {
  const metadata = { name: provenance.generator, annotations: annotationsFor(provenance) };
  return { apiVersion: 'cdk8s-derive/v1', kind: 'Releases', metadata, ...releases };
}

/** A damaged record counts as none. */
export function releasesIn(file: OutputFile | undefined): Releases | undefined {
  if (file?.type !== 'generated' || schemaProblems(file.object, SCHEMA).length > 0) return undefined;
  return file.object as KubeObject & Releases;
}
