// Pauses, pins and approvals. They are kept in git, so they outlive the sidecar and have a history.
import { parseName } from '../../kube/objects';
import type { OutputFiles } from '../destination';
import { CONTROL_FILE } from '../layout';
import type { Provenance } from '../provenance';
import { StateFile } from './state-file';

export interface Pause {
  /** An object or a source, as in `Service/shop/web`, or `generator/NAME`, or `TargetCluster/NAME`. */
  readonly target: string;
  readonly reason?: string;
  /** The commit that a pinned target was restored from. */
  readonly pinnedTo?: string;
  /** For a source that is an object of another pin, the target of that. They end together. */
  readonly with?: string;
  /** For a pause that is not in the file, how it ends. */
  readonly remedy?: string;
}

export interface Control {
  readonly paused: readonly Pause[];
  /** The ids of held sets that may go through, once. */
  readonly approved: readonly string[];
}

const text = { type: 'string' };
const SCHEMA = {
  type: 'object',
  properties: {
    paused: {
      type: 'array',
      items: {
        type: 'object',
        required: ['target'],
        properties: { target: text, reason: text, pinnedTo: text, with: text },
      },
    },
    approved: { type: 'array', items: text },
  },
};

const FILE = new StateFile<Partial<Control>>({
  header: 'Written by cdk8s-derive pause, pin, resume and approve.',
  schema: SCHEMA,
});

/** Throws on a damaged file: going on without its pauses would overwrite what someone has rolled back. */
export function readControl(files: OutputFiles): Control {
  const { paused, approved } = FILE.read(CONTROL_FILE, files.get(CONTROL_FILE)) ?? {};
  return { paused: paused ?? [], approved: approved ?? [] };
}

/** Undefined when nothing is left to record. */
export function controlText({ paused, approved }: Control): string | undefined {
  if (paused.length + approved.length === 0) return undefined;
  return FILE.text({ ...(paused.length > 0 && { paused }), ...(approved.length > 0 && { approved }) });
}

export function generatorTarget(name: string): string {
  return `generator/${name}`;
}

export function clusterTarget(name: string): string {
  return `TargetCluster/${name}`;
}

/** A pin can bring an entry for each of thousands of sources. */
const indexes = new WeakMap<Control['paused'], ReadonlyMap<string, Pause>>();

/** The pause of the first of `targets` that has one. */
function pauseAmong({ paused }: Control, targets: readonly string[]): Pause | undefined {
  const index = indexes.get(paused) ?? new Map(paused.toReversed().map((pause) => [pause.target, pause]));
  indexes.set(paused, index);
  return targets.map((target) => index.get(target)).find(Boolean);
}

/** The pause that covers an object, through itself or its target cluster. */
export function pauseOfObject(control: Control, name: string): Pause | undefined {
  const { cluster } = parseName(name);
  return pauseAmong(control, cluster === undefined ? [name] : [name, clusterTarget(cluster)]);
}

/** The pause that covers a source, through itself or its generator under any of its `names`. */
export function pauseOfSource(control: Control, { source }: Provenance, names: readonly string[]): Pause | undefined {
  return pauseAmong(control, [source, ...names.map(generatorTarget)]);
}

export function describePause({
  target,
  reason,
  pinnedTo,
  with: whole = target,
  remedy = `run "cdk8s-derive resume ${whole}"`,
}: Pause): string {
  const state = pinnedTo ? `pinned to ${pinnedTo.slice(0, 12)}` : 'paused';
  return `${target} is ${state}${reason ? ` (${reason})` : ''}; ${remedy}`;
}
