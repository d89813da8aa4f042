// Keeps an Application or Kustomization for each unit. Three rules keep every object alive and none behind:
// a folder joins a unit only when nothing else applies it, it leaves only once its last object has been pruned,
// and what cannot be known changes nothing.
import {
  deleteAloneCommand,
  deleteUnitsCommand,
  spareObjectsCommand,
  unitKind,
  type Root,
} from '../../../appliers/units';
import { isWithin, type Verdict } from '../../../appliers/verdict';
import { messageOf } from '../../../errors';
import type { FileChange, OutputFiles } from '../../../output/destination';
import { CLUSTERS_PREFIX, isReadByApplier, locate, namespaceOfFolder, UNITS_FOLDER } from '../../../output/layout';
import { keepPath, keepText, foldersOfUnit, STOPPER_PATH, STOPPER_TEXT, unitPath } from '../../../output/unit-files';
import { verdictOn, verdictsOver, type Feedback } from '../../observe/feedback';
import type { Settings, UnitInfo } from '../../settings';
import type { Change } from '../plan';
import { Folders, type Folder } from '../../inventory/folders';
import { unitFileText, unitOf } from './unit-shapes';

export interface UnitInputs {
  /** The previous output. */
  readonly files: OutputFiles;
  /** Those of `files`, if they are at hand. */
  readonly folders?: Folders;
  /** What the round changes in it. */
  readonly changes: readonly FileChange[];
  readonly merged?: OutputFiles;
  readonly feedback?: Feedback;
  /** Without their `units`, the units stay as they are. */
  readonly settings: Settings;
  /** Whether a Namespace is output that the cluster does not have yet. */
  readonly isComing?: (namespace: string) => boolean;
}

export interface UnitPlan {
  readonly changes: readonly Change[];
  readonly problems: readonly string[];
  readonly warnings: readonly string[];
}

export function planUnits(inputs: UnitInputs): UnitPlan {
  const { files, changes, merged = files, feedback, settings } = inputs;
  const { folders: all = Folders.of(files) } = inputs;
  const hasUnits = settings.units?.split === true || Boolean(feedback?.roots?.length) || files.has(STOPPER_PATH);
  const [folders, strays] = all.after(files, changes, () => [all.survey(hasUnits), [...all.strays].sort()] as const);
  const texts = new Map<string, string | undefined>();
  const keep = ({ path, isEmpty }: Folder): unknown =>
    texts.set(keepPath(path), keepText(merged.get(keepPath(path)), isEmpty));
  // A cluster may pull its folder, so that is kept whether it has a unit or not.
  for (const folder of folders.values())
    if (folder.cluster !== undefined || files.has(keepPath(folder.path))) keep(folder);

  const units =
    settings.units && feedback?.roots && new Units({ ...inputs, merged, feedback }, folders, texts, all.unitPaths);
  for (const folder of units?.update() ?? []) keep(folder);
  const [stray] = settings.units?.split ? strays : [];
  const strayWarning = `${stray} is in no unit's folder, so nothing applies it; move it into one`;
  return {
    changes: [...texts]
      .filter(([path, text]) => files.get(path) !== text && files.get(path) !== null)
      .map(([path, text]) => ({ path, text, action: 'recorded', object: path })),
    problems: [...(units?.problems ?? [])],
    warnings: [...(units?.warnings ?? []), ...(stray ? [strayWarning] : [])],
  };
}

const MANIFESTS = 'apply what "cdk8s-derive manifests" prints';

/** The units of one round, where the applier's objects can be read. */
class Units {
  readonly problems = new Set<string>();
  readonly warnings = new Set<string>();
  /** The folders of each unit in git, by the path of its file. */
  private readonly written = new Map<string, readonly string[]>();
  /** The inverse. */
  private readonly holders = new Map<string, string>();

  constructor(
    private readonly inputs: UnitInputs & Required<Pick<UnitInputs, 'merged' | 'feedback'>>,
    private readonly folders: ReadonlyMap<string, Folder>,
    /** What files are to hold, where no text removes one. */
    private readonly texts: Map<string, string | undefined>,
    private readonly unitPaths: ReadonlySet<string>,
  ) {
    for (const path of unitPaths) {
      const applied = foldersOfUnit(inputs.files.get(path) ?? null);
      if (applied) this.written.set(path, applied);
      for (const folder of applied ?? []) this.holders.set(folder, path);
    }
  }

  /** Returns the folders that are in a unit. */
  update(): Folder[] {
    const { settings, feedback } = this.inputs;
    const split = settings.units?.split ?? false;
    const isOnHub = (folder: string): boolean => !folder.startsWith(CLUSTERS_PREFIX);
    if (!split && [...this.holders.keys()].some(isOnHub) && !this.isAppliedWhole()) {
      this.problems.add(
        `the output is split into units, which are left as they are; pass --split namespace or, to move back, ${MANIFESTS} without it`,
      );
      return [];
    }

    const candidates = [...this.folders.values()].filter(({ cluster }) =>
      cluster === undefined ? split : !this.pulls(cluster),
    );
    const root = this.root(split || candidates.some(({ isEmpty }) => !isEmpty));
    const wanted = root ? this.group(candidates, root) : new Map<string, never>();
    for (const [path, { unit, folders }] of wanted) if (root) this.write(path, unit, folders, root);
    for (const [path, folders] of this.written) {
      // Without a root, all that is known is that the hub's units have been replaced.
      const isUnwanted = root ? !wanted.has(path) : !split && folders.some(isOnHub);
      // Whatever applies a folder next would not prune an object that it has never applied.
      if (isUnwanted && !folders.some((folder) => this.isDraining(folder))) this.remove(path, folders);
    }
    this.releaseFolders(root !== undefined);
    if (root) this.texts.set(STOPPER_PATH, STOPPER_TEXT);
    else if (feedback.roots?.length === 0 && [...this.unitPaths].every((path) => path === STOPPER_PATH))
      this.texts.set(STOPPER_PATH, undefined);
    this.noteLeftovers();
    return [...wanted.values()].flatMap(({ folders }) => folders);
  }

  private pulls(cluster: string): boolean {
    return this.inputs.settings.targetClusters.get(cluster)?.pull ?? false;
  }

  private isAppliedWhole(): boolean {
    const { feedback } = this.inputs;
    return feedback.verdicts.some(({ path, folders }) => !folders && isWithin(feedback.root, path));
  }

  private root(isNeeded: boolean): Root | undefined {
    const { feedback, merged } = this.inputs;
    const { roots = [] } = feedback;
    const [root] = roots;
    const folder = feedback.root + UNITS_FOLDER.suffix;
    // An install that has no use for units may have a folder of that name for something else.
    if (!isNeeded && !merged.has(STOPPER_PATH) && !roots.some(({ skipsStopper }) => skipsStopper)) return undefined;
    // Until the folder is in git, one that was moved here fails for the lack of it, and so prunes nothing.
    const moved = roots.find(
      ({ skipsStopper, holdsOthers }) => !skipsStopper || (holdsOthers && !merged.has(STOPPER_PATH)),
    );
    if (moved) {
      const { applier, namespace, name } = moved;
      this.problems.add(
        `${unitKind(applier).kind}/${namespace}/${name} must not apply ${folder}, since it would delete all that it applied before; ` +
          `run ${deleteAloneCommand(applier, namespace, name)}, and ${MANIFESTS}`,
      );
    } else if (roots.length > 1) {
      this.problems.add(`${roots.map(({ name }) => name).join(' and ')} apply ${folder}; delete all but one`);
    } else if (!root) {
      const remedy = `${MANIFESTS} with --split, or with a cluster named in targetClusters`;
      if (isNeeded) this.problems.add(`no root applies ${folder}, so no unit is written; ${remedy}`);
    } else if (/^https?:\/\/[^/]*@/i.test(root.repo)) {
      this.problems.add(
        `the repository address of ${root.name} holds a credential, which units would copy to git; put it in a Secret`,
      );
    } else return root;
    return undefined;
  }

  /** The units that there should be now, by the path of their file. */
  private group(candidates: readonly Folder[], root: Root): Map<string, { unit: UnitInfo; folders: Folder[] }> {
    const { feedback, settings, isComing } = this.inputs;
    const wanted = new Map<string, { unit: UnitInfo; folders: Folder[] }>();
    for (const folder of candidates) {
      const unit = unitOf(folder, root, settings.units?.buckets);
      const [path, holder] = [unitPath(unit.name), this.holders.get(folder.path)];
      const rivals = verdictsOver(feedback, folder.path).filter((verdict) => refOf(verdict).name !== unit.name);
      for (const rival of rivals) if (!rival.folders) this.noteRival(rival);
      const stays = holder === path && (!folder.isEmpty || this.isDraining(folder.path));
      // A unit would fail until its Namespace has come, and hold up the others in its bucket.
      const joins = !holder && !folder.isEmpty && rivals.length === 0 && !isComing?.(namespaceOfFolder(folder.path));
      if (stays || joins) wanted.set(path, { unit, folders: [...(wanted.get(path)?.folders ?? []), folder] });
    }
    return wanted;
  }

  private write(path: string, unit: UnitInfo, folders: readonly Folder[], root: Root): void {
    const { files, feedback, settings } = this.inputs;
    if (files.has(path) && !this.written.has(path)) {
      this.problems.add(`the unit ${unit.name} cannot be written: ${path} is not ours; move it or delete it`);
      return;
    }
    const textFor = (all: readonly Folder[]): string =>
      unitFileText({ unit, folders: all, root, directory: feedback.root }, settings);
    try {
      // Another shard may have made the unit decrypt, for a Secret that only it reads.
      const mayDecrypt = folders.some(({ hasUnreadSecret }) => hasUnreadSecret);
      if (mayDecrypt && files.get(path) === textFor(folders.map((each) => ({ ...each, isEncrypted: true })))) return;
      this.texts.set(path, textFor(folders));
    } catch (error) {
      this.problems.add(`unitPatch fails for ${unit.name}, which stays as it is: ${messageOf(error)}`);
    }
  }

  /** The root prunes a unit whose file goes, and that must take no object along. */
  private remove(path: string, folders: readonly string[]): void {
    const harmful = folders
      .filter((folder) => this.folders.get(folder)?.isEmpty === false)
      .flatMap((folder) => verdictsOver(this.inputs.feedback, folder))
      .find((verdict) => verdict.cascades && unitPath(refOf(verdict).name) === path);
    if (!harmful) return void this.texts.set(path, undefined);
    const { namespace, name } = refOf(harmful);
    this.problems.add(
      `${harmful.name} is due to go, and stays since it would take its objects along; ` +
        `run ${spareObjectsCommand(harmful.applier, namespace, name)}`,
    );
  }

  /** Whether a folder has become empty, and its applier has not yet shown that it has applied that. */
  private isDraining(folder: string): boolean {
    const { feedback, merged } = this.inputs;
    const path = keepPath(folder);
    if (!this.folders.get(folder)?.isEmpty || !merged.has(path)) return false;
    const { appliedFiles, outage } = verdictOn(feedback, path) ?? {};
    const isInside = (each: string): boolean => each.startsWith(`${folder}/`) && isReadByApplier(each);
    if (appliedFiles && appliedFiles.get(path) === this.texts.get(path) && ![...appliedFiles.keys()].some(isInside))
      return false;
    if (outage) {
      const where = locate(feedback.root, folder);
      this.warnings.add(
        `${where} waits for its last objects to be pruned; if that cannot happen, delete the folder from git`,
      );
    }
    return true;
  }

  /** A folder is kept for as long as a unit in git or in the cluster names it, since that would fail without it. */
  private releaseFolders(hasRoot: boolean): void {
    const { feedback } = this.inputs;
    for (const { path, cluster, isEmpty } of this.folders.values()) {
      if (this.holders.has(path) || (cluster !== undefined && (!isEmpty || !hasRoot || this.pulls(cluster)))) continue;
      const isNamed = verdictsOver(feedback, path).some(({ folders }) => folders ?? cluster !== undefined);
      if (!isNamed) this.texts.set(keepPath(path), undefined);
    }
  }

  private noteRival(rival: Verdict): void {
    const { namespace, name } = refOf(rival);
    this.problems.add(
      `${rival.name} applies ${rival.path || 'the repository'}, so units cannot take over; ` +
        `delete it and keep its objects with ${deleteAloneCommand(rival.applier, namespace, name)}`,
    );
  }

  /** Units that have left git, and that their root is no longer there to prune. */
  private noteLeftovers(): void {
    const { verdicts, roots = [] } = this.inputs.feedback;
    for (const verdict of verdicts) {
      const { namespace, name } = refOf(verdict);
      if (!verdict.folders || this.written.has(unitPath(name)) || roots.some((root) => root.name === verdict.root))
        continue;
      this.problems.add(
        `units have outlived their root; delete them and keep their objects with ${deleteUnitsCommand(verdict.applier, namespace, verdict.root)}`,
      );
    }
  }
}

function refOf(verdict: Verdict): { namespace: string; name: string } {
  const [, namespace = '', name = ''] = verdict.name.split('/');
  return { namespace, name };
}
