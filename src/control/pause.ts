// Freezes objects, sources and generators, and lets them follow their input again.
import { namesOf } from '../api/define';
import type { Generator } from '../api/generator';
import { DeriveError } from '../errors';
import { isRecord } from '../json';
import { clusterOf, displayName, inCluster, parseName } from '../kube/objects';
import { clusterTarget, generatorTarget, readControl, type Pause } from '../output/records/control';
import type { OutputFiles } from '../output/destination';
import { generatedFiles, type GeneratedFile } from '../output/generated-files';
import { clusterNameProblem, isManifest } from '../output/layout';
import { ALL_SOURCES } from '../output/provenance';
import { counted } from '../report/text';
import { Names, type Named } from '../review/names';
import { editMessage, recording, withPause, type Edit } from './edit';

export interface PauseRequest {
  readonly targets: readonly string[];
  readonly reason?: string;
  /** Takes a full name on trust, though the output does not have it. */
  readonly force?: boolean;
}

export function pause(files: OutputFiles, generators: readonly Generator[], request: PauseRequest): Edit {
  const output = generatedFiles(files);
  const loaded = generators.map(({ name }) => ({ name: generatorTarget(name) }));
  let control = readControl(files);
  const paused = control.paused.map(({ target }) => ({ name: target }));
  const names = new Names([...output.flatMap(namesIn), ...loaded, ...paused], generators);
  const targets = [...new Set(request.targets.map((typed) => targetOf(typed, names, request.force)))];

  const notes = targets.map((target) => {
    const earlier = control.paused.find((each) => each.target === target);
    control = withPause(control, { ...earlier, target, with: undefined, reason: request.reason ?? earlier?.reason });
    const former = generators.find(({ name }) => generatorTarget(name) === target);
    const aliases = former ? namesOf(former).map(generatorTarget) : [target];
    const frozen = output.filter((file) => namesIn(file).some(({ name }) => aliases.includes(name)));
    const state = earlier ? `was ${earlier.pinnedTo ? 'pinned' : 'paused'} already` : 'is paused';
    return `${target} ${state}, which freezes ${counted(frozen.length, 'file')}.`;
  });
  const subject = `Pause ${targets.length === 1 ? targets.join() : counted(targets.length, 'target')}`;
  return {
    targets,
    changes: recording(files, control),
    message: editMessage(subject, notes, request.reason),
    notes: [...notes, `To undo this, run "cdk8s-derive resume ${targets.join(' ')}".`],
  };
}

/** The targets that cover a file: its object, its source, its generator and its target cluster. */
function namesIn(file: GeneratedFile): Named[] {
  const { path, object, provenance } = file;
  const cluster = clusterOf(object);
  return [
    ...(cluster ? [{ name: clusterTarget(cluster) }] : []),
    ...(isManifest(path) ? [{ name: displayName(object), path }] : []),
    ...sourcesIn(file).map((name) => ({ name })),
    { name: generatorTarget(provenance.generator) },
  ];
}

/** The source that a file is from, or those whose shares it holds in clear. */
export function sourcesIn({ path, object, provenance }: GeneratedFile): string[] {
  const { shares } = object as { shares?: unknown };
  const sources = !isManifest(path) && isRecord(shares) ? Object.keys(shares) : [provenance.source];
  return sources.filter((name) => name !== ALL_SOURCES);
}

function targetOf(typed: string, names: Names, force: boolean | undefined): string {
  if (!force) {
    const remedy = 'for a source that has no output yet, give its full name and --force';
    return names.demand(typed, 'is no object, source or generator of the output', remedy);
  }
  const found = names.find(typed);
  if (found !== undefined) return found;
  const { cluster, kind: word, ref } = parseName(typed);
  if (typed === clusterTarget(ref.join('/')) && !clusterNameProblem(ref.join('/'))) return typed;
  const kind = names.kindOf(word);
  if (!kind) {
    const kinds = [...new Set(names.kinds.map((each) => each.kind))].sort().join(', ');
    throw new DeriveError(`${typed} is not of a kind that a generator declares; use one of ${kinds}`);
  }
  const form = kind.scope === 'Cluster' ? ['NAME'] : ['NAMESPACE', 'NAME'];
  if (ref.length !== form.length || ref.includes('')) {
    throw new DeriveError(`${typed} is not a full name; write ${[kind.kind, ...form].join('/')}`);
  }
  return inCluster(cluster, [kind.kind, ...ref].join('/'));
}

export interface ResumeRequest {
  readonly targets: readonly string[] | 'all';
  readonly reason?: string;
}

export function resume(files: OutputFiles, generators: readonly Generator[], request: ResumeRequest): Edit {
  const control = readControl(files);
  const all = control.paused.map(({ target }) => target);
  const paths = new Map(generatedFiles(files).map(({ object, path }) => [displayName(object), path]));
  const names = new Names(
    all.map((name) => ({ name, path: paths.get(name) })),
    generators,
  );
  const remedy = all.length > 0 ? `these are: ${all.join(', ')}` : 'nothing is, except by annotation';
  const typed = request.targets === 'all' ? all : request.targets;
  const targets = [...new Set(typed.map((each) => names.demand(each, 'is not paused or pinned', remedy)))];

  const ends = (pause: Pause): boolean => targets.includes(pause.with ?? pause.target);
  const paused = control.paused.filter((pause) => !ends(pause));
  // Its object stays as the other pin has restored it, with the annotation that pauses it.
  const tied = paused.find(({ target }) => targets.includes(target));
  if (tied) throw new DeriveError(`${tied.target} is pinned with ${tied.with}; resume that`);
  const ended = control.paused
    .filter((pause) => ends(pause) && pause.with === undefined)
    .map(({ target, pinnedTo }) => `${target} is no longer ${pinnedTo ? 'pinned' : 'paused'}.`);
  const left = [...new Set(paused.map((pause) => pause.with ?? pause.target))];
  const subject = `Resume ${targets.length === 1 ? targets.join() : counted(targets.length, 'target')}`;
  return {
    targets,
    changes: recording(files, { ...control, paused }),
    message: editMessage(subject, ended, request.reason),
    notes: [
      ...(ended.length > 0 ? ended : ['Nothing is paused or pinned.']),
      ...(paused.length > 0 ? [`Still paused or pinned: ${left.join(', ')}.`] : []),
    ],
  };
}
