// From git to the clusters: the kit's appliers, one for the whole output or one for each unit, and their root.
import { isPassedOver } from '../../src/appliers/steering';
import type { Feedback } from '../../src/engine';
import { clusterOfPath, locate, UNITS_PREFIX } from '../../src/output/layout';
import { isLeaving } from '../../src/output/leaving';
import { foldersOfUnit, unitFolderOf } from '../../src/output/unit-files';
import type { Applier, Revision } from '../../src/testing/appliers/applier';
import { ArgoCd } from '../../src/testing/appliers/argo-cd';
import { Flux } from '../../src/testing/appliers/flux';
import type { MemoryCluster } from '../../src/testing/memory-cluster';
import type { Json } from '../support/api-client';
import type { Features } from './features';
import { ROOT } from './git-host';
import type { Commit } from './repository';
import { CONTENT, ROLE } from './wants';

const ROOT_NAME = 'derive-units';
const HAZARDS = { 'restored owners': 'restoresOwners', cascades: 'cascades' } as const;
const REPO = 'https://example.com/derived.git';

interface Unit {
  readonly applier: Applier;
  /** Undefined for the hub's whole output. */
  readonly folders?: readonly string[];
  /** Whether the sidecar reads its verdict. */
  readonly isHeard: boolean;
  /** The commit of its last sync, and the rest of that sync if it has stopped halfway. */
  revision?: Revision;
  rest?: Iterator<void>;
}

export class Delivery {
  /** The commit that the appliers have fetched. */
  commit?: Commit;
  isEuReachable = true;
  isGlitching = false;
  /** By name. */
  private readonly units = new Map<string, Unit>();
  private readonly roots;
  private heard?: Feedback;

  constructor(
    private readonly features: Features,
    /** The hub's is under undefined. */
    private readonly clusters: ReadonlyMap<string | undefined, MemoryCluster>,
  ) {
    const reads = features.includes('verdicts');
    if (!features.includes('units')) this.add('derive', undefined, reads);
    // `us` always pulls. `eu` gets a unit from the sidecar, if that reads the applier.
    for (const target of clusters.keys())
      if (target === 'us' || (target && !reads)) this.add(target, [`_clusters/${target}`], false);
    const source = { apiVersion: 'v1', kind: 'GitRepository', metadata: { name: 'derive' }, spec: { url: REPO } };
    const root = { name: ROOT_NAME, namespace: 'cd', repo: REPO, skipsStopper: true, holdsOthers: false };
    const own = features.includes('flux') ? { applier: 'flux', source } : { applier: 'argo-cd', branch: 'main' };
    this.roots = features.includes('units') || clusters.size > 1 ? [{ ...root, ...own }] : [];
  }

  /** The same object for as long as nothing in it changes. */
  get feedback(): Feedback | undefined {
    if (!this.features.includes('verdicts')) return undefined;
    const verdicts = [...this.units.values()].flatMap(({ applier, isHeard }) => (isHeard ? applier.verdict : []));
    const known = this.heard?.verdicts;
    if (known?.length !== verdicts.length || verdicts.some((each, i) => each !== known[i]))
      this.heard = { root: ROOT, verdicts, roots: this.roots, problems: [] };
    return this.heard;
  }

  /** Whether whoever applies a path has finished a sync of this commit, and will see no earlier one. */
  hasSynced(path: string, commit: Commit): boolean {
    const unit = [...this.units.values()].find(({ folders }) => isIn(path, folders));
    return this.commit === commit && unit?.revision?.id === commit.id && !unit.rest && unit.applier.isReachable;
  }

  /** Whether its last sync had a file as this commit has it, and succeeded. */
  hasApplied(path: string, { files }: Commit): boolean {
    const { applier, revision, rest } = [...this.units.values()].find(({ folders }) => isIn(path, folders)) ?? {};
    if (!revision) return !files.has(path);
    const isSame = [revision, this.commit].every((each) => each.files.get(path) === files.get(path));
    return isSame && !rest && applier.verdict.applied === revision.id;
  }

  get isHalfway(): boolean {
    return [...this.units.values()].some(({ rest }) => rest);
  }

  /** Ends the syncs that have stopped halfway. If there is none, each applier syncs, or with `halfway` begins to. */
  sync(halfway = false): void {
    const resumes = this.isHalfway;
    if (!resumes && this.commit) this.syncRoot();
    for (const unit of this.units.values()) {
      const revision = !resumes && this.commit && this.revisionFor(unit);
      if (revision) {
        unit.applier.isReachable = this.isEuReachable || unit.folders?.[0] !== '_clusters/eu';
        unit.rest = unit.applier.syncInSteps((unit.revision = revision));
      }
      while (unit.rest) {
        if (unit.rest.next().done) unit.rest = undefined;
        if (halfway) break;
      }
    }
  }

  /** The root creates and prunes the units, which take none of their objects along. */
  private syncRoot(): void {
    const written = new Map<string, string[]>();
    for (const [path, text] of this.commit.files) {
      const folders = (path.startsWith(UNITS_PREFIX) && foldersOfUnit(text)) || [];
      if (folders.length > 0) written.set(path.slice(UNITS_PREFIX.length, -'.yaml'.length), [...folders]);
    }
    for (const [name, { applier }] of this.units)
      if (applier.verdict.root && !written.has(name)) this.units.delete(name);
    for (const [name, folders] of written) {
      const unit = this.units.get(name);
      if (!unit) this.add(name, folders, true, ROOT_NAME);
      else if (unit.folders.join() !== folders.join()) this.widen(unit, folders);
    }
  }

  /** A bucket gets other folders. */
  private widen(unit: Unit, folders: string[]): void {
    Object.assign(unit, { folders, revision: undefined });
    unit.applier.verdict = { ...unit.applier.verdict, folders: folders.map((each) => locate(ROOT, each)) };
  }

  /** Neither applier does anything while its folder is missing. */
  private revisionFor({ folders, revision }: Unit): Revision | undefined {
    const { id, files, entries } = this.commit;
    if (revision?.id === id) return revision;
    const own = [...files].filter(([path]) => isIn(path, folders));
    const manifests = [...entries.values()]
      .filter(({ path }) => isIn(path, folders))
      .sort((a, b) => (a.path < b.path ? -1 : 1));
    if (own.length === 0) return undefined;
    return { id, files: folders ? new Map(own) : files, manifests: manifests.map(({ manifest }) => manifest) };
  }

  private add(name: string, folders: string[] | undefined, isHeard: boolean, root?: string): void {
    const isFlux = this.features.includes('flux');
    const [path, target] = folders ? [locate(ROOT, folders[0]), clusterOfPath(folders[0])] : [ROOT];
    const props = {
      name: `${isFlux ? 'Kustomization' : 'Application'}/cd/${name}`,
      path,
      cluster: target,
      root,
      hazards: this.features.flatMap((each) => HAZARDS[each] ?? []),
      folders: root && folders.map((each) => locate(ROOT, each)),
    };
    const applier = new (isFlux ? Flux : ArgoCd)(this.clusters.get(target), props);
    if (applier instanceof ArgoCd && this.features.includes('restored owners')) applier.ignored = [];
    if (isHeard && this.features.includes('unnamed failures'))
      applier.stumblesOn = (manifests) =>
        this.isGlitching || manifests.some((each) => !isPassedOver(each) && !isLeaving(each) && isStumbledOn(each))
          ? 'it is odd'
          : undefined;
    this.units.set(name, { applier, folders, isHeard });
  }
}

/** With unnamed failures, an applier fails on any commit that has such an object. */
export function isStumbledOn({ metadata: { annotations = {} } }: Json): boolean {
  return annotations[ROLE] === 'config' && annotations[CONTENT].startsWith('3');
}

function isIn(path: string, folders: readonly string[] | undefined): boolean {
  return folders ? folders.includes(unitFolderOf(path)) : !clusterOfPath(path) && !path.startsWith(UNITS_PREFIX);
}
