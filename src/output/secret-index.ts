// The output's Secrets, grouped so that finding those near a new one takes no pass over the files.
import { posix } from 'node:path';
import { clusterOf, idOf, isSecret, type KubeObject } from '../kube/objects';
import { isEncrypted, type Encryption } from './encryption';
import type { OutputFile } from './generated-files';
import { clusterOfPath, hashedPath, isManifest } from './layout';

const SECRET_PATH = /\/secret\.[^/]*\.yaml$|\.(shares|checksum-key)$/;
/** So that many new Secrets, all refused, do not each read every file. */
const MAX_NEIGHBOURS = 20;

/** Which files count as neighbours. */
export type Among = 'encrypted' | 'all';

interface Place {
  /** Undefined outside the manifests. */
  readonly folder: string | undefined;
  readonly cluster: string | undefined;
  readonly rule: number;
}

export class SecretIndex {
  /** Sorted paths, so that the answers do not depend on the order in which files came. */
  private readonly groups = new Map<string, string[]>();
  private readonly keysByPath = new Map<string, string[]>();
  private readonly ruleNumbers = new Map<unknown, number>();

  constructor(
    private readonly encryption: Encryption | undefined,
    private readonly fileAt: (path: string) => OutputFile | undefined,
  ) {}

  /** Takes note that a file has come, changed or gone. */
  update(path: string): void {
    if (!SECRET_PATH.test(path)) return;
    this.remove(path);
    const file = this.fileAt(path);
    if (file?.type !== 'generated' || !isSecret(file.object)) return;
    const place = { folder: posix.dirname(path), cluster: clusterOfPath(path), rule: this.ruleOf(file.object) };
    const amongs: Among[] = isEncrypted(file.object) ? ['all', 'encrypted'] : ['all'];
    // Shares and checksum keys are only in the widest circle.
    const keys = amongs.flatMap((among) => circlesAround(place, among).slice(isManifest(path) ? 0 : -1));
    for (const key of keys) {
      const group = this.groups.get(key) ?? [];
      group.splice(positionIn(group, path), 0, path);
      this.groups.set(key, group);
    }
    this.keysByPath.set(path, keys);
  }

  /** The paths of the Secrets that say best who must read a new one at `path`. */
  near(secret: KubeObject, path: string, among: Among): string[] {
    const folder = isManifest(path) ? posix.dirname(hashedPath(idOf(secret))) : undefined;
    const circles = circlesAround({ folder, cluster: clusterOf(secret), rule: this.ruleOf(secret) }, among);
    const nearest = circles.map((key) => this.groups.get(key)).find(Boolean);
    return nearest?.slice(0, MAX_NEIGHBOURS) ?? [];
  }

  private remove(path: string): void {
    for (const key of this.keysByPath.get(path) ?? []) {
      const group = this.groups.get(key) ?? [];
      group.splice(positionIn(group, path), 1);
      if (group.length === 0) this.groups.delete(key);
    }
    this.keysByPath.delete(path);
  }

  private ruleOf(secret: KubeObject): number {
    const rule = this.encryption?.ruleFor?.(secret);
    const number = this.ruleNumbers.get(rule) ?? this.ruleNumbers.size;
    this.ruleNumbers.set(rule, number);
    return number;
  }
}

/** The keys of groups, the narrowest first: those of a rule and folder, of a rule, of a cluster, and all. */
function circlesAround({ folder, cluster, rule }: Place, among: Among): string[] {
  return [[cluster, rule, folder], [cluster, rule], [cluster], []].map((circle) => JSON.stringify([among, ...circle]));
}

/** Where a path is, or belongs, among sorted ones. */
function positionIn(paths: readonly string[], path: string): number {
  let [low, high] = [0, paths.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((paths[middle] ?? '') < path) low = middle + 1;
    else high = middle;
  }
  return low;
}
