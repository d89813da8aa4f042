// The changes that the deletion guard has lately let through. They are kept in git, so a restart does not forget them.
import { DeriveError, messageOf } from '../../errors';
import { schemaProblems } from '../../kube/schema';
import { parseYaml } from '../../yaml/parse';
import { toYaml } from '../../yaml/stringify';
import type { OutputFiles } from '../destination';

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

/** Throws on a damaged file, which would otherwise look like an unspent budget. */
export function readSpending(files: OutputFiles, path: string): Spending {
  const content = files.get(path);
  if (content === undefined) return NOTHING_SPENT;
  const damaged = (problem: string): DeriveError =>
    new DeriveError(`${path} is damaged (${problem}); restore it from git, or delete it to start a new budget`);
  let value: unknown;
  try {
    value = content === null ? 'unreadable' : (parseYaml(content, path)[0]?.value ?? {});
  } catch (error) {
    throw damaged(messageOf(error));
  }
  const [problem] = schemaProblems(value, SCHEMA, { unknownFields: 'refuse' });
  if (problem) throw damaged(problem);
  const { spent, holding } = value as Partial<Spending>;
  const undated = spent?.find(({ at }) => Number.isNaN(Date.parse(at)));
  if (undated) throw damaged(`${JSON.stringify(undated.at)} is not a time`);
  return { spent: spent ?? [], holding: holding ?? [] };
}

/** Undefined when nothing is left to record. */
export function spendingText({ spent, holding }: Spending): string | undefined {
  if (spent.length === 0) return undefined;
  const content = { ...(holding.length > 0 && { holding }), spent };
  return `# Written by cdk8s-derive: what the deletion guard has lately let through.\n${toYaml(content)}`;
}
