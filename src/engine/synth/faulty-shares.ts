// An aggregate is judged as a whole, but only the shares at fault go back to their last good value. Halving finds them:
// within one run where the output does not fit, and from commit to commit where the applier is refused.
import { declaredKinds } from '../../api/define';
import type { Share } from '../../api/generator';
import { compareText, sameJson } from '../../json';
import { displayName, isSecret, withoutStatus } from '../../kube/objects';
import { readOutputFile } from '../../output/generated-files';
import { refusalPath, sharesPath, shortHash } from '../../output/layout';
import { ALL_SOURCES } from '../../output/provenance';
import { isDue, recordIn, type Suspects } from '../../output/records/refusals';
import { blocked, isBlocked, type Standing } from '../blocks';
import type { Environment } from '../environment';
import { lastGoodOf } from '../observe/last-good';
import type { Gathering, Run } from '../task';
import { schemaFailure } from './schema-check';
import { inOrder, sharesIn, sharesOf } from './shares';
import type { SourceSet } from './source-set';

/** Each costs several runs of the aggregate. Once there are this many, the shares that are left wait untried. */
const MAX_FAULTY = 16;

type Shares = ReadonlyMap<string, unknown>;

/** What an aggregate is to be made from. Throws when its shares cannot be read. */
export async function gather(
  sourceSet: SourceSet,
  environment: Environment,
  now: Date,
  keeps: (source: string) => boolean,
): Promise<Gathering> {
  const { previous, observer } = environment;
  const { values, recorded } = await sharesOf(sourceSet, previous, keeps);
  const secrets = [...sourceSet.sources.values()].flatMap(({ task }) => task.run.sharedSecrets ?? []);
  const provenance = { generator: sourceSet.generator.name, source: ALL_SOURCES };
  const record = recordIn(previous.at(refusalPath(provenance)));
  if (!record?.suspects || (isDue(record, now) && !record.among))
    return { shares: inOrder(values), good: recorded, secrets, suspects: record?.suspects ?? [], heldBack: new Map() };

  // Shares that are on trial are not good until the applier has taken them.
  const path = sharesPath(provenance.generator);
  const entry = (await lastGoodOf(observer, provenance)).get(path);
  const merged = observer.merged && readOutputFile(path, observer.merged.get(path) ?? null);
  const before = entry ? readOutputFile(path, entry.text ?? null) : merged;
  const good = before ? await sharesIn(before, previous) : recorded;
  const changed = suspectsAmong(values, good, sourceSet);
  const suspects = record.suspects.flatMap((set) => {
    const left = Object.entries(set).filter(([name]) => !values.has(name) || changed[name] !== undefined);
    // The one at fault may be the one that has changed again, or gone.
    const isEdited = ([name, digest]: [string, string]): boolean =>
      digestOf(name, values.get(name), sourceSet) !== digest;
    return left.length === 0 || Object.entries(set).some(isEdited) ? [] : [Object.fromEntries(left)];
  });
  const culprits = suspects.map(Object.keys).flatMap((names) => (names.length === 1 ? names : []));
  const unsolved = suspects.filter((set) => !culprits.some((name) => name in set));
  const onTrial = Object.keys(unsolved[0] ?? {}).sort();
  const waiting = unsolved.flatMap(Object.keys).filter((name) => !onTrial.slice(0, onTrial.length / 2).includes(name));
  const heldBack = new Map([...waiting, ...culprits].map((name) => [name, culprits.includes(name)]));
  const solved = suspects.filter((set) => Object.keys(set).length === 1);
  return {
    shares: inOrder(without(heldBack.keys(), values, good)),
    good,
    secrets,
    suspects: [...unsolved, ...solved],
    heldBack,
  };
}

/** The shares that are not as they were when the aggregate was good. */
export function suspectsAmong(shares: Shares, good: Shares, sourceSet: SourceSet): Suspects {
  const changed = [...shares].filter(([name, value]) => !sameJson(value, good.get(name)));
  return Object.fromEntries(changed.map(([name, value]) => [name, digestOf(name, value, sourceSet)]));
}

/** A short secret could be found from its hash, so a share that may hold one is known by its source's content. */
function digestOf(name: string, value: unknown, { generator, sources }: SourceSet): string {
  const { object } = sources.get(name) ?? {};
  const content =
    object && (isSecret(object) ? object.metadata.resourceVersion : { ...withoutStatus(object), metadata: undefined });
  return shortHash(JSON.stringify((declaredKinds(generator).some(isSecret) ? content : value) ?? null));
}

function without(names: Iterable<string>, shares: Shares, good: Shares): Shares {
  const result = new Map(shares);
  for (const name of names)
    if (good.has(name)) result.set(name, good.get(name));
    else result.delete(name);
  return result;
}

/** Runs an aggregate, and if its output does not fit, again without the shares at fault. The smallest are let in first. */
export async function runWithoutFaultyShares(
  { shares, good }: Gathering,
  environment: Environment,
  runWith: (shares: readonly Share<unknown>[]) => Promise<Run>,
): Promise<Run> {
  const first = await runWith(shares);
  const fault = await faultOf(first, environment);
  const changed = fault ? shares.filter(({ source, value }) => !sameJson(value, good.get(source))) : [];
  if (!fault || changed.length === 0) return first;

  const sizes = new Map(changed.map(({ source, value }) => [source, JSON.stringify(value).length]));
  const names = [...sizes.keys()].sort((a, b) => Number(sizes.get(a)) - Number(sizes.get(b)) || compareText(a, b));
  const [all, out] = [new Map(shares.map(({ source, value }) => [source, value])), new Set(names)];
  let best = await runWith(inOrder(without(out, all, good)));
  if (best.outcome.outcome === 'failed' || (await faultOf(best, environment))) return first;

  const faultyShares = new Map<string, Standing>();
  const admit = async (some: readonly string[]): Promise<void> => {
    const run =
      faultyShares.size < MAX_FAULTY &&
      (await runWith(
        inOrder(
          without(
            [...out].filter((name) => !some.includes(name)),
            all,
            good,
          ),
        ),
      ));
    const problem = run
      ? ((await faultOf(run, environment)) ?? (run.outcome.outcome === 'failed' && run.outcome))
      : fault;
    if (run && !problem) {
      best = run;
      for (const name of some) out.delete(name);
    } else if (run && some.length > 1) {
      await admit(some.slice(0, some.length / 2));
      await admit(some.slice(some.length / 2));
    } else {
      const { outcome, reason, message } = problem || fault;
      for (const name of some)
        faultyShares.set(name, { outcome, reason, message: `its new share is not used, since with it ${message}` });
    }
  };
  await admit(names);
  // If no share will do, the fault is the aggregate's own.
  const isHopeless = out.size === names.length && (names.length > 1 || out.size === shares.length);
  return isHopeless ? first : { ...best, reads: [...best.reads, ...first.reads], faultyShares };
}

async function faultOf(
  { outcome, emitted }: Run,
  { input, live, previous }: Environment,
): Promise<Standing | undefined> {
  if (isBlocked(outcome, 'unfit')) return outcome;
  for (const each of emitted.filter(
    ({ role, cluster, path, text }) => role === 'object' && !cluster && (!text || previous.files.get(path) !== text),
  )) {
    const refusal = schemaFailure(each, input) ?? (await live.dryRun(each).catch(() => undefined));
    if (typeof refusal === 'object') return refusal;
    // The server's words may quote another source's share.
    if (refusal) return blocked('Refused', `the API server refuses ${displayName(each.object)}`);
  }
  return undefined;
}
