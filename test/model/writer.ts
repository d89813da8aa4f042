// One process that writes to git: a sidecar, or a run of `sync` beside it. It delivers as the product does.
import {
  DEFAULT_SETTINGS,
  Engine,
  targetWatchSpecsOf,
  watchSpecsOf,
  type Round,
  type Settings,
} from '../../src/engine';
import { PullRequests } from '../../src/git/pull-requests/pull-requests';
import { withoutStatus } from '../../src/kube/objects';
import { sameContent } from '../../src/kube/store';
import { silentLog } from '../../src/log';
import { isOfOtherShard, OtherShardCount, type Shard } from '../../src/output/shards';
import { deliverRound } from '../../src/run/deliver';
import { writeBack } from '../../src/testing/write-back';
import { checkFresh, checkPlan, holdsDowngrade } from './checks/plans';
import { generatorsOf, PLANTED } from './generators';
import { ROOT } from './git-host';
import { standInSealer, type Commit } from './repository';
import { View } from './view';
import type { World } from './world';

export type Push = 'lands' | 'races' | 'fails' | 'lands unanswered';

const PUSH_FAILED = new Error('the push failed');

export class Writer {
  readonly view: View;
  readonly requests?: PullRequests;
  /** That of its last round. */
  plan?: Round;
  readonly props;
  private readonly engine: Engine;
  /** The commit that it last read. */
  private known: Commit;
  private push: Push = 'lands';
  /** What it makes of files and of verdicts, without the other shards' texts. */
  private readonly seen = new WeakMap();
  /** The plan of a fresh engine, and all that it follows from. It is most of what a round costs. */
  private fresh?: { readonly plan: Round; readonly inputs: readonly unknown[] };
  private inputChanges = 0;

  constructor(
    private readonly world: World,
    private readonly isSidecar: boolean,
    readonly shard?: Shard,
  ) {
    const { features, repository, host, isSealed } = world;
    const target = (pull: boolean) => ({ pull, unchecked: true, sealed: isSealed && !pull, hasRecipients: true });
    const settings: Settings = {
      ...DEFAULT_SETTINGS,
      ownerReferences: !features.includes('no owners'),
      sealedSecrets: isSealed,
      namespaces: features.includes('scopes') ? ['shop', 'bar'] : [],
      selector: world.unselected && { matchExpressions: [{ key: 'scope', operator: 'DoesNotExist' }] },
      shard,
      targetClusters: new Map(
        features.includes('target clusters') ? Object.entries({ eu: target(false), us: target(true) }) : [],
      ),
      units: {
        split: features.includes('units'),
        buckets: features.includes('buckets') ? 1 : undefined,
        encrypts: true,
      },
    };
    const generators = generatorsOf(features, world.versions);
    const encryption = Object.create(repository.encryption, { sealerFor: { value: () => standInSealer } });
    this.props = { generators, settings, encryption, newSecret: () => `${PLANTED}-password-${++world.passwords}` };
    this.known = repository.head;
    this.view = new View(world.server, watchSpecsOf(generators, settings));
    if (world.euServer) this.view.reading(world.euServer, targetWatchSpecsOf(generators, 'eu'));
    this.view.store.onChange = (change) => (this.inputChanges += Number(!isStatusWrite(change)));
    this.engine = new Engine({ ...this.props, input: this.view.input() });
    if (!features.includes('pull requests')) return;
    const autoMerge = features.includes('auto-merge');
    this.requests = new PullRequests({
      base: this,
      host: host.api,
      autoMergeOrphans: autoMerge,
      autoMergeReverts: autoMerge,
      log: silentLog,
    });
  }

  /** Plans and pushes. A sidecar looks at git first, and `sync` goes by what it read when it started. */
  async round(push: Push = 'lands'): Promise<void> {
    const { requests } = this;
    this.push = push;
    if (this.isSidecar || requests) await (requests ?? this).refresh();
    try {
      const open = { destination: requests ?? this, git: requests && this, requests, announce: async () => {} };
      await deliverRound(open, (files) => this.planOn(files));
    } catch (error) {
      // A shard stands aside until the first has recorded their number.
      if (error instanceof OtherShardCount) this.plan = undefined;
      else if (error !== PUSH_FAILED) throw error;
    }
  }

  async writeBack(): Promise<void> {
    await writeBack(this.world.hub, this.view.store, this.engine, this.plan);
  }

  private async planOn(files): Promise<Round> {
    const { world, view, isSidecar } = this;
    world.coverage.noteStart(this);
    const options = {
      now: world.now,
      feedback: this.feedback,
      merged: this.requests?.merged,
      proposedReverts: this.requests?.proposedReverts,
      isSidecar,
    };
    const wasHolding = holdsDowngrade(this.plan);
    const plan = (this.plan = await this.engine.round(files, options));
    const inputs = [files, options.now, options.feedback, options.merged, this.inputChanges, world.server.isStrict];
    if (!this.fresh?.inputs.every((each, i) => isSame(each, inputs[i])))
      this.fresh = {
        plan: await new Engine({ ...this.props, input: view.copy().input() }).round(files, options),
        inputs,
      };
    // A version is known by its output for the sources as they were. Once those are edited, a new process has only its text.
    const knowsMore = (wasHolding || holdsDowngrade(plan)) && !holdsDowngrade(this.fresh.plan);
    if (!knowsMore) await checkFresh(world, view, files, plan, this.fresh.plan);
    await checkPlan(world, view, files, plan);
    return plan;
  }

  private get feedback() {
    const { feedback } = this.world.delivery;
    return this.narrowed(feedback, () => ({
      ...feedback,
      verdicts: feedback.verdicts.map((each) => ({
        ...each,
        appliedFiles: this.own(each.appliedFiles),
        triedFiles: this.own(each.triedFiles),
      })),
    }));
  }

  private own(files) {
    return this.narrowed(
      files,
      () => new Map([...files].map(([path, text]) => [path, isOfOtherShard(path, text, this.shard) ? null : text])),
    );
  }

  private narrowed(whole, narrow) {
    if (!whole || !this.shard) return whole;
    if (!this.seen.has(whole)) this.seen.set(whole, narrow());
    return this.seen.get(whole);
  }

  // The rest is the branch as this process has it, in place of a `GitDestination`.

  readonly location = 'the repository';
  readonly branch = 'main';
  readonly root = ROOT;

  get commit(): string {
    return this.known.id;
  }

  get files() {
    return this.own(this.known.files);
  }

  async refresh(): Promise<boolean> {
    const before = this.known;
    this.known = this.world.repository.head;
    if (!this.isSidecar && this.known !== before) this.view.list();
    return this.known !== before;
  }

  async write(changes): Promise<'written' | 'stale'> {
    const { repository } = this.world;
    await this.beforePush();
    if (this.known !== repository.head) return 'stale';
    await this.world.commitPlan(this.plan, changes);
    if (this.push === 'lands unanswered') throw PUSH_FAILED;
    this.known = repository.head;
    return 'written';
  }

  withClone(task) {
    const { clone } = this.world.host;
    const push = async (...args) => {
      await this.beforePush();
      const result = await clone.push(...args);
      if (this.push === 'lands unanswered') throw PUSH_FAILED;
      return result;
    };
    return task({ ...clone, push });
  }

  private async beforePush(): Promise<void> {
    const { repository } = this.world;
    if (this.push === 'fails') throw PUSH_FAILED;
    if (this.push !== 'races') return;
    this.push = 'lands';
    await repository.push([{ path: 'shop/note.txt', text: repository.head.id }]);
  }
}

/** No generator here reads a source's status. */
function isStatusWrite({ before, after }): boolean {
  return before?.kind === 'Widget' && after && sameContent(withoutStatus(before), withoutStatus(after));
}

function isSame(a, b): boolean {
  return a === b || (a instanceof Map && a.size === b.size && [...a].every(([path, text]) => b.get(path) === text));
}
