// The changes that the deletion guard has lately let through. They are kept in git, so a restart does not forget them.
import type { OutputFiles } from '../destination';
import { StateFile, timeProblem } from './state-file';

/** One file that was removed or changed without approval. */
export interface Expense {
  readonly generator: string;
  readonly action: 'removed' | 'changed';
  readonly path: string;
  /** ISO 8601. */
  readonly at: string;
}

export interface Spending {
  readonly spent: readonly Expense[];
  /** The generators whose changes are held because of `spent`. Their expenses do not expire until the hold ends. */
  readonly holding: readonly string[];
}

export const NOTHING_SPENT: Spending = { spent: [], holding: [] };

const text = { type: 'string' };
const SCHEMA = {
  type: 'object',
  properties: {
    spent: {
      type: 'array',
      items: {
        type: 'object',
        required: ['generator', 'action', 'path', 'at'],
        properties: { generator: text, action: { ...text, enum: ['removed', 'changed'] }, path: text, at: text },
      },
    },
    holding: { type: 'array', items: text },
  },
};

const FILE = new StateFile<Partial<Spending>>({
  header: 'Written by cdk8s-derive: what the deletion guard has lately let through.',
  schema: SCHEMA,
  deleteTo: 'start a new budget',
  problemOf: ({ spent }) => timeProblem(spent?.map(({ at }) => at) ?? []),
});

/** Throws on a damaged file, which would otherwise look like an unspent budget. */
export function readSpending(files: OutputFiles, path: string): Spending {
  const content = FILE.read(path, files.get(path));
  return content ? { spent: content.spent ?? [], holding: content.holding ?? [] } : NOTHING_SPENT;
}

/** Undefined when nothing is left to record. */
export function spendingText({ spent, holding }: Spending): string | undefined {
  if (spent.length === 0) return undefined;
  return FILE.text({ ...(holding.length > 0 && { holding }), spent });
}
