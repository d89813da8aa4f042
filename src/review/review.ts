// A round that is planned and not written: what diff, status, explain and approve look at.
import type { Options } from '../config/resolve';
import type { Engine, Feedback, Input, Round, RoundOptions } from '../engine';
import type { Log } from '../log';
import type { OutputFiles } from '../output/destination';
import { unlessNoKey, type Encryption } from '../output/encryption';
import { ApplierReader } from '../run/applier';
import { withDestination, type OpenDestination } from '../run/destination';
import { engineFor, openEncryption, openSealers, withInput } from '../run/input';
import { Keyless } from './keyless';

export interface Review {
  readonly options: Options;
  readonly open: OpenDestination;
  /** The output as it stands. */
  readonly files: OutputFiles;
  readonly input: Input;
  readonly encryption: Encryption | undefined;
  /** What the applier says, where it is being read. */
  readonly feedback: Feedback | undefined;
  readonly engine: Engine;
  readonly round: Round;
  /** Plans the round once more, with a new engine. */
  readonly again: (options?: Pick<RoundOptions, 'allWaves' | 'allowDeletes'>) => Promise<Round>;
}

export interface ReviewOptions extends Pick<RoundOptions, 'allowDeletes' | 'onProgress'> {
  readonly log: Log;
  /** Go on with stand-ins for the values of Secrets that no key opens. */
  readonly keyless?: boolean;
}

export async function withReview<T>(
  options: Options,
  { log, keyless, ...roundOptions }: ReviewOptions,
  use: (review: Review) => Promise<T> | T,
): Promise<T> {
  const encryption = keyless
    ? new Keyless(openSealers(options), await openEncryption(options).catch(unlessNoKey))
    : await openEncryption(options);
  return withDestination(options, { log }, async (open) => {
    // Git is read first. What is in it then cannot be newer than our view of the cluster.
    await open.destination.refresh();
    const { files } = open.destination;
    return withInput(options, log, async (input, client) => {
      const engine = engineFor(options, input, encryption);
      const feedback = await (await ApplierReader.open(options, open, client, log))?.feedback();
      const circumstances = { ...roundOptions, now: new Date(), merged: open.destination.merged, feedback };
      const round = await engine.round(files, circumstances);
      const again: Review['again'] = (more) =>
        engineFor(options, input, encryption).round(files, { ...circumstances, ...more });
      return use({ options, open, files, input, encryption, feedback, engine, round, again });
    });
  });
}
