// A kept value may be in use, so a Secret goes back around it. So does whatever may have been made from one.
import { own } from '../../json';
import type { Secret } from '../../kube/core';
import { isSecret, type KubeObject } from '../../kube/objects';
import type { GeneratedFile } from '../../output/generated-files';
import { differOnlyInKeptKeys, keptKeysIn } from '../../output/kept-keys';
import { isRotated, keptVersionOf, withKeptVersions } from '../../output/kept-versions';
import type { PinContext } from './context';

/** A shorter value may be part of another by chance. */
const MIN_LENGTH = 8;

/** A Secret's file then and now. */
type Pair = readonly [old: GeneratedFile, present: GeneratedFile];
/** By a kept value of that time, the present one. Each character stands for a byte. */
type Rotations = ReadonlyMap<string, string>;

export interface Merged {
  readonly secret: KubeObject;
  /** Whether a value stays that is not kept itself. */
  readonly isPartial: boolean;
}

export class KeptValues {
  /** Another source may have read a value and put it in a Secret of its own, so these count for all. */
  private readonly rotated: readonly Pair[];
  private everywhere?: Promise<Rotations>;

  constructor(
    private readonly context: Pick<PinContext, 'past' | 'present'>,
    private readonly open: (file: GeneratedFile) => Promise<Secret>,
  ) {
    this.rotated = this.pairsAmong(context.present.manifests).filter(([old, now]) => isRotated(old.object, now.object));
  }

  /** An earlier version of a Secret with today's values. Undefined if none can differ, which it takes no key to see. */
  async merged(old: GeneratedFile, present: GeneratedFile | undefined): Promise<Merged | undefined> {
    const pairs = this.pairsAmong(this.context.present.of(old.provenance.source));
    if (pairs.length + this.rotated.length + keptKeysOf(present).length === 0) return undefined;
    const [before, now] = [await this.open(old), present && (await this.open(present))];
    const ofSource = await this.rotationsIn(pairs);
    const rotations = [...ofSource, ...(await (this.everywhere ??= this.rotationsIn(this.rotated)))];
    const renewed = (text: string): string =>
      rotations.reduce(
        (all, [from, to]) => (from.length >= MIN_LENGTH && all.includes(from) ? all.split(from).join(to) : all),
        text,
      );

    const [data, kept] = [{ ...before.data }, keptKeysOf(present)];
    // Nothing shows whether a value is a hash of the old password.
    const isStale = ofSource.size > 0 || Object.values(data).some((each) => renewed(bytes(each)) !== bytes(each));
    let isPartial = false;
    for (const [key, value] of isStale ? Object.entries(data) : []) {
      const restored = Buffer.from(renewed(bytes(value)), 'latin1').toString('base64');
      data[key] = own(now?.data, key) ?? restored;
      isPartial ||= data[key] !== restored && !kept.includes(key);
    }
    for (const [key, value] of Object.entries(now?.data ?? {})) if (kept.includes(key)) data[key] = value;
    const versions = Object.keys(data).map((key) => ({
      key,
      version: keptVersionOf(now && kept.includes(key) ? now : before, key),
    }));
    const secret: Secret = { ...before, data: versions.length > 0 ? data : undefined };
    return { secret: withKeptVersions(secret, versions), isPartial };
  }

  /** Those of the Secrets with kept values whose files have changed. */
  private pairsAmong(files: readonly GeneratedFile[]): Pair[] {
    return files.flatMap((present): Pair[] => {
      const old = keptKeysOf(present).length > 0 ? this.context.past.versionOf(present) : undefined;
      return old && !differOnlyInKeptKeys(old.text, present.text) ? [[old, present]] : [];
    });
  }

  private async rotationsIn(pairs: readonly Pair[]): Promise<Rotations> {
    const rotations = new Map<string, string>();
    for (const [old, present] of pairs) {
      const [before, now] = [await this.open(old), await this.open(present)];
      for (const key of keptKeysOf(present)) {
        const [from, to] = [own(before.data, key), own(now.data, key)];
        if (from !== undefined && to !== undefined && from !== to) rotations.set(bytes(from), bytes(to));
      }
    }
    return rotations;
  }
}

/** Where a Secret's file does not say which keys are kept, any may be. */
export function keptKeysOf(file: GeneratedFile | undefined): string[] {
  if (!file || !isSecret(file.object)) return [];
  return keptKeysIn(file.text) ?? Object.keys((file.object as Secret).data ?? {});
}

function bytes(base64: string): string {
  return Buffer.from(base64, 'base64').toString('latin1');
}
