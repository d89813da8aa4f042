// Tells whether `to` is still the version that a record is about.
//
// A digest of its code cannot tell that. The text of a hook misses the constructs that it calls and the values that it
// closes over, and a digest of all files changes with every rebuild and every edit of another generator. So a version
// is known by what it does: the record has digests of the input and the output for some sources, and a version that
// makes other output from the same input is another version. The text decides only where no sample can.
import type { SourceGenerator } from '../../api/generator';
import { compareText, own, sortedJson } from '../../json';
import { isSecret, isTerminating, refKey, type KubeObject } from '../../kube/objects';
import { masked } from '../../kube/secrets/mask';
import { REFUSALS_PREFIX, shortHash } from '../../output/layout';
import { sourceRefOf } from '../../output/provenance';
import { FORMAT } from '../../output/records/marker';
import type { Progress } from '../../output/records/rollouts';
import { hasStandIns } from '../../output/stand-ins';
import { inParallel } from '../../parallel';
import { isBlocked } from '../blocks';
import { objectsRead, type Read } from '../dependencies';
import type { Environment } from '../environment';
import { VERDICT_PATH } from '../observe/observation';
import { trial } from '../synth/run';
import type { Source } from '../task';
import { isRunaway, outputOf, tasksOf } from './trial';

/** Each costs a run whenever a process starts. */
const MAX_SAMPLES = 200;
/** In the place of the digest of the lookups, for a run that made none. */
const NO_LOOKUPS = '-';

type Comparison = 'same' | 'differs' | 'unknown';

/** A digest of the text of a version's hooks, without comments and white space. */
export function codeOf(version: SourceGenerator): string {
  const hooks = Object.entries(version).filter(([, value]) => typeof value === 'function');
  const texts = hooks.sort(([a], [b]) => compareText(a, b)).map(([, hook]) => String(hook));
  return shortHash(texts.join().replace(/("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|\/\/.*|\/\*[^]*?\*\/|\s+/g, '$1'));
}

export class Sampler {
  constructor(private readonly environment: Environment) {}

  /** What else than the generator shapes the output. */
  private get circumstances(): string {
    return [FORMAT, ...this.environment.observer.hazards].join('+');
  }

  /** Samples of the sources' latest runs. `first` is among them however many there are. */
  async samplesOf(sources: readonly Source[], first?: string): Promise<Record<string, string> | undefined> {
    // By a hash, so that they are spread over the namespaces.
    const ranked = sources.map((source) => ({ source, rank: source.name === first ? '' : shortHash(source.name) }));
    const samples: [string, string][] = [];
    for (const { source } of ranked.sort((a, b) => compareText(a.rank, b.rank)).slice(0, MAX_SAMPLES)) {
      const sample = await this.sampleOf(source);
      if (sample) samples.push([source.name, sample]);
    }
    return samples.length > 0 ? Object.fromEntries(samples) : undefined;
  }

  /** Whether a version is another than the `to` of a record, as far as that can be told without a name for it. */
  async differs(version: SourceGenerator, { code, samples = {}, stopped }: Progress, now: Date): Promise<boolean> {
    const same = new Set<string>();
    let differs = false;
    await inParallel(Object.keys(samples), async (name) => {
      const compare = (): Promise<Comparison> => this.compare(version, name, String(own(samples, name)), now);
      const comparison = differs ? 'unknown' : await compare();
      if (comparison === 'same') same.add(name);
      differs ||= comparison === 'differs';
    });
    // A mended version may differ for no source but the one that stopped it.
    const isVouchedFor = stopped ? same.has(stopped.source) : same.size > 0;
    return differs || (!isVouchedFor && codeOf(version) !== code);
  }

  private async compare(version: SourceGenerator, name: string, recorded: string, now: Date): Promise<Comparison> {
    const { environment } = this;
    const store = environment.input.store.viewOf(version.for);
    const object =
      store.stateOf(version.for.id).state === 'known'
        ? store.objects(version.for.id).get(refKey(sourceRefOf(name)))
        : undefined;
    const sample = async (): Promise<string | undefined> =>
      object && !isTerminating(object) ? this.sampleOf(await trial(version, object, environment, now)) : undefined;
    const fresh = await sample();
    const [[source, lookups, output], then] = [fresh?.split('/') ?? [], recorded.split('/')];
    if (source !== then[0] || (lookups !== then[1] && then[1] !== NO_LOOKUPS)) return 'unknown';
    if (output === then[2]) return 'same';
    // The engine itself may have made other output of the same constructs.
    if (then[3] !== this.circumstances) return 'unknown';
    // A run that makes up a password differs from every other, its own repetition included.
    return (await sample()) === fresh ? 'differs' : 'unknown';
  }

  /** Undefined for a source whose output does not follow from its input alone, or must not be made again. */
  private async sampleOf(source: Source): Promise<string | undefined> {
    const runs = tasksOf(source).map(({ run }) => run);
    const isUnknown = runs.some(({ outcome }) => isBlocked(outcome, 'unknown'));
    if (
      !source.object ||
      isTerminating(source.object) ||
      isUnknown ||
      isRunaway(source) ||
      runs.some(({ readsClock }) => readsClock)
    )
      return undefined;
    const answers = await Promise.all(runs.flatMap(({ reads }) => reads.map((read) => this.answerTo(read))));
    if (answers.includes(undefined)) return undefined;
    const { outcomes, objects } = outputOf(source);
    // A short value could be found from its hash.
    const output = shortHash(sortedJson([outcomes, objects.map(masked)], 'the output has'));
    return [
      contentDigest(source.object),
      answers.length > 0 ? shortHash(answers.sort().join()) : NO_LOOKUPS,
      output,
      this.circumstances,
    ].join('/');
  }

  private async answerTo(read: Read): Promise<string | undefined> {
    const { input, previous } = this.environment;
    if (read.type !== 'file') {
      if (input.store.stateOf(read.kindId).state === 'unreadable') return undefined;
      const found = input.store.stateOf(read.kindId).state === 'known' ? objectsRead(read, input.store) : [];
      const digests = found.map(contentDigest).sort();
      return JSON.stringify([{ ...read, matches: undefined }, digests]);
    }
    if (read.path === VERDICT_PATH) return undefined;
    const file = read.path.startsWith(REFUSALS_PREFIX) ? undefined : previous.at(read.path);
    if (file?.type !== 'generated') return read.path;
    // A `diff` that has no key gets made-up values.
    const isReal = await previous.decrypt(file).then(
      ({ secret }) => !hasStandIns(secret),
      () => false,
    );
    return isReal ? read.path + shortHash(file.text) : undefined;
  }
}

const digests = new WeakMap<KubeObject, string>();

/** A Secret is known by its version, which stands for its data. */
function contentDigest(object: KubeObject): string {
  let digest = digests.get(object);
  if (digest === undefined) {
    const { resourceVersion, managedFields: _fields, finalizers: _finalizers, ...metadata } = object.metadata;
    const content = isSecret(object) ? [metadata, resourceVersion ?? null] : { ...object, metadata };
    digests.set(object, (digest = shortHash(sortedJson(content, 'an object has'))));
  }
  return digest;
}
