// Edits the pauses and approvals. Each edit is a function of the files, so that it can be made again after a lost race.
import type { Change } from '../engine';
import { compareText, sameJson } from '../json';
import { controlText, readControl, type Control, type Pause } from '../output/records/control';
import type { OutputFiles } from '../output/destination';
import { CONTROL_FILE } from '../output/layout';
import { recordedOrigin } from '../output/records/marker';
import { inert } from '../report/commit-message';
import { deliver, type Delivery } from '../run/deliver';
import { noOutputError, type OpenDestination } from '../run/destination';

/** What `pause`, `pin`, `resume` or `approve` does to the output. */
export interface Edit extends Delivery {
  readonly targets: readonly string[];
  /** Sentences for the person at the terminal. */
  readonly notes: readonly string[];
}

export async function deliverEdit(
  open: OpenDestination,
  edit: (files: OutputFiles) => Edit | Promise<Edit>,
): Promise<Edit> {
  await open.destination.refresh();
  return deliver(open, async (files) => {
    // A pause in the wrong directory would stop nothing.
    if (recordedOrigin(files) === undefined) throw noOutputError(open);
    return edit(files);
  });
}

/** The change that records `control`, if it is not recorded already. */
export function recording(files: OutputFiles, control: Control): Change[] {
  if (sameJson(control, readControl(files))) return [];
  return [{ path: CONTROL_FILE, text: controlText(control), action: 'recorded', object: CONTROL_FILE }];
}

export function withPause(control: Control, ...pauses: readonly Pause[]): Control {
  const paused = [...new Map([...control.paused, ...pauses].map((pause) => [pause.target, pause])).values()];
  return { ...control, paused: paused.sort((a, b) => compareText(a.target, b.target)) };
}

export function editMessage(subject: string, what: readonly string[], reason: string | undefined): string {
  // The reason never starts a line, where a git host could take it for a command.
  const why = reason ? [inert(`The reason given is (${reason.replace(/\s+/g, ' ').trim()}).`)] : [];
  return `${[inert(subject), what.map(inert).join('\n'), ...why].join('\n\n')}\n`;
}
