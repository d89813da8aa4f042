// How far each roll-out has come. It is kept in git, so every process that plans a round goes on from the same place.
import { compareText, own } from '../../json';
import { ROLLOUT_FILE } from '../layout';
import { StateFile, timeProblem } from './state-file';

const STOP_REASONS = ['Failed', 'Refused', 'Unhealthy'] as const;

/** Why a roll-out stopped. */
export interface Stop {
  readonly reason: (typeof STOP_REASONS)[number];
  /** As in `WebApp/shop/web`. */
  readonly source: string;
  /** It is masked. */
  readonly message: string;
}

/** What a later process recognises `to` by. */
export interface Identity {
  /** The user's own name for it. */
  readonly version?: string;
  /** A digest of the text of its hooks. */
  readonly code: string;
  /** For some sources, digests of the source, of what `to` looked up, and of what it made of those. */
  readonly samples?: Readonly<Record<string, string>>;
}

/** One roll-out. Times are ISO 8601. */
export interface Progress extends Identity {
  /** Rises with each fresh start. */
  readonly attempt: number;
  /** The last wave that has begun, from 1. It is 0 before the first. */
  readonly wave: number;
  /** How many sources that wave had when it began. */
  readonly size?: number;
  /** A digest of the definitions of the waves that have begun. */
  readonly begun?: string;
  readonly complete?: true;
  readonly stopped?: Stop;
  readonly healthySince?: string;
  readonly unhealthySince?: string;
  /** For how long the wave was unhealthy before `unhealthySince`. */
  readonly unhealthyMs?: number;
  /** Set while the witnesses are on their way back to `from`. */
  readonly returningSince?: string;
  /** The sources that were fine on `from` when their wave began, each with a digest of what it said then. */
  readonly witnesses?: Readonly<Record<string, string>>;
}

/** By generator. */
export type RolloutRecords = Readonly<Record<string, Progress>>;

const text = { type: 'string' };
const count = { type: 'integer', minimum: 0 };
const digests = { type: 'object', additionalProperties: text };
const TIMES = ['healthySince', 'unhealthySince', 'returningSince'] as const;
const SCHEMA = {
  type: 'object',
  additionalProperties: {
    type: 'object',
    required: ['attempt', 'wave', 'code'],
    properties: {
      ...{ attempt: count, wave: count, size: count, begun: text, unhealthyMs: count },
      ...{ version: text, code: text, samples: digests, witnesses: digests },
      ...Object.fromEntries(TIMES.map((field) => [field, text])),
      complete: { type: 'boolean' },
      stopped: {
        type: 'object',
        required: ['reason', 'source', 'message'],
        properties: { reason: { ...text, enum: [...STOP_REASONS] }, source: text, message: text },
      },
    },
  },
};

const FILE = new StateFile<RolloutRecords>({
  header: 'Written by cdk8s-derive: how far each roll-out has come.',
  schema: SCHEMA,
  deleteTo: 'start every roll-out afresh',
  problemOf(records) {
    const empty = Object.keys(records).find((name) => !records[name]);
    if (empty !== undefined) return `${empty} has no value`;
    return timeProblem(Object.values(records).flatMap((progress) => TIMES.flatMap((field) => progress[field] ?? [])));
  },
});

/** Throws on a damaged file: going on without it would take every source back, or send a stopped version out again. */
export function readRollouts(content: string | null | undefined): RolloutRecords {
  return FILE.read(ROLLOUT_FILE, content) ?? {};
}

/** Undefined when nothing is left to record. */
export function rolloutsText(records: RolloutRecords): string | undefined {
  return Object.keys(records).length > 0 ? FILE.text(records) : undefined;
}

/** The step from one version of the file to another, as the subject of a commit. Undefined if no roll-out has moved. */
export function headlineOf(before: RolloutRecords, after: RolloutRecords): string | undefined {
  const names = Object.keys({ ...before, ...after }).sort(compareText);
  const [first, ...others] = names.flatMap((name) => stepOf(name, own(before, name), own(after, name)) ?? []);
  return first && (others.length > 0 ? `${first}, and more` : first);
}

function stepOf(name: string, before: Progress | undefined, after: Progress | undefined): string | undefined {
  if (!after) return `End the roll-out of ${name}`;
  const earlier = before?.attempt === after.attempt ? before : undefined;
  if (after.stopped) return earlier?.stopped ? undefined : `Stop the roll-out of ${name} at wave ${after.wave}`;
  if (after.complete) return earlier?.complete ? undefined : `Complete the roll-out of ${name}`;
  if (after.wave === earlier?.wave) return undefined;
  if (after.wave > 0) return `Roll out ${name} to wave ${after.wave}`;
  return before && `Start the roll-out of ${name} afresh`;
}
