// Says that `finalize` is done with a source. Its own objects go next, and without this it would then make them again.
import type { KubeObject } from '../../kube/objects';
import { schemaProblems } from '../../kube/schema/schema';
import type { OutputFile } from '../generated-files';
import { annotationsFor, type Provenance } from '../provenance';

/** What becomes of the output. Objects are named by their `idKey`. */
export interface Ending {
  /** Of the source, since another may take its name. */
  readonly uid: string;
  /** That of the spec which the rest follows from. */
  readonly generation?: number;
  /** It was deleted with `--cascade=orphan`, so all stays. */
  readonly isOrphaning?: boolean;
  /** What its last spec retains, which git may not have been told yet. */
  readonly retained?: readonly string[];
  /** The only data that goes without approval. It is unset where all may. */
  readonly disposable?: readonly string[];
}

const keys = { type: 'array', items: { type: 'string' } };
const SCHEMA = {
  type: 'object',
  required: ['uid'],
  properties: {
    uid: { type: 'string' },
    generation: { type: 'integer' },
    isOrphaning: { type: 'boolean' },
    retained: keys,
    disposable: keys,
  },
};

export function endingRecord(provenance: Provenance, ending: Ending): KubeObject {
  const metadata = { name: provenance.generator, annotations: annotationsFor(provenance) };
  return { apiVersion: 'cdk8s-derive/v1', kind: 'Ending', metadata, ...ending };
}

/** A damaged record counts as none, and `finalize` is then asked again. */
export function endingIn(file: OutputFile | undefined): Ending | undefined {
  if (file?.type !== 'generated' || schemaProblems(file.object, SCHEMA).length > 0) return undefined;
  const { uid, generation, isOrphaning, retained, disposable } = file.object as KubeObject & Ending;
  return { uid, generation, isOrphaning, retained, disposable };
}
