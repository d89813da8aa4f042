// Reads what Argo CD or Flux says of the output, and fetches the commits that it speaks of.
import { APPLIER_NAMESPACES, type ApplierName } from '../appliers/applier';
import { repositoryName, type OutputPlace } from '../appliers/place';
import { rootsIn } from '../appliers/roots';
import { isWithin, type Verdict } from '../appliers/verdict';
import { verdictKinds, verdictsIn } from '../appliers/verdicts';
import type { ClusterClient } from '../cluster/client';
import type { ClusterInput } from '../cluster/cluster-input';
import { checkUnitOptions } from '../config/options';
import type { Options } from '../config/resolve';
import type { Feedback, VerdictOnFiles } from '../engine';
import { DeriveError } from '../errors';
import type { GitDestination } from '../git/git-destination';
import { sameJson } from '../json';
import type { Log } from '../log';
import type { OutputFiles } from '../output/destination';
import { clusterOfPath, CLUSTERS_FOLDER, outputPathOf, SIDE_FOLDERS, UNITS_FOLDER } from '../output/layout';
import { CommitFiles } from './commit-files';
import type { OpenDestination } from './destination';
import { readCluster } from './input';
import { withMemory } from './verdict-memory';

type Heard = Pick<Feedback, 'problems' | 'roots'> & { readonly verdicts: readonly Verdict[] };

/** The applier's objects have a store of their own, since they change all the time and mostly say nothing new. */
export class ApplierReader {
  private heard: Heard = { verdicts: [], problems: [] };
  private latest?: Feedback;
  private readonly commits = new CommitFiles((commit) => this.git.readAt(commit));

  private constructor(
    private readonly applier: ApplierName,
    private readonly namespace: string,
    private readonly place: OutputPlace,
    private readonly isSplit: boolean,
    private readonly input: ClusterInput,
    private readonly git: GitDestination,
  ) {
    this.listen();
  }

  /** Undefined without `--applier`, or unless the input is a cluster and the output a repository. */
  static async open(
    options: Options,
    { git }: OpenDestination,
    client: ClusterClient | undefined,
    log: Log,
  ): Promise<ApplierReader | undefined> {
    checkUnitOptions(options);
    const { applier = 'none', repo } = options;
    if (applier === 'none' || !client || !git || repo === undefined) return undefined;
    const namespace = options.applierNamespace ?? APPLIER_NAMESPACES[applier];
    const place = {
      repository: repositoryName(repo),
      branch: git.branch,
      path: git.root,
      sidePaths: SIDE_FOLDERS.map(({ suffix }) => git.root + suffix),
      clustersPath: git.root + CLUSTERS_FOLDER.suffix,
    };
    const input = await readCluster(
      client,
      options,
      log,
      verdictKinds(applier).map((kind) => ({ kind, namespace })),
    );
    return new ApplierReader(applier, namespace, place, options.split === 'namespace', input, git);
  }

  /** Follows the applier until `signal` aborts, and calls `onNews` whenever a verdict changes. */
  watch(signal: AbortSignal, onNews: () => void): Promise<void> {
    this.input.store.onChange = () => {
      if (this.listen()) onNews();
    };
    return this.input.watch(signal);
  }

  /** The destination must have been refreshed. */
  async feedback(): Promise<Feedback> {
    if (this.latest) return this.latest;
    const { heard } = this;
    const problems = [...heard.problems];
    const filesAt = async (
      commit: string | undefined,
      { name, folders }: Verdict,
    ): Promise<OutputFiles | undefined> => {
      const own = folders?.flatMap((folder) => outputPathOf(this.place.path, folder) ?? []);
      try {
        return commit === undefined ? undefined : await this.commits.at(commit, own);
      } catch (error) {
        if (!(error instanceof DeriveError)) throw error;
        problems.push(`the commit that ${name} names cannot be read: ${error.message}`);
        return undefined;
      }
    };
    const verdicts: VerdictOnFiles[] = [];
    for (const verdict of heard.verdicts) {
      const [appliedFiles, triedFiles] = [
        await filesAt(verdict.applied, verdict),
        await filesAt(verdict.tried, verdict),
      ];
      const cluster = clusterOfPath(outputPathOf(this.place.path, verdict.path) ?? '');
      verdicts.push({ ...verdict, cluster, appliedFiles, triedFiles });
    }
    this.commits.sweep();
    const feedback = { root: this.place.path, verdicts, roots: heard.roots, problems };
    if (heard === this.heard && problems.length === heard.problems.length) this.latest = feedback;
    return feedback;
  }

  /** Reads the store, and says whether there is news. */
  private listen(): boolean {
    this.input.store.takeChanges();
    const heard = this.read();
    if (sameJson(heard, this.heard)) return false;
    this.heard = heard;
    this.latest = undefined;
    return true;
  }

  private read(): Heard {
    const { applier, namespace, place } = this;
    const { store } = this.input;
    const kinds = verdictKinds(applier);
    for (const { id } of kinds) {
      const known = store.stateOf(id);
      if (known.state === 'unreadable') return { verdicts: [], problems: [known.reason] };
      if (known.state === 'not-installed')
        return { verdicts: [], problems: [`the cluster does not serve ${id}; check --applier`] };
    }
    const roots = rootsIn(store, applier, { ...place, path: place.path + UNITS_FOLDER.suffix });
    const earlier = new Map(this.heard.verdicts.map((verdict) => [verdict.name, verdict]));
    const verdicts = verdictsIn(store, applier, place, roots.length > 0).map((verdict) =>
      withMemory(verdict, earlier.get(verdict.name)),
    );
    const missing =
      `no ${kinds[0].kind} in the namespace ${namespace} applies ${place.path} from the branch ${place.branch} of ${place.repository}; ` +
      'create one, or check --applier-namespace';
    // With the split, the plan says what is missing.
    const isApplied =
      this.isSplit || verdicts.some(({ path }) => isWithin(path, place.path) || isWithin(place.path, path));
    return { verdicts, roots, problems: isApplied ? [] : [missing] };
  }
}
