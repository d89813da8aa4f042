// Says which sources changed which objects.
import type { Change } from '../engine';
import { compareText } from '../json';
import { describeSource } from '../output/provenance';
import { counted } from './text';
import { append } from '../maps';

const MAX_LISTED = 1000;
const MAX_SUBJECT_LENGTH = 72;

const VERBS: Readonly<Record<Change['action'], string>> = {
  added: 'Add',
  changed: 'Update',
  repaired: 'Repair',
  retiring: 'Retire',
  removed: 'Remove',
  recorded: 'Record',
};

/** Git hosts act on mentions, issue numbers, trailers and `[skip ci]`. None of them can be written with what is left. */
export function inert(text: string): string {
  return text.replace(/[^\w ./:()*,-]|:(?=[ /])/g, '?');
}

/** `revision` is that of the generators' code. It goes in a trailer, so that a release can be told from a user's edit. */
export function commitMessage(all: readonly Change[], revision?: string): string {
  const changes = all.some(({ provenance }) => provenance) ? all.filter(({ provenance }) => provenance) : all;
  const bySource = new Map<string, Change[]>();
  // Removals come first, so that they are never among what a long message leaves out.
  const listed = [...changes.filter(isRemoval), ...changes.filter((change) => !isRemoval(change))].slice(0, MAX_LISTED);
  for (const change of listed) {
    const { provenance } = change;
    const heading = provenance ? `From ${describeSource(provenance)} by ${provenance.generator}` : 'For the directory';
    append(bySource, heading, change);
  }
  const body = [...bySource]
    .sort(([a], [b]) => compareText(a, b))
    .map(([heading, each]) => [heading, ...each.map(lineOf)].map(inert).join('\n'));
  const rest = changes.length > MAX_LISTED ? [`And ${changes.length - MAX_LISTED} more.`] : [];
  const trailer = revision === undefined ? [] : [`Generator-Revision: ${inert(revision)}`];
  return `${[headlineIn(all) ?? subject(changes), ...body, ...rest, ...trailer].join('\n\n')}\n`;
}

export function lineOf(change: Change): string {
  return `  ${change.action} ${change.object}${remarkOn(change)}`;
}

/** Nobody must think that a retained volume has been deleted. */
export function remarkOn({ staysLive }: Change): string {
  return staysLive ? ' from git only' : '';
}

function isRemoval({ action }: Change): boolean {
  return action === 'removed' || action === 'retiring';
}

export function headlineIn(changes: readonly Change[]): string | undefined {
  const headline = changes.find((change) => change.headline)?.headline;
  return headline && inert(headline);
}

export function subject(changes: readonly Change[]): string {
  const reverted = changes.filter(({ reverts, provenance }) => reverts && provenance);
  if (reverted.length > 0) {
    const rest = changes.length > reverted.length ? ', and more' : '';
    return `Revert ${counted(reverted.length, 'object')} after a refusal${rest}`;
  }
  const [first] = changes;
  const single = first && changes.length === 1 ? inert(`${VERBS[first.action]} ${first.object}${remarkOn(first)}`) : '';
  if (single && single.length <= MAX_SUBJECT_LENGTH) return single;
  const parts = Object.entries(VERBS).flatMap(([action, verb]) => {
    const count = changes.filter((change) => change.action === action).length;
    return count > 0 ? [`${verb.toLowerCase()} ${counted(count, action === 'recorded' ? 'file' : 'object')}`] : [];
  });
  return parts.join(', ').replace(/^./, (letter) => letter.toUpperCase());
}
