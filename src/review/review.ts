// A round that is planned and not written: what diff, status, explain and approve look at.
import type { ClusterClient } from '../cluster/client';
import type { Options } from '../config/resolve';
import {
  watchSpecsOf,
  type Engine,
  type Feedback,
  type Input,
  type Round,
  type RoundOptions,
  type WatchSpec,
} from '../engine';
import { Secret } from '../kube/core';
import { groupKind } from '../kube/objects';
import type { Log } from '../log';
import type { OutputFiles } from '../output/destination';
import { unlessNoKey, type Encryption } from '../output/encryption';
import { ApplierReader } from '../run/applier';
import { withDestination, type OpenDestination } from '../run/destination';
import { openEncryption, openSealers, withInput } from '../run/input';
import { plannerFor } from '../run/rehearsal';
import { sourcesAround } from './closeup';
import { Keyless } from './keyless';
import { readOverlay, type Overlay } from './overlay';
import { preview, type Preview } from './preview';
import { withOnly, type Start } from './sample';
import { UnreadSecrets } from './unread-secrets';

export interface Review {
  readonly options: Options;
  readonly open: OpenDestination;
  /** The output as it stands. */
  readonly files: OutputFiles;
  /** As the engine has read it, with all that is laid over it. */
  readonly input: Input;
  /** As it is. */
  readonly live: Input;
  readonly encryption: Encryption | undefined;
  /** What the applier says, where it is being read. */
  readonly feedback: Feedback | undefined;
  readonly engine: Engine;
  readonly round: Round;
  /** Set if it covers only the sources around a name. */
  readonly whole?: () => Promise<Review>;
  /** Set under an overlay: the sources that it concerns, and by path the health gates that changes wait for. */
  readonly concern?: { readonly sources: ReadonlySet<string>; readonly gated: ReadonlyMap<string, readonly string[]> };
}

/** A review that needs neither a key nor the right to read Secrets, and that looks past the next round. */
export interface Outlook extends Review, Preview {
  readonly encryption: Keyless;
  readonly unread: UnreadSecrets;
  readonly overlay: Overlay | undefined;
  /** Undefined with files as input. */
  readonly client: ClusterClient | undefined;
  /** Plans it once more, with a new engine, other stand-ins and other guesses. */
  readonly again: (variant?: Variant) => Promise<Outlook>;
}

export interface Variant extends Pick<RoundOptions, 'allWaves' | 'allowDeletes'> {
  /** Guess that a Secret which may not be read does not exist. */
  readonly lacksSecrets?: boolean;
  /** The sources that it has to cover. */
  readonly only?: ReadonlySet<string>;
}

export interface ReviewOptions extends Pick<RoundOptions, 'allowDeletes' | 'onProgress'> {
  readonly log: Log;
  /** All that is asked about, as the user has typed it. */
  readonly subject?: string;
}

/** What a review starts from. */
interface Opened extends Start, Pick<Review, 'open' | 'live' | 'feedback'> {
  readonly client: ClusterClient | undefined;
}

export async function withReview<T>(
  options: Options,
  { subject, ...reviewOptions }: ReviewOptions,
  use: (review: Review) => Promise<T> | T,
): Promise<T> {
  const encryption = await openEncryption(options);
  const reviewOf = async (opened: Opened): Promise<Review> => {
    const planner = plannerFor({ options: opened.options, input: opened.live, encryption });
    const round = await planner.round(opened.files, opened.circumstances);
    return { ...opened, input: planner.input, engine: planner.engine, encryption, round };
  };
  return withOpened(options, reviewOptions, undefined, async (opened) => {
    const whole = (): Promise<Review> => reviewOf(opened);
    if (subject === undefined) return use(await whole());
    return use({ ...(await reviewOf(withOnly(sourcesAround(subject, opened.files), opened))), whole });
  });
}

/** `paths` are those of `--overlay`. */
export async function withOutlook<T>(
  options: Options,
  { log, paths, ...roundOptions }: ReviewOptions & { readonly paths?: readonly string[] },
  use: (outlook: Outlook) => Promise<T> | T,
): Promise<T> {
  const keys = await openEncryption(options).catch(unlessNoKey);
  const usual = watchSpecsOf(options.generators, options.settings);
  const overlay = paths && (await readOverlay(paths, options, usual));
  const laid = new Set(overlay?.objects.map(({ object }) => groupKind(object)));
  // To apply a manifest takes its schema, and who has set which field. The latter also tells a choice from a default.
  const watchSpecs = usual.map((each) =>
    laid.has(each.kind.id)
      ? { ...each, schema: true, patched: true }
      : each.kind.crd && !overlay
        ? { ...each, patched: true }
        : each,
  );
  // The report says what follows from that.
  const warn: Log['warn'] = (message, fields) =>
    fields?.kind === Secret.id && message.includes('; grant ') ? undefined : log.warn(message, fields);
  return withOpened(options, { ...roundOptions, log: { ...log, warn } }, watchSpecs, async (opened) =>
    use(await outlookOf(opened, keys, overlay)),
  );
}

export async function outlookOf(
  opened: Opened,
  keys: Encryption | undefined,
  overlay: Overlay | undefined,
  { lacksSecrets, ...variant }: Omit<Variant, 'only'> = {},
  inGit = opened.circumstances.merged ?? opened.files,
): Promise<Outlook> {
  const { options, files, live, circumstances } = opened;
  const encryption = new Keyless(openSealers(options), keys);
  const unread = new UnreadSecrets(inGit, encryption, !lacksSecrets);
  const props = { options, input: live, encryption, layerFor: unread.layerFor };
  const previewed = await preview(props, files, { ...circumstances, ...variant }, overlay);
  const { input, engine } = previewed.rehearsal;
  const again: Outlook['again'] = ({ only, ...more } = {}) =>
    outlookOf(
      only ? withOnly((source) => only.has(source), opened) : opened,
      keys,
      overlay,
      { ...variant, ...more },
      inGit,
    );
  return { ...opened, ...previewed, input, engine, round: previewed.next.round, encryption, unread, overlay, again };
}

function withOpened<T>(
  options: Options,
  { log, ...roundOptions }: ReviewOptions,
  watchSpecs: readonly WatchSpec[] | undefined,
  use: (opened: Opened) => Promise<T>,
): Promise<T> {
  return withDestination(options, { log }, async (open) => {
    // Git is read first. What is in it then cannot be newer than our view of the cluster.
    await open.destination.refresh();
    const { files, merged } = open.destination;
    const read = async (live: Input, client: ClusterClient | undefined): Promise<T> => {
      const feedback = await (await ApplierReader.open(options, open, client, log))?.feedback();
      const circumstances = { ...roundOptions, now: new Date(), merged, feedback };
      return use({ options, open, files, live, client, feedback, circumstances });
    };
    return withInput(options, log, read, watchSpecs);
  });
}
