// Records that one set of held changes may pass the deletion guard, or that a roll-out may go on.
import type { HeldSet, RolloutStatus } from '../engine';
import { DeriveError } from '../errors';
import { readControl } from '../output/records/control';
import type { OutputFiles } from '../output/destination';
import { lineOf } from '../report/commit-message';
import { editMessage, recording, type Edit } from './edit';

const MAX_LISTED = 100;

export interface ApproveRequest {
  readonly id: string;
  readonly reason?: string;
  /** The sets that are held now. Undefined takes the id on trust. */
  readonly held: readonly HeldSet[] | undefined;
  readonly rollouts?: readonly RolloutStatus[];
  /** What kept the round from planning everything, such as a missing key. */
  readonly problems?: readonly string[];
}

export function approve(files: OutputFiles, { id, reason, held, rollouts = [], problems = [] }: ApproveRequest): Edit {
  const control = readControl(files);
  if (control.approved.includes(id)) return { targets: [id], changes: [], notes: [`${id} was approved already.`] };
  const set = held?.find((each) => each.id === id);
  const rollout = rollouts.find((each) => each.id === id);
  if (held && !set && !rollout) {
    const ids = [...held, ...rollouts].flatMap((each) => each.id ?? []);
    const others = ids.length > 0 ? `held now: ${ids.join(', ')}` : 'nothing is held now';
    if (problems.length > 0) {
      throw new DeriveError(
        `${id} is not held (${others}), but not all could be planned: ${problems[0]}. ` +
          "Pass the sidecar's flags and key, or --force",
      );
    }
    throw new DeriveError(
      `${id} is not held (${others}); a set's id changes with its content, so review it again with "cdk8s-derive approve"`,
    );
  }
  if (!/^[a-z0-9-]+-[0-9a-f]{10}$/.test(id)) {
    throw new DeriveError(`${id} is not the id of a held set; copy one from the sidecar's log or from status`);
  }
  const why = rollout ? effectOn(rollout) : set?.why;
  const note = `${id} is approved, for the next round only${why ? ` (${why})` : ''}.`;
  const listed = set?.changes.slice(0, MAX_LISTED).map(lineOf) ?? [];
  const more = (set?.changes.length ?? 0) - MAX_LISTED;
  return {
    targets: [id],
    changes: recording(files, { ...control, approved: [...control.approved, id].sort() }),
    message: editMessage(`Approve ${id}`, [note, ...listed, ...(more > 0 ? [`  and ${more} more`] : [])], reason),
    notes: [note],
  };
}

function effectOn({ generator, stopped, wave, waves }: RolloutStatus): string {
  const effect = stopped ? 'starts afresh' : wave < waves.length ? `goes on to wave ${wave + 1}` : 'is complete';
  return `the roll-out of ${generator} ${effect}`;
}
