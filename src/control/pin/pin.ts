// Restores earlier output and pauses it, in one commit, so that no round comes between the two.
import type { Change } from '../../engine';
import { DeriveError } from '../../errors';
import type { OutputFiles } from '../../output/destination';
import { readControl } from '../../output/records/control';
import { FROM_FILES, markerChange, recordedOrigin } from '../../output/records/marker';
import { editMessage, recording, withPause, type Edit } from '../edit';
import type { PinContext, PinRequest, PinSetting } from './context';
import { summaryOf } from './notes';
import { Output } from './output';
import { recordsFor } from './records';
import { Rollback } from './rollback';
import { LockedError } from './secrets';
import { noteShares, restoredShares } from './shares';
import { findTarget, type Target } from './target';

/** The commit to go back to. */
export interface Past {
  readonly commit: string;
  /** In ISO 8601. */
  readonly date: string;
  readonly files: OutputFiles;
}

export async function pin(files: OutputFiles, past: Past, request: PinRequest, setting: PinSetting): Promise<Edit> {
  const [{ commit, date }, { reason }] = [past, request];
  const [present, origin, at] = [new Output(files), recordedOrigin(files) ?? FROM_FILES, commit.slice(0, 12)];
  const outputs = { present, past: new Output(past.files, present), isFromCluster: origin !== FROM_FILES };
  const known: PinContext = { ...setting, ...request, ...outputs, date, inBulk: false };
  const target = findTarget(request.target, at, known);
  const context = { ...known, inBulk: target.generator !== undefined };

  const { name } = target;
  let control = readControl(files);
  const others = control.paused.filter((pause) => pause.target !== name && pause.with === undefined);
  const rollback = new Rollback(context, { ...control, paused: others });
  const isWide = target.generator !== undefined || target.isSource === true;
  const restored = await changesOf(target, rollback, context).catch((error: unknown) => {
    if (!isWide || !(error instanceof LockedError)) throw error;
    throw new DeriveError(`${error.message}, or --keep-secrets to restore all else`, { cause: error });
  });

  const chained = [...rollback.chained].filter((each) => each !== name);
  for (const each of chained) rollback.notes.add('chained', each);
  const pins = chained.map((each) => ({ target: each, reason, pinnedTo: commit, with: name }));
  control = withPause(control, ...pins, { target: name, reason, pinnedTo: commit });
  const changes = [...restored, ...recordsFor(restored, context), ...recording(files, control)];
  // An earlier version would never remove what has been retired.
  const marker = isWide ? markerChange(files, changes, origin) : undefined;
  if (marker) changes.push({ ...marker, action: 'recorded', object: marker.path });

  const what = [
    `${name} is as it was at ${at}, and stays so until it is resumed.`,
    ...(isWide ? [summaryOf(restored)] : []),
    ...rollback.notes.sentences,
  ];
  return {
    targets: [name],
    changes,
    // A git host could take a line with a colon for a trailer.
    message: editMessage(
      `Pin ${name} to ${at}`,
      what.map((line) => line.replace(': ', ' - ')),
      reason,
    ),
    notes: [...what, ...rollback.notes.doubts, `To undo this, run "cdk8s-derive resume ${name}".`],
  };
}

async function changesOf(target: Target, rollback: Rollback, context: PinContext): Promise<Change[]> {
  const { name, generator, object, isSource } = target;
  if (generator) await rollback.ofGenerator(generator);
  if (generator?.type === 'aggregate') noteShares(generator, rollback, context);
  if (object) await rollback.ofObject(object);
  if (isSource && !rollback.chained.has(name)) await rollback.ofSource(name);
  if (!generator && !object) refuseIfGone(name, rollback);
  const sources = [...rollback.chained, ...(isSource ? [name] : [])];
  return [...rollback.changes.values(), ...(await restoredShares(sources, rollback, context))];
}

function refuseIfGone(name: string, { notes }: Rollback): void {
  if (notes.has('deleted', name))
    throw new DeriveError(`${name} has been deleted; make it again first, or pin the objects that are to return`);
  if (notes.has('doubtful', name)) {
    throw new DeriveError(
      `only the cluster can say whether ${name} is still there (${notes.unasked}); pass --kubeconfig or --context`,
    );
  }
}
