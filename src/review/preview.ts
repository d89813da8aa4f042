// Plans ahead of the next round: through chained generators, with files laid over the input, and past health gates.
import type { Change, Decision, Round, RoundOptions, Task } from '../engine';
import { isHealthyAtOnce } from '../kube/live/health';
import { displayName, groupKind, idOf, isSecret, type KubeObject } from '../kube/objects';
import type { OutputFiles } from '../output/destination';
import { describeSource, provenanceOf } from '../output/provenance';
import { FROM_FILES } from '../output/records/marker';
import { Rehearsal, type RehearsalProps } from '../run/rehearsal';
import { layOverlay, type Overlay } from './overlay';

/** The output at one point. */
export interface Stage {
  /** Unset for the output as it stands. */
  readonly round?: Round;
  /** A task has only its latest. */
  readonly runs: ReadonlyMap<Task, Task['run']>;
  /** How it differs from the output as it stands, by path. */
  readonly changes: ReadonlyMap<string, Change>;
  /** The Secrets in clear, by path. Their files may hold only stand-ins. */
  readonly secrets: ReadonlyMap<string, KubeObject>;
}

export interface Preview {
  readonly rehearsal: Rehearsal;
  /** What is compared with: the output as it stands, or under an overlay as it would be without that. */
  readonly before: Stage;
  /** What comes without waiting for anything to be healthy. */
  readonly next: Required<Stage>;
  /** With all gates open. It is `next` if none is closed. */
  readonly last: Required<Stage>;
  /** By source, the objects that its gates wait for. */
  readonly gates: ReadonlyMap<string, ReadonlySet<string>>;
  /** By source, the source that has emitted it. */
  readonly parents: ReadonlyMap<string, string>;
  /** By display name, why the API server would refuse an object of the overlay. */
  readonly refusals: ReadonlyMap<string, string>;
}

const AS_IT_STANDS: Stage = { runs: new Map(), changes: new Map(), secrets: new Map() };

export async function preview(
  props: RehearsalProps,
  files: OutputFiles,
  options: RoundOptions,
  overlay: Overlay | undefined,
): Promise<Preview> {
  const rehearsal = new Rehearsal(props);
  const [closed, gates, parents] = [
    new Map<string, KubeObject>(),
    new Map<string, Set<string>>(),
    new Map<string, string>(),
  ];
  let areOpen = false;
  // Files show no health, so `synth` never gets past a gate, and its diff must not either.
  if (props.input.origin !== FROM_FILES) {
    rehearsal.presumesHealthy = (object) => {
      // Without its values, nothing can tell that a Secret is applied.
      if (isSecret(object) && rehearsal.isLive(idOf(object))) return true;
      const source = String(provenanceOf(object)?.source);
      if (!areOpen) closed.set(displayName(object), object);
      else if (!isHealthyAtOnce(groupKind(object)))
        gates.set(source, (gates.get(source) ?? new Set<string>()).add(displayName(object)));
      return areOpen;
    };
  }
  const stageAfter = async (earlier: Stage): Promise<Required<Stage>> => {
    const stage = stageOf(await rehearsal.round(files, options), earlier);
    for (const { source } of stage.round.decisions.keys()) {
      const parent = source.object && provenanceOf(source.object)?.source;
      if (parent) parents.set(source.name, parent);
    }
    return stage;
  };

  let [before, refusals] = [AS_IT_STANDS, new Map<string, string>()];
  if (overlay) {
    for (const { object } of overlay.objects) await rehearsal.read(idOf(object));
    // What differs only by a stand-in must not close a gate.
    rehearsal.keepsHealth = true;
    before = await stageAfter(before);
    rehearsal.keepsHealth = false;
    closed.clear();
    refusals = layOverlay(overlay, rehearsal);
  }
  const next = await stageAfter(before);
  areOpen = true;
  rehearsal.recheck([...closed.values()]);
  const last = closed.size > 0 ? await stageAfter(next) : next;
  return { rehearsal, before, next, last, gates, parents, refusals };
}

/** A source that waits or fails keeps the files that it has, and those are the ones of the stage before. */
function stageOf(given: Round, earlier: Stage): Required<Stage> {
  // The engine's next round changes its own map.
  const round = { ...given, decisions: new Map<Task, Decision>(given.decisions) };
  const changes = new Map(round.changes.map((change) => [change.path, change]));
  const secrets = new Map(earlier.secrets);
  const [standing, accepted] = [new Set<string>(), new Set<string>()];
  for (const decision of round.decisions.values()) {
    if (standsStill(decision)) standing.add(describeSource(decision.task.provenance));
    for (const { path, object, role } of decision.accepted) {
      if (standsStill(decision)) accepted.add(path);
      if (role === 'object' && isSecret(object)) secrets.set(path, object);
    }
  }
  for (const [path, change] of earlier.changes) {
    const { provenance: from } = change;
    const isKept = from && [from, { ...from, part: undefined }].some((each) => standing.has(describeSource(each)));
    if (isKept && !changes.has(path) && !accepted.has(path)) changes.set(path, change);
  }
  const runs = new Map(Array.from(round.decisions.keys(), (task) => [task, task.run]));
  return { round, runs, changes, secrets };
}

export function standsStill({ outcome: { outcome } }: Decision): boolean {
  return outcome === 'waiting' || outcome === 'failed';
}

/** A source, the source that has emitted it, and so on. */
export function lineageOf(source: string | undefined, { parents }: Preview): string[] {
  const line: string[] = [];
  for (let name = source; name !== undefined && !line.includes(name); name = parents.get(name)) line.push(name);
  return line;
}
