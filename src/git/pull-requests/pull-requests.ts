import type { Change, Plan } from '../../engine';
import { DeriveError } from '../../errors';
import type { Log } from '../../log';
import type { Destination, FileChange, OutputFiles } from '../../output/destination';
import { shortHash } from '../../output/layout';
import { commitMessage, headlineIn, inert, subject } from '../../report/commit-message';
import { counted } from '../../report/text';
import type { GitDestination } from '../git-destination';
import { Branch } from './branch';
import { description } from './description';
import { applied, changesOf, NO_EDITS, only, stillFitting, withChanges, type Edit, type Edits } from './edits';
import type { Host, PullRequest } from './host';
import { Proposal, type DesiredRequest } from './proposal';
import { abandonedIn, pausedIn } from './reconsider';

export interface PullRequestsProps {
  readonly base: GitDestination;
  readonly host: Host;
  readonly autoMergeOrphans: boolean;
  readonly autoMergeReverts?: boolean;
  /** Of the generators' code. */
  readonly revision?: string;
  readonly log: Log;
  readonly signal?: AbortSignal;
}

/** Where the last delivery's changes wait, or ended. */
export interface RequestReport {
  readonly kind: keyof typeof INTRODUCTIONS;
  readonly state: 'open' | 'declined' | 'merged';
  readonly url: string;
}

const INTRODUCTIONS = {
  update:
    'cdk8s-derive rebuilds this branch whenever the sources change, so change them and not the files. ' +
    'Close this request to decline it: the same changes are not proposed again.',
  orphans:
    'The owners or namespaces of these objects are gone. Until this is merged, the applier keeps creating ' +
    'what the garbage collector deletes.',
  reverts:
    'The API server refuses objects of these sources, so their files go back to what was last applied. Until this is ' +
    'merged, the applier is stuck for every source.',
  manual: 'Someone ran a cdk8s-derive command. It takes effect when this is merged.',
};

/** A request for changes that the cluster itself calls for. It should not wait for the review of the others. */
interface Urgent {
  readonly kind: 'orphans' | 'reverts';
  readonly proposal: Proposal;
  readonly autoMerge: boolean;
  readonly takes: (change: Change) => boolean | undefined;
  /**
   * The edits that the cluster has confirmed to this process. They may be merged with no review, so a round never takes
   * them from their branch, which others can push to.
   */
  edits?: Edits;
}

/** GitLab and Gitea take 255 characters. */
const MAX_TITLE = 200;

/**
 * The output directory as it will be once our requests are merged. Rounds fill three of them, `update`, `orphans` and
 * `reverts`, which never touch the same file. What commands such as `pause` write goes in a fourth, so that it need not wait.
 */
export class PullRequests implements Destination {
  readonly location: string;
  files: OutputFiles = new Map();
  reports: readonly RequestReport[] = [];
  private readonly update: Proposal;
  private readonly urgent: readonly Urgent[];
  private readonly manual: Proposal;
  private pending = NO_EDITS;
  private readonly rechecked = new WeakSet<Edit>();
  /** Whether a request has changed that `files` does not show yet. It stays set if `look` fails halfway. */
  private moved = false;
  /** Whether something has changed that no round has dealt with. */
  private owed = false;

  constructor(private readonly props: PullRequestsProps) {
    const { base } = props;
    const proposal = (kind: RequestReport['kind']): Proposal =>
      new Proposal({ ...props, branch: new Branch(base, branchName(base, kind)), heedsDeclines: kind !== 'manual' });
    this.location = base.location;
    this.update = proposal('update');
    this.urgent = [
      {
        kind: 'reverts',
        proposal: proposal('reverts'),
        autoMerge: props.autoMergeReverts ?? false,
        takes: (change) => change.reverts,
      },
      {
        kind: 'orphans',
        proposal: proposal('orphans'),
        autoMerge: props.autoMergeOrphans,
        takes: (change) => change.ownerless,
      },
    ];
    this.manual = proposal('manual');
  }

  get merged(): OutputFiles {
    return this.props.base.files;
  }

  /** The files on the branch of the `reverts` request that differ from the base. */
  get proposedReverts(): OutputFiles {
    return applied(new Map(), this.urgent.find(({ kind }) => kind === 'reverts')?.proposal.edits ?? NO_EDITS);
  }

  /** The open `update` request, whose files a command such as `rekey` does not see. */
  get updateUrl(): string | undefined {
    return this.update.request?.url;
  }

  /** Also returns true while a request waits to be merged automatically, since a round tries that. */
  async refresh(): Promise<boolean> {
    await this.look();
    if (this.urgent.some(({ autoMerge, proposal }) => autoMerge && proposal.request)) this.owed = true;
    return this.owed;
  }

  /** The files that `write` changes: the base, with what earlier commands have proposed. */
  async filesForCommand(): Promise<OutputFiles> {
    await this.manual.look();
    await this.look();
    const lost = only(
      this.manual.edits,
      ({ path, before, text }) => ![before, text].includes(this.merged.get(path) ?? undefined),
    );
    if (lost.size > 0) {
      throw new DeriveError(
        `${this.manual.request?.url} conflicts with the base in ${[...lost.keys()].join(', ')}; ` +
          'close it, and run its commands again.',
      );
    }
    const url = this.manual.request?.url;
    // Without this, a command whose edit is already proposed would report no change, as if it were in force.
    if (url) this.props.log.warn('Earlier commands take effect only when their pull request is merged', { url });
    return applied(this.merged, stillFitting(this.manual.edits, this.merged));
  }

  async write(changes: readonly FileChange[], message: string): Promise<'written' | 'stale'> {
    const earlier = stillFitting(this.manual.edits, this.merged);
    const desired = this.desired('manual', withChanges(earlier, changes, this.merged));
    const [title = ''] = message.split('\n');
    const result = await this.manual.make(
      earlier.size > 0 ? desired : { ...desired, title: title.slice(0, MAX_TITLE), message },
    );
    this.reports = report('manual', 'open', this.manual.request);
    return result;
  }

  /** Plans a round on the proposed output, and proposes the outcome. A result that is no `Plan` postpones that. */
  async propose<T extends object>(plan: (files: OutputFiles) => Promise<T>): Promise<T | 'stale'> {
    for (const each of this.urgent) each.edits ??= NO_EDITS;
    this.settle(this.pending);
    let round = await plan(this.files);
    if (isPlan(round) && round.hasNeedlessRevert) {
      // It would now delete a live object unasked. What is still refused is found again, as after a restart.
      for (const each of this.urgent) if (each.kind === 'reverts') each.edits = NO_EDITS;
      this.settle(this.pending);
      round = await plan(this.files);
    }
    if (isPlan(round) && (await this.reconsider(round, plan))) round = await plan(this.files);
    if (!isPlan(round)) return round;

    const { changes } = round;
    const changed = new Set(changes.map(({ path }) => path));
    const untouched = (edits = NO_EDITS): Edits => only(edits, ({ path }) => !changed.has(path));
    const next = (edits: Edits | undefined, takes: Urgent['takes']): Edits =>
      withChanges(untouched(edits), changes.filter(takes), this.merged);
    const pending = next(this.pending, (change) => !this.urgent.some(({ takes }) => takes(change)));
    const urgent = this.urgent.map((each) => ({ each, edits: next(each.edits, each.takes) }));
    const wanted = [
      ...urgent.map(({ each: { kind, proposal, autoMerge }, edits }) => {
        const exactlyOn = autoMerge ? this.props.base.commit : undefined;
        return [proposal, { ...this.desired(kind, edits, kind === 'reverts' ? round : undefined), exactlyOn }] as const;
      }),
      [this.update, this.desired('update', pending, round)] as const,
    ];

    const due = wanted.filter(([proposal, desired]) => !proposal.isAs(desired));
    // The last look may be a poll interval old, and a request may have been merged or closed since.
    if (due.length > 0 && (await this.look())) return 'stale';
    // Record the edits before the push, so that a failure after it does not make generators create new keys.
    for (const { each, edits } of urgent) each.edits = edits;
    this.settle(pending);
    for (const [proposal, desired] of due) if ((await proposal.make(desired)) === 'stale') return 'stale';

    const { owed } = this;
    this.owed = false;
    const reports: RequestReport[] = [];
    for (const { kind, proposal, autoMerge, edits = NO_EDITS } of this.urgent) {
      const tryMerge = autoMerge && (owed || due.some(([each]) => each === proposal));
      const merged = tryMerge ? await proposal.merge() : undefined;
      reports.push(...(merged ? report(kind, 'merged', merged) : standing(kind, proposal, edits)));
    }
    this.reports = [...reports, ...standing('update', this.update, pending)];
    if (reports.some(({ state }) => state === 'merged')) await this.look();
    return round;
  }

  /** Takes back the edits that should no longer wait in `update`, and says whether it must be planned again. */
  private async reconsider(round: Plan, plan: (files: OutputFiles) => Promise<object>): Promise<boolean> {
    const [isPaused, isAbandoned] = [pausedIn(round), abandonedIn(round)];
    const doubtful = only(this.pending, (edit) => !this.rechecked.has(edit) && isAbandoned(edit));
    const certain = only(this.pending, ({ path }) => !doubtful.has(path));
    // Only the cluster can tell whether they are ownerless, and the engine asks it only about files that it sees.
    const trial = doubtful.size > 0 ? await plan(applied(this.merged, certain, ...this.urgentEdits())) : round;
    if (!isPlan(trial)) return true;
    for (const edit of doubtful.values()) this.rechecked.add(edit);

    // What counts is whether the base's version of a file is ownerless, so the next plan has to see that one.
    const ownerless = new Set(trial.changes.flatMap(({ path, ownerless }) => (ownerless ? path : [])));
    const kept = only(this.pending, (edit) => !isPaused(edit) && !(edit.before && ownerless.has(edit.path)));
    if (kept.size === this.pending.size) return doubtful.size > 0;
    this.settle(kept);
    return true;
  }

  /** The base is read last, so that it has the changes of any request that was seen as merged. */
  private async look(): Promise<boolean> {
    for (const part of [this.update, ...this.urgent.map(({ proposal }) => proposal)])
      if (await part.look()) this.moved = true;
    if (!(await this.props.base.refresh()) && !this.moved) return false;
    const fitting = (edits: Edits): Edits => stillFitting(edits, this.merged);
    for (const each of this.urgent) each.edits &&= fitting(each.edits);
    this.settle(fitting(this.update.edits));
    this.moved = false;
    this.owed = true;
    return true;
  }

  private settle(pending: Edits): void {
    this.pending = pending;
    this.files = applied(this.merged, pending, ...this.urgentEdits());
  }

  /** Before the first round, they are as their branches have them. */
  private urgentEdits(): Edits[] {
    return this.urgent.map(({ edits, proposal }) => edits ?? stillFitting(proposal.edits, this.merged));
  }

  private desired(kind: RequestReport['kind'], edits: Edits, round?: Plan): DesiredRequest {
    const changes = changesOf(edits);
    const objects = changes.filter(({ provenance }) => provenance);
    const what = {
      update: headlineIn(changes) ?? subject(objects.length > 0 ? objects : changes),
      orphans: `Remove ${counted(objects.length || edits.size, 'orphaned object')}`,
      reverts: 'Revert what the API server refuses',
      manual: 'Apply pauses, pins and other commands',
    }[kind];
    const title = `${what} in ${inert(this.props.base.root)}`.slice(0, MAX_TITLE);
    const message = kind === 'manual' ? title : commitMessage(changes, this.props.revision);
    return { edits, title, message, body: edits.size > 0 ? description(INTRODUCTIONS[kind], edits, round) : '' };
  }
}

/** As in `cdk8s-derive/main/dist/update`. */
function branchName({ branch, root }: GitDestination, kind: string): string {
  const plain = root.replace(/[^\w/-]/g, '-');
  return `cdk8s-derive/${branch}/${plain === root ? root : `${plain}-${shortHash(root)}`}/${kind}`;
}

function isPlan<T extends object>(result: T): result is T & Plan {
  return 'decisions' in result;
}

function standing(kind: RequestReport['kind'], proposal: Proposal, edits: Edits): RequestReport[] {
  return [...report(kind, 'open', proposal.request), ...report(kind, 'declined', proposal.declineOf(edits))];
}

function report(kind: RequestReport['kind'], state: RequestReport['state'], request?: PullRequest): RequestReport[] {
  return request ? [{ kind, state, url: request.url }] : [];
}
