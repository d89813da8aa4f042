// Which unit a folder belongs to, and that unit's file.
import { FIXED_UNIT_FIELDS, shapeProblem, unitObjects, type Root } from '../../../appliers/units';
import { DeriveError } from '../../../errors';
import { asJson, isRecord, own, sameJson } from '../../../json';
import { objectProblems } from '../../../kube/checks/checks';
import { mergePatched } from '../../../kube/patches/merge-patch';
import { dnsLabelProblem } from '../../../kube/names';
import type { KubeObject } from '../../../kube/objects';
import { CLUSTER_FOLDER, locate, namespaceOfFolder, shortHash, UNITS_FOLDER } from '../../../output/layout';
import { unitText } from '../../../output/unit-files';
import { sealsFor, type Settings, type UnitInfo } from '../../settings';
import type { Folder } from '../../inventory/folders';

export function unitOf({ path, cluster }: Folder, root: Root, buckets: number | undefined): UnitInfo {
  if (cluster !== undefined) return { name: nameOf(root, `to-${cluster}`), cluster };
  if (path === CLUSTER_FOLDER) return { name: nameOf(root, 'cluster-scoped') };
  const namespace = namespaceOfFolder(path);
  if (buckets === undefined) return { name: nameOf(root, `ns-${namespace}`), namespace };
  const bucket = (parseInt(shortHash(path), 16) % buckets) + 1;
  // With another number of buckets they are other units, which take over when the old ones have gone.
  return { name: nameOf(root, `bucket-${bucket}-of-${buckets}`), bucket };
}

/**
 * Flux puts the name in a label, so it has at most 63 characters. One that looks as if it ended in a hash gets a hash
 * too, or a namespace could be named so as to take over the unit of another.
 */
function nameOf(root: Root, what: string): string {
  const install = root.name.endsWith(UNITS_FOLDER.suffix) ? root.name.slice(0, -UNITS_FOLDER.suffix.length) : root.name;
  const name = `${install}-${what}`;
  if (!dnsLabelProblem(name) && !/-[\da-f]{10}$/.test(name)) return name;
  const plain = name.toLowerCase().replace(/[^a-z0-9-]/g, '-');
  return `${plain.slice(0, 52)}-${shortHash(name)}`;
}

export interface Shape {
  readonly unit: UnitInfo;
  readonly folders: readonly Folder[];
  readonly root: Root;
  /** Where the output directory is in the repository. */
  readonly directory: string;
}

interface Rendered {
  readonly from: unknown;
  readonly text: string;
}

/** The last file of each unit. */
const rendered = new WeakMap<Settings, Map<string, Rendered>>();

/** Throws if the user's patch does. */
export function unitFileText({ unit, folders, root, directory }: Shape, settings: Settings): string {
  const names = folders.map(({ path }) => path).sort();
  const { encrypts = false, patch } = settings.units ?? {};
  // After a move to sealed Secrets, the applier goes on decrypting for as long as one is not sealed.
  const decrypt = (encrypts && !sealsFor(settings, unit.cluster)) || folders.some(({ isEncrypted }) => isEncrypted);
  const known = rendered.get(settings) ?? new Map<string, Rendered>();
  const [from, last] = [[unit, names, root, directory, decrypt], known.get(unit.name)];
  if (last && sameJson(last.from, from)) return last.text;

  const [object, ...others] = unitObjects(root, {
    name: unit.name,
    cluster: unit.cluster,
    isBucket: unit.bucket !== undefined,
    paths: names.map((name) => locate(directory, name)) as [string],
    decrypt,
  });
  const text = unitText(names, [patched(object, patch?.(unit), unit), ...others]);
  rendered.set(settings, known.set(unit.name, { from, text }));
  return text;
}

function patched(object: KubeObject, patch: unknown, { cluster }: UnitInfo): KubeObject {
  if (patch === undefined) return object;
  const isMergePatch = isRecord(patch) && !('then' in patch);
  if (!isMergePatch || Object.keys(patch).some((key) => key !== 'metadata' && key !== 'spec')) {
    throw new DeriveError('it must return nothing, or an object with only "metadata" and "spec"');
  }
  const result = mergePatched(asJson(object), asJson(patch)) as KubeObject;
  const at = (value: unknown, field: readonly string[]): unknown =>
    field.reduce((parent, key) => (isRecord(parent) ? own(parent, key) : undefined), value);
  const fixed = FIXED_UNIT_FIELDS.find((field) => !sameJson(at(object, field), at(result, field)));
  if (fixed) throw new DeriveError(`it changes ${fixed.join('.')}, which units rely on; leave that out`);
  const problem = shapeProblem(result, cluster) ?? objectProblems(result)[0];
  if (problem) throw new DeriveError(problem);
  return result;
}
