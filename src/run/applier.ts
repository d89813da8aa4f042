// Reads what Argo CD or Flux says of the output, and fetches the commits that it speaks of.
import type { ApplierName } from '../appliers/applier';
import { isCertain, overlaps } from '../appliers/place';
import { repositoryId } from '../appliers/repository';
import type { MissingSetting } from '../appliers/settings';
import { isWithin, type Verdict } from '../appliers/verdict';
import { countingOf, verdictKinds, type Place, type Reading } from '../appliers/verdicts';
import type { ClusterClient } from '../cluster/client';
import { checkUnitOptions } from '../config/options';
import type { Options } from '../config/resolve';
import type { Feedback, VerdictOnFiles } from '../engine';
import { DeriveError } from '../errors';
import type { GitDestination } from '../git/git-destination';
import { sameJson } from '../json';
import { listed } from '../listing';
import type { Log } from '../log';
import type { OutputFiles } from '../output/destination';
import { clusterOfPath, CLUSTERS_FOLDER, outputPathOf, SIDE_FOLDERS, UNITS_FOLDER } from '../output/layout';
import { ApplierSearch } from './applier-search';
import { CommitFiles } from './commit-files';
import type { OpenDestination } from './destination';
import { needsOf } from './folder-needs';
import { OurBranch } from './our-branch';

/** Its warnings include the settings that it lacks. */
interface CheckedVerdict extends Verdict {
  /** Those of the warnings that `doctor` fails for. */
  readonly graveWarnings: readonly string[];
}

type Heard = Pick<Feedback, 'problems' | 'roots'> & { readonly verdicts: readonly CheckedVerdict[] };

export interface CheckedFeedback extends Feedback {
  readonly verdicts: readonly (VerdictOnFiles & CheckedVerdict)[];
}

export class ApplierReader {
  private ours: readonly Reading[] = [];
  /** The applier that was last found. If its objects can no longer be read, that is a problem. */
  private found?: ApplierName;
  private latest?: { readonly heard: Heard; readonly feedback: CheckedFeedback };
  private readonly commits = new CommitFiles((commit) => this.git.readAt(commit));
  private readonly branch: OurBranch;

  private constructor(
    private readonly options: Options,
    private readonly named: ApplierName | undefined,
    private readonly place: Place,
    private readonly search: ApplierSearch,
    private readonly git: GitDestination,
    private readonly log: Log,
  ) {
    this.branch = new OurBranch(git);
  }

  /** Undefined with `--applier none`, or unless the input is a cluster and the output a repository. */
  static async open(
    options: Options,
    { git }: OpenDestination,
    client: ClusterClient | undefined,
    log: Log,
  ): Promise<ApplierReader | undefined> {
    checkUnitOptions(options);
    const { applier, applierNamespace: namespace, repo } = options;
    if (applier === 'none' || !client || !git || repo === undefined) return undefined;
    const place = {
      repository: repo,
      branch: git.branch,
      path: git.root,
      sidePaths: SIDE_FOLDERS.map(({ suffix }) => git.root + suffix),
      clustersPath: git.root + CLUSTERS_FOLDER.suffix,
      unitsPath: git.root + UNITS_FOLDER.suffix,
    };
    const search = await ApplierSearch.start({ client, place, applier, namespace, log });
    return new ApplierReader(options, applier, place, search, git, log);
  }

  /** Follows the applier until `signal` aborts, and calls `onNews` whenever a verdict may have changed. */
  watch(signal: AbortSignal, onNews: () => void): Promise<void> {
    return this.search.watch(signal, () => this.ours.length > 0, onNews);
  }

  /** Undefined if no applier has been named, and none is found. The destination must have been refreshed. */
  async feedback(): Promise<CheckedFeedback | undefined> {
    const heard = await this.listen();
    if (!heard) return undefined;
    if (this.latest && sameJson(heard, this.latest.heard)) return this.latest.feedback;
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
    const verdicts: (VerdictOnFiles & CheckedVerdict)[] = [];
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
    this.latest = problems.length === heard.problems.length ? { heard, feedback } : undefined;
    return feedback;
  }

  private async listen(): Promise<Heard | undefined> {
    const { named, place, search, options } = this;
    const ours = await this.findOurs();
    const expected = named ?? this.found;
    const problem = expected && ours.length === 0 ? search.problemOf(expected) : undefined;
    if (problem) return { verdicts: [], problems: [problem] };
    if (ours[0] && !expected) this.log.info(`Reading the verdicts of ${listed(ours.map(({ name }) => name))}`);
    this.found = ours[0]?.applier;
    if (!named && !this.found) return undefined;

    const verdicts = ours.flatMap(({ verdicts, lacks }) =>
      verdicts.map((verdict) => {
        const needs = lacks.length > 0 && needsOf(verdict.path, this.git, options);
        // A failure that names no commit is of ours or of one before it.
        const tried = verdict.tried ?? (verdict.isUnexplained ? this.git.commit : undefined);
        return withMissing({ ...verdict, tried }, needs ? lacks.filter(({ matters }) => matters(needs)) : []);
      }),
    );
    const roots = ours.flatMap(({ root }) => root ?? []);
    // `--split` needs `--applier`, so a run with neither leaves the units of a split output alone.
    if (!named)
      return {
        verdicts,
        roots: verdicts.some((each) => each.folders && isWithin(each.path, place.path)) ? undefined : roots,
        problems: [],
      };
    // With the split, the plan says what is missing.
    const isApplied = options.split === 'namespace' || verdicts.some(({ path }) => overlaps(path, place.path));
    return { verdicts, roots, problems: isApplied ? [] : [this.describeAbsence(named)] };
  }

  /** While git cannot be read, an applier stays ours or another's. */
  private async findOurs(): Promise<readonly Reading[]> {
    const { readings } = this.search;
    const onBranch = await this.branch.among(readings).catch((error: unknown) => {
      if (!(error instanceof DeriveError)) throw error;
      return readings.filter(
        ({ remote }) => isCertain(remote) || this.ours.some((each) => sameJson(each.remote, remote)),
      );
    });
    return (this.ours = countingOf(onBranch, this.place));
  }

  private describeAbsence(applier: ApplierName): string {
    const { path, branch, repository } = this.place;
    const namespace = this.search.namespaceOf(applier);
    const [where, remedy] = namespace ? [` in the namespace ${namespace}`, ', or check --applier-namespace'] : ['', ''];
    return `no ${verdictKinds(applier)[0].kind}${where} applies ${path} from the branch ${branch} of ${repositoryId(repository)}; create one${remedy}`;
  }
}

function withMissing(verdict: Verdict, missing: readonly MissingSetting[]): CheckedVerdict {
  const warnings = [...verdict.warnings, ...missing.map(({ message }) => message)];
  return { ...verdict, warnings, graveWarnings: missing.flatMap(({ isGrave, message }) => (isGrave ? message : [])) };
}
