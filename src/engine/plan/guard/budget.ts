// Counts the changes that pass the guard without approval, so that a slow trickle is held like a single large round.
import { isPassedOver } from '../../../appliers/steering';
import { compareText, sameJson } from '../../../json';
import type { OutputFiles } from '../../../output/destination';
import { isRetiring } from '../../../output/leaving';
import { NOTHING_SPENT, readSpending, spendingText, type Expense, type Spending } from '../../../output/records/budget';
import { budgetPathOf, type Shard } from '../../../output/shards';
import type { PlanInputs } from '../builder';
import type { Change } from '../plan';

type Action = Expense['action'];

/** One round's view of the budget. With files as input there is none, since their output must not depend on a clock. */
export class Budget {
  private readonly path: string;
  /** Unset if there is no budget. */
  private readonly recorded?: Spending;
  private spent: readonly Expense[];
  private readonly undone: ReadonlySet<string>;
  private readonly holding = new Set<string>();
  private readonly planned: ReadonlyMap<string, Change>;

  constructor(
    private readonly inputs: PlanInputs,
    private readonly windowMsOf: (generator: string) => number,
    planned: readonly Change[],
    shard: Shard,
  ) {
    this.path = budgetPathOf(shard);
    this.recorded = inputs.observer.followsApplier ? this.unexpired(inputs.previous.files) : undefined;
    const { spent } = this.recorded ?? NOTHING_SPENT;
    this.planned = new Map(spent.length > 0 ? planned.map((change) => [change.path, change]) : []);
    const undone = new Set(spent.filter((expense) => this.isUndone(expense)));
    this.undone = new Set(Array.from(undone, ({ path }) => path));
    this.spent = spent.filter((expense) => !undone.has(expense));
  }

  /** Whether the budget counts on a planned change to undo an expense. */
  reliesOn({ path }: Change): boolean {
    return this.planned.has(path) && this.undone.has(path);
  }

  /** The paths that were spent earlier, other than those of `changes`. */
  earlier(generator: string, action: Action, changes: readonly Change[]): string[] {
    const again = new Set(changes.map(({ path }) => path));
    return this.spent.flatMap((each) => (this.isOf(each, generator, action) && !again.has(each.path) ? each.path : []));
  }

  spend(generator: string, action: Action, changes: readonly Change[]): void {
    if (changes.length === 0 || this.windowMsOf(generator) === 0) return;
    const at = this.inputs.now.toISOString();
    const paths = new Set(changes.map(({ path }) => path));
    this.spent = [
      ...this.spent.filter((each) => !this.isOf(each, generator, action) || !paths.has(each.path)),
      ...Array.from(paths, (path) => ({ generator, action, path, at })),
    ];
  }

  /** A person has seen what is happening, so the count starts again. */
  reset(generator: string, action: Action): void {
    this.spent = this.spent.filter((each) => !this.isOf(each, generator, action));
  }

  /** Keeps a hold from ending just because time has passed. */
  hold(generator: string): void {
    this.holding.add(generator);
  }

  /** For a round that may not see the changes that were held: a hold goes on, for as long as anything counts. */
  keepHolds(isUnsure: (generator: string) => boolean): void {
    for (const generator of this.recorded?.holding.map((name) => this.nameOf(name)) ?? []) {
      const counts = this.spent.some((each) => this.nameOf(each.generator) === generator);
      if (counts && isUnsure(generator)) this.hold(generator);
    }
  }

  /** The change to the budget file, if any. Expiry alone is none, so a quiet cluster makes no commit. */
  record(): Change[] {
    const { previous, merged } = this.inputs;
    const next = inOrder({ spent: this.spent, holding: [...this.holding] });
    if (!this.recorded || sameJson(next, this.recorded)) return [];
    // A pull request whose changes were all taken back must be left with no edit.
    const text = merged && sameJson(next, this.unexpired(merged)) ? merged.get(this.path) : spendingText(next);
    if (text === previous.files.get(this.path)) return [];
    return [{ path: this.path, text: text ?? undefined, action: 'recorded', object: this.path }];
  }

  private unexpired(files: OutputFiles): Spending {
    const { spent, holding } = readSpending(files, this.path);
    const counts = ({ generator, at }: Expense): boolean =>
      holding.some((name) => this.nameOf(name) === this.nameOf(generator)) ||
      this.inputs.now.getTime() < Date.parse(at) + this.windowMsOf(this.nameOf(generator));
    return inOrder({ spent: spent.filter(counts), holding });
  }

  /** A removed file that is back costs nothing, and nor does an update that was only proposed and is taken back. */
  private isUndone(expense: Expense): boolean {
    const { previous, merged } = this.inputs;
    const { action, path } = expense;
    const change = this.planned.get(path);
    if (action === 'changed') {
      const isAsMerged = merged && (change ? change.text : previous.files.get(path)) === merged.get(path);
      return Boolean(isAsMerged && !readSpending(merged, this.path).spent.some((each) => sameJson(each, expense)));
    }
    if (change) return change.action === 'added' || change.action === 'changed';
    const file = previous.at(path);
    return file?.type === 'generated' && (!isRetiring(file.object) || isPassedOver(file.object));
  }

  private isOf(expense: Expense, generator: string, action: Action): boolean {
    return expense.action === action && this.nameOf(expense.generator) === generator;
  }

  /** The present name of a generator that may have been renamed. */
  private nameOf(generator: string): string {
    return this.inputs.sourceSetsByName.get(generator)?.generator.name ?? generator;
  }
}

function inOrder({ spent, holding }: Spending): Spending {
  const key = ({ generator, action, path }: Expense): string => `${generator} ${action} ${path}`;
  return { spent: [...spent].sort((a, b) => compareText(key(a), key(b))), holding: [...holding].sort() };
}
