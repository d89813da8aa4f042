// The description of a request: its whole difference from the base, with what needs most care first.
import type { Plan } from '../../engine';
import { changedFields, compareText } from '../../json';
import { isSecret } from '../../kube/objects';
import { listed } from '../../listing';
import { readControl } from '../../output/records/control';
import { CONTROL_FILE } from '../../output/layout';
import { staysLive } from '../../output/leaving';
import { describeSource, type Provenance } from '../../output/provenance';
import { code } from '../../report/markdown';
import { describeRollout } from '../../report/rollouts';
import { parsed, sorted, type Edit, type Edits } from './edits';

/** Below the least that any host takes: GitHub's 65,536 characters, and the 65,535 bytes of a MySQL text column. */
const MAX_BYTES = 60_000;
/** Kept back for each section's heading and its count of what was left out. */
const FRAME_BYTES = 100;
const MAX_QUOTED = 400;
const MAX_FIELDS = 5;

interface Item {
  /** Items of a group are listed under it. */
  readonly group?: string;
  readonly text: string;
}

type Section = readonly [heading: string, items: readonly Item[]];

/** `round` adds what it could not do. */
export function description(introduction: string, edits: Edits, round?: Plan): string {
  const all = sorted(edits);
  const objects = (...actions: string[]): Item[] =>
    all.filter((edit) => actions.includes(parsed(edit).change.action)).map(itemOf);
  const sections: Section[] = [
    ['Removals', objects('removed', 'retiring')],
    ['Failures', round ? failures(round) : []],
    ['Roll-outs', round?.rollouts?.map((each) => ({ text: quoted(describeRollout(each)) })) ?? []],
    ['Held back', round?.held.map(({ id, why }) => ({ text: `${quoted(id)}: ${quoted(why)}` })) ?? []],
    ['Pauses, pins and approvals', controlItems(edits.get(CONTROL_FILE))],
    ['Changes', objects('added', 'changed')],
    ['Other files', objects('recorded')],
  ];
  const filled = sections.filter(([, items]) => items.length > 0);
  let left = MAX_BYTES - Buffer.byteLength(introduction) - filled.length * FRAME_BYTES;
  const blocks = filled.map((section, index) => {
    // No section may crowd out those after it.
    const block = render(section, index === filled.length - 1 ? left : left * 0.6);
    left -= Buffer.byteLength(block);
    return block;
  });
  return [...blocks, '---', introduction].join('\n\n');
}

/**
 * Text that others chose, as one code span. That would do for Markdown, but a description often becomes the message
 * of the merge commit, where backticks mean nothing. So what starts a mention, a reference, a link, a tag or
 * `[skip ci]` is also swapped for its full-width form.
 */
export function quoted(text: string): string {
  const short = text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED).replace(/[\ud800-\udbff]$/u, '')}...` : text;
  const harmless = short
    .replaceAll('`', "'")
    .replace(/[@#<]|!(?=\d)|\[(?![\d"])|:(?=\/\/)|(?<=\bgh)-(?=\d)/gi, (char) =>
      String.fromCharCode(char.charCodeAt(0) + 0xfee0),
    );
  return code(harmless);
}

function render([heading, items]: Section, maxBytes: number): string {
  const lines = [`### ${heading} (${items.length})`, ''];
  const ordered = [...items].sort((a, b) => compareText(a.group ?? '', b.group ?? '') || compareText(a.text, b.text));
  let bytes = 0;
  for (const [index, { group, text }] of ordered.entries()) {
    const opening = group && group !== ordered[index - 1]?.group ? `- ${group}\n` : '';
    const line = `${opening}${group ? '  ' : ''}- ${text}`;
    bytes += Buffer.byteLength(line) + 1;
    if (bytes > maxBytes) return [...lines, `- and ${items.length - index} more`].join('\n');
    lines.push(line);
  }
  return lines.join('\n');
}

function groupOf(provenance: Provenance): string {
  return `${quoted(describeSource(provenance))} by ${quoted(provenance.generator)}`;
}

const items = new WeakMap<Edit, Item>();

function itemOf(edit: Edit): Item {
  let item = items.get(edit);
  if (!item) {
    const { action, object, provenance } = parsed(edit).change;
    item = { group: provenance && groupOf(provenance), text: `${action} ${quoted(object)}${detailOf(edit)}` };
    items.set(edit, item);
  }
  return item;
}

/** Names fields and never values. Every field of a Secret changes when it is encrypted anew, so it gets none. */
function detailOf(edit: Edit): string {
  const { before, after, change } = parsed(edit);
  if (change.action === 'retiring') return ': it loses its owners now, and a later request removes it';
  if (before && !after && staysLive(before.object)) return ' from git only: the object stays in the cluster';
  if (!before || !after || isSecret(after.object)) return '';
  const fields = changedFields(before.object, after.object).map(({ field }) => field);
  return fields.length > 0 ? `: ${listed(fields.map(quoted), MAX_FIELDS)}` : '';
}

function failures({ problems, decisions }: Plan): Item[] {
  const failed = [...decisions.values()].filter(({ outcome }) => outcome.outcome === 'failed');
  return [
    ...problems.map((problem) => ({ text: quoted(problem) })),
    ...failed.map(({ task, outcome }) => ({ group: groupOf(task.provenance), text: quoted(outcome.message) })),
  ];
}

function controlItems(edit: Edit | undefined): Item[] {
  const [before = [], after = []] = [edit?.before, edit?.text].map((text) => {
    const { paused, approved } = readControl(new Map(text === undefined ? [] : [[CONTROL_FILE, text]]));
    return [
      ...paused.map(({ target, pinnedTo, reason }) => {
        const what = pinnedTo
          ? `pin of ${quoted(target)} to ${quoted(pinnedTo.slice(0, 12))}`
          : `pause of ${quoted(target)}`;
        return reason ? `${what} (${quoted(reason)})` : what;
      }),
      ...approved.map((id) => `approval of ${quoted(id)}`),
    ];
  });
  return [
    ...after.filter((entry) => !before.includes(entry)).map((entry) => ({ text: `new ${entry}` })),
    ...before.filter((entry) => !after.includes(entry)).map((entry) => ({ text: `end of the ${entry}` })),
  ];
}
