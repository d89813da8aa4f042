import { createHmac } from 'node:crypto';
import { Construct } from 'constructs';
import { declaredKinds, namesOf } from '../../api/define';
import type { Awaitable, Context, SecretKeyRef } from '../../api/context';
import type { Generator, Share } from '../../api/generator';
import type { Outcome } from '../../api/outcomes';
import type { Health } from '../../api/status';
import { DeriveError, messageOf } from '../../errors';
import { asJson, deepFreeze, sortedJson } from '../../json';
import { Secret } from '../../kube/core';
import type { KindClass } from '../../kube/classes/kind-classes';
import type { Kind } from '../../kube/kinds';
import { LARGE_INTEGER, largeIntegerIn, watchingLargeIntegers } from '../../kube/checks/large-integers';
import { ClearText, guardedValuesOf, type GuardedValue } from '../../kube/secrets/leaks';
import { displayName, idKey, idOf, isSecret, storedKindOf, type KubeObject, type OutputRef } from '../../kube/objects';
import { secretValues, type SecretValue } from '../../kube/secrets/redact';
import { pathsOf, type GeneratedFile } from '../../output/generated-files';
import { keptPath, refusalPath } from '../../output/layout';
import type { PreviousOutput } from '../../output/previous-output';
import { provenanceOf } from '../../output/provenance';
import { parkedFile, recordIn } from '../../output/records/refusals';
import { ChecksumKeys } from './checksum-keys';
import type { Emitted } from '../emitted';
import type { Task } from '../task';
import { KeptSecrets } from './kept-secrets';
import { mayBeDropped, RecordedLookups } from './lookups';
import type { StoreReader } from './store-reader';
import { healthIn, worstHealth } from '../observe/health';
import { VERDICT_PATH, type Observation } from '../observe/observation';
import type { Observer } from '../observe/observer';

/** What a context needs from the engine. */
export interface ContextProps {
  readonly reader: StoreReader;
  readonly previous: PreviousOutput;
  readonly observer: Observer;
  readonly checksumKeys: ChecksumKeys;
  /** Makes a value for `keepSecret` when the generator has no way of its own. */
  readonly newSecret: (ref: SecretKeyRef) => string;
}

/** For the warnings of one run, and for its claims. */
const MAX_REMARKS = 10_000;

/** The inputs that are known to hold no large integer. */
const exact = new WeakSet<KubeObject>();

/** How the input of a replay differs from that of the run. What follows a change in the input was copied from there. */
export interface Alteration {
  readonly object: (object: KubeObject) => KubeObject;
  readonly eachShare: (share: Share<unknown>) => Share<unknown> | undefined;
  readonly keptValue?: (value: string) => string;
}

/** The `cluster` argument of `parts`, `synth` and `share`, and the record of what they asked for. */
export class RunContext extends RecordedLookups implements Context {
  readonly warnings = new Set<string>();
  readonly claims = new Set<string>();
  /** The source, the part and all that was looked up, as the hook got them. */
  readonly inputs: KubeObject[] = [];
  /** As `inputs`, with what `previous` returned, and as they are stored. */
  readonly handed: KubeObject[] = [];
  /** Set once the hook has read an integer that JavaScript may have rounded. */
  inexactRead?: DeriveError;
  wakeAtMs?: number;
  readsClock?: boolean;
  /** What a construct of this run would emit, if it has any object. It is set once the run has a chart. */
  emit?: (construct: Construct) => Promise<Emitted[] | undefined>;
  /** Nothing of the run is planned. */
  isTrial = false;
  /** What the run has constructed. The Secrets among it are masked in messages. */
  constructed: readonly KubeObject[] = [];
  /** While a hook is called a second time, `previous` answers with what the first call emitted. */
  supposedlyWritten: readonly Emitted[] = [];
  /** Takes the place of an aggregate's shares, while those at fault are being looked for. */
  admitted?: readonly Share<unknown>[];
  private readonly nowMs: number;
  private revealed?: string[];
  /** The answers of `health`, by the path of the construct. */
  private gates?: Map<string, Health>;
  private kept?: KeptSecrets;

  constructor(
    private readonly environment: ContextProps,
    generator: Generator,
    private readonly task: Task,
    now: Date,
    /** Set in a replay. */
    readonly alteration?: Alteration,
  ) {
    super(environment.reader, generator, task.source.object?.metadata.namespace);
    this.nowMs = now.getTime();
  }

  /** A copy, since `setDate` and its kin would move the clock of every other run. */
  get now(): Date {
    this.readsClock = true;
    return this.startedAt;
  }

  /** As `now`, for the engine's own use. */
  get startedAt(): Date {
    return new Date(this.nowMs);
  }

  /** Every secret value that the run has handled. */
  override get secrets(): SecretValue[] {
    const shared = secretsAmong(this.generator, this.task.source.gathered?.shares ?? []);
    return [...secretValues([...this.seen, ...this.constructed]), ...(this.kept?.values ?? []), ...shared];
  }

  /** The values that do not belong in a file that is not encrypted. Ask only once the hook has ended. */
  get guardedValues(): GuardedValue[] {
    const values = [
      ...(this.kept?.guarded ?? []),
      ...[...new Set(this.handed.filter(isSecret))].flatMap(guardedValuesOf),
      ...(this.task.source.gathered?.secrets ?? []),
    ];
    const revealed = this.revealed && new ClearText([['', this.revealed]]);
    return revealed ? values.filter((value) => !revealed.has(value)) : values;
  }

  /** The input of an aggregate's `synth`. */
  get shares(): readonly Share<unknown>[] {
    const { alteration, admitted: shares = this.task.source.gathered?.shares ?? [] } = this;
    return alteration ? deepFreeze(shares.flatMap((share) => alteration.eachShare(share) ?? [])) : shares;
  }

  /** For calling the hook again on the side. It gets the same kept values, and passes the same health gates. */
  forReplay(alteration: Alteration): RunContext {
    const replay = new RunContext(this.environment, this.generator, this.task, this.startedAt, alteration);
    [replay.kept, replay.gates, replay.admitted] = [this.kept, this.gates, this.admitted];
    return replay;
  }

  /** Records an object on its way to the hook. A large integer in it does no harm unless the hook reads it. */
  override input(stored: KubeObject, kind?: Kind): KubeObject {
    const given = this.hand(stored, kind);
    const object = exact.has(given) ? given : this.guardingIntegers(given);
    this.inputs.push(object);
    return object;
  }

  previous<T extends KubeObject>(kind: Kind<T> | KindClass, ref: OutputRef): Promise<T | undefined> {
    const written = this.lastWritten(kind, ref);
    return mayBeDropped(written.then((object) => object && (this.hand(object, this.kindFor(kind)) as T)));
  }

  keepSecret(ref: SecretKeyRef, make?: () => Awaitable<string>): Promise<string> {
    return mayBeDropped(this.keepOnce(ref, make).then(this.alteration?.keptValue));
  }

  reveal<T extends string | number | undefined>(value: T): T {
    if (value !== undefined) (this.revealed ??= []).push(String(value));
    return value;
  }

  isHealthy(construct: Construct): Promise<boolean> {
    return mayBeDropped(this.healthOf(construct, 'isHealthy').then(({ state }) => state === 'healthy'));
  }

  health(construct: Construct): Promise<Health> {
    return mayBeDropped(this.healthOf(construct, 'health'));
  }

  checksum(value: unknown): Promise<string> {
    return mayBeDropped(this.keyedHash(value));
  }

  /** Whether the checksums so far are made with a stand-in for the key. */
  get lacksChecksumKey(): boolean {
    return this.environment.checksumKeys.isStandIn(this.generator);
  }

  runAgainAt(time: Date): void {
    if (Number.isNaN(time.getTime())) throw new DeriveError('runAgainAt got an invalid date');
    // The floor keeps a time in the past from becoming a busy loop.
    this.wakeAtMs = Math.min(this.wakeAtMs ?? Infinity, Math.max(time.getTime(), this.nowMs + 1000));
  }

  warn(message: string): void {
    addUpToLimit(this.warnings, messageOf(message), 'warnings');
  }

  claim(what: string): void {
    if (typeof what !== 'string') throw new DeriveError('claim got no string; pass one such as "host cart.shop"');
    addUpToLimit(this.claims, what, 'claims');
  }

  /** For a call of the hook that does not count. */
  forgetRemarks(): void {
    this.warnings.clear();
    this.claims.clear();
    this.wakeAtMs = undefined;
  }

  keptIn(secret: OutputRef): ReturnType<KeptSecrets['keysOf']> {
    return this.kept?.keysOf(secret) ?? [];
  }

  /** How an object stands. The run is repeated when that changes. */
  async observe(emitted: Emitted): Promise<Observation> {
    this.reads.push({ type: 'object', kindId: storedKindOf(emitted.object), key: emitted.ref });
    const observation = await this.recordingFailure(this.environment.observer.observe(emitted).then(unlessUnknown));
    if (observation.needsVerdict) this.noteRead({ type: 'file', path: VERDICT_PATH });
    return observation;
  }

  /** Returns the emitted objects, each Secret with its kept keys. Throws if a kept value would be lost. */
  withKeptKeys(emitted: Emitted[], outcome: Outcome): Emitted[] {
    return this.kept && !this.alteration ? this.kept.storedIn(emitted, outcome) : emitted;
  }

  private hand(stored: KubeObject, kind: Kind | undefined): KubeObject {
    this.handed.push(stored);
    return super.input(this.alteration ? deepFreeze(this.alteration.object(stored)) : stored, kind);
  }

  private guardingIntegers(object: KubeObject): KubeObject {
    if (largeIntegerIn(object) === undefined) {
      exact.add(object);
      return object;
    }
    return watchingLargeIntegers(object, (field) => {
      this.inexactRead ??= new DeriveError(`${displayName(object)}: ${field} ${LARGE_INTEGER}`);
    });
  }

  /** The source is part of it, or a tenant could try guesses in a Secret of their own and compare the sums. */
  private async keyedHash(value: unknown): Promise<string> {
    const text = sortedJson([this.task.source.name, value], 'checksum got');
    for (const path of ChecksumKeys.pathsOf(this.generator)) this.reads.push({ type: 'file', path });
    const key = await this.recordingFailure(this.environment.checksumKeys.keyOf(this.generator));
    return createHmac('sha256', key).update(text).digest('hex').slice(0, 32);
  }

  private async healthOf(construct: Construct, method: string): Promise<Health> {
    const objects = Construct.isConstruct(construct) ? await this.emit?.(construct) : undefined;
    if (!objects) throw new DeriveError(`${method} got no construct with an object in it; pass one from "scope"`);
    const { path } = construct.node;
    if (this.alteration) return this.gates?.get(path) ?? { state: 'progressing', message: '' };
    const { input } = this.environment.observer.live;
    const all: Health[] = [];
    for (const emitted of objects) {
      const health = healthIn(await this.observe(emitted), emitted.object);
      if (health.state !== 'progressing' || !input.presumesHealthy?.(emitted.object)) all.push(health);
    }
    const health = worstHealth(all);
    (this.gates ??= new Map<string, Health>()).set(path, health);
    return health;
  }

  private async lastWritten(
    given: Kind | KindClass,
    ref: OutputRef,
    orRefused = true,
  ): Promise<KubeObject | undefined> {
    const kind = this.kindFor(given);
    const id = { apiVersion: kind.apiVersion, kind: kind.kind, ...this.resolveOutput(kind, ref) };
    const paths = pathsOf(id);
    const record = isSecret(kind) ? [refusalPath(this.task.provenance)] : [];
    for (const path of [...paths, ...record]) this.reads.push({ type: 'file', path });
    const { previous } = this.environment;
    const read = async (): Promise<KubeObject | undefined> => {
      const supposed = this.supposedlyWritten.find(({ key }) => key === idKey(id));
      if (supposed) return asJson(supposed.object);
      const draft = this.environment.observer.live.input.draft?.(id);
      if (draft && this.isOurs(draft)) return asJson(draft);
      const isIt = ({ object }: GeneratedFile): boolean => idKey(idOf(object)) === idKey(id) && this.isOurs(object);
      const file = (orRefused ? this.parked(paths).find(isIt) : undefined) ?? previous.find(paths, isIt);
      return file && (await previous.decrypt(file)).secret;
    };
    return this.receive(read());
  }

  private resolveOutput(kind: Kind, ref: OutputRef): OutputRef {
    return { ...this.resolve(kind, ref), cluster: ref.cluster };
  }

  /** A Secret that a refusal has taken out of the output is still what this source last wrote. */
  private parked(paths: readonly string[]): GeneratedFile[] {
    const { previous } = this.environment;
    const record = recordIn(previous.at(refusalPath(this.task.provenance)));
    return paths.flatMap((path) => parkedFile(record, path, previous.files) ?? []);
  }

  private async keepOnce(given: SecretKeyRef, make?: () => Awaitable<string>): Promise<string> {
    if (!this.generator.creates?.some(({ id }) => id === Secret.id)) {
      throw new DeriveError(`generator ${this.generator.name} calls keepSecret; add Secret to "creates"`);
    }
    const ref = {
      ...this.resolveOutput(Secret, given),
      key: given.key,
      ...('version' in given && { version: given.version }),
    };
    if (!['string', 'number', 'undefined'].includes(typeof (ref.version ?? undefined)))
      throw new DeriveError(`keepSecret got a version of ${ref.key} that is no string or number; pass one, such as 2`);
    if (typeof ref.key !== 'string') throw new DeriveError('keepSecret got no key; pass { name, key }');
    this.kept ??= new KeptSecrets((each) => this.copiesOf(each));
    return this.kept.keep(ref, make ?? (() => this.environment.newSecret(ref)));
  }

  /** Every version of a Secret that may have a kept value, the likeliest first. Each is read only if it is needed. */
  private async *copiesOf({ key, version: _version, ...ref }: SecretKeyRef): AsyncGenerator<Secret | undefined> {
    const { previous, observer } = this.environment;
    const id = { ...Secret, ...ref };
    const opened = async (file: GeneratedFile | undefined): Promise<Secret | undefined> =>
      file?.provenance.source === this.task.source.name
        ? this.receive(previous.decrypt(file).then(({ secret }) => secret))
        : undefined;
    // A rotation that was refused must not outlive its version.
    yield this.lastWritten(Secret, ref, false);
    yield this.lastWritten(Secret, ref);
    yield this.adoptableSecret(ref);
    // From the generator that the source moves from, or from before a change that has not arrived.
    for (const file of observer.outgoingFilesOf(id)) yield opened(file);
    this.noteRead({ type: 'file', path: keptPath(id, key) });
    yield opened(previous.find([keptPath(id, key)], () => true));
  }

  private isOurs(object: KubeObject): boolean {
    const from = provenanceOf(object);
    return from?.source === this.task.source.name && namesOf(this.generator).includes(from.generator);
  }

  /**
   * A database may already use the live value: the file was lost, or the original controller made the Secret. Any owner
   * will do, since ours is not known yet. The plan has the last word, and writes nothing over somebody else's Secret.
   */
  private async adoptableSecret(ref: OutputRef): Promise<Secret | undefined> {
    if (!this.environment.observer.live.reads(ref.cluster)) return undefined;
    const live = await this.find(Secret, ref);
    if (live) {
      this.inputs.push(live);
      return this.isOurs(live) || this.generator.adopt || live.metadata.ownerReferences?.length ? live : undefined;
    }
    // The watch may be behind. The plan cannot judge a Secret that it has not heard of, so only our own will do.
    const unseen = await this.recordingFailure(this.environment.reader.currentSecret(ref));
    return unseen && this.isOurs(unseen) ? this.receive(Promise.resolve(unseen)) : undefined;
  }
}

function unlessUnknown(observation: Observation): Observation {
  if (observation.is === 'unknown') throw new DeriveError(observation.why);
  return observation;
}

/** The texts in an aggregate's shares, if any of them may have come from a Secret. */
function secretsAmong(aggregate: Generator, shares: readonly Share<unknown>[]): string[] {
  const texts = (value: unknown): string[] =>
    typeof value === 'string' ? [value] : typeof value === 'object' && value ? Object.values(value).flatMap(texts) : [];
  return declaredKinds(aggregate).some(isSecret) ? shares.flatMap(({ value }) => texts(value)) : [];
}

/** Past the limit none is kept, since each would be logged. */
function addUpToLimit(all: Set<string>, text: string, what: string): void {
  if (all.add(text).size <= MAX_REMARKS) return;
  all.clear();
  throw new DeriveError(`it makes more than the ${MAX_REMARKS} ${what} that one run may; make the source smaller`);
}
