// `keepSecret`: a value that is made once, and from then on found in the previous output or in the cluster.
import { isUtf8 } from 'node:buffer';
import { randomInt } from 'node:crypto';
import type { Awaitable, SecretKeyRef } from '../../api/context';
import type { Outcome } from '../../api/outcomes';
import { DeriveError } from '../../errors';
import { own } from '../../json';
import { Secret } from '../../kube/core';
import { ClearText, type GuardedValue } from '../../kube/secrets/leaks';
import { displayName, inCluster, refKey, type OutputRef } from '../../kube/objects';
import { rememberValue } from '../../kube/secrets/redact';
import { keptVersionOf } from '../../output/kept-versions';
import type { Emitted } from '../emitted';
import { InvalidOutput } from './hook-error';

const ALPHABET = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789';

export function randomSecret(): string {
  return Array.from({ length: 32 }, () => ALPHABET[randomInt(ALPHABET.length)]).join('');
}

/** A value that has been handed out. */
interface Kept {
  readonly ref: SecretKeyRef;
  readonly value: string;
  readonly isNew: boolean;
  /** What it was made for, if the generator passes a `version`. */
  readonly version?: string;
}

/** Those of one run. */
export class KeptSecrets {
  private readonly kept: Kept[] = [];
  /** By Secret and key, so that asking twice does not make two values. */
  private readonly asked = new Map<string, Promise<string>>();

  constructor(private readonly copiesOf: (ref: SecretKeyRef) => AsyncIterable<Secret | undefined>) {}

  get values(): string[] {
    return this.kept.map(({ value }) => value);
  }

  get guarded(): GuardedValue[] {
    return this.kept.map(guardedValueOf);
  }

  /** The keys of one Secret that have been asked for so far. */
  keysOf(secret: OutputRef): { key: string; version?: string }[] {
    return this.kept.flatMap(({ ref, version }) => (nameOf(ref) === nameOf(secret) ? { key: ref.key, version } : []));
  }

  keep(ref: SecretKeyRef, make: () => Awaitable<string>): Promise<string> {
    const id = JSON.stringify([ref.cluster, refKey(ref), ref.key]);
    const value = this.asked.get(id) ?? this.findOrMake(ref, make);
    this.asked.set(id, value);
    return value;
  }

  /** Notes the kept keys on each Secret. A value that is not put where it is looked for would be made anew in every run. */
  storedIn(emitted: readonly Emitted[], { outcome }: Outcome): Emitted[] {
    const secrets = emitted.filter(({ role, kindId }) => role === 'object' && kindId === Secret.id);
    const keys = new Map<Emitted, string[]>();
    for (const kept of this.kept) {
      const { ref, value, isNew } = kept;
      const home = secrets.find((each) => each.ref === refKey(ref) && each.cluster === ref.cluster);
      if (home && own(valuesOf(home), ref.key) === value) keys.set(home, [...(keys.get(home) ?? []), ref.key].sort());
      // A run that waits may not have got as far as its Secret, whose file then stays as it is.
      else if (home || outcome !== 'waiting' || (isNew && holderOf(kept, secrets)))
        throw misplaced(kept, home, secrets);
    }
    return emitted.map((each) => (keys.has(each) ? { ...each, keptKeys: keys.get(each) } : each));
  }

  /** A copy for another version is passed over. An older one may fit again, if the rotation was never applied. */
  private async find(ref: SecretKeyRef): Promise<{ kept?: string; version?: string }> {
    const wanted = 'version' in ref ? String(ref.version ?? '') : undefined;
    let isFirst = true;
    for await (const copy of this.copiesOf(ref)) {
      const kept = own(copy?.data, ref.key);
      if (!copy || kept === undefined) continue;
      const version = keptVersionOf(copy, ref.key);
      if (!wanted || version === wanted || (isFirst && version === undefined))
        return { kept, version: version ?? wanted };
      isFirst = false;
    }
    return { version: wanted };
  }

  private async findOrMake(ref: SecretKeyRef, make: () => Awaitable<string>): Promise<string> {
    const { kept, version } = await this.find(ref);
    const bytes = kept === undefined ? undefined : Buffer.from(kept, 'base64');
    if (bytes && !isUtf8(bytes)) {
      throw new DeriveError(
        `the key ${ref.key} of Secret/${refKey(ref)} holds bytes that are no UTF-8 text, and keepSecret returns text; ` +
          'read it with "previous" or "get", and copy its base64 into "data"',
      );
    }
    const value: unknown = bytes ? bytes.toString() : await make();
    if (typeof value !== 'string') {
      throw new DeriveError(`the value that keepSecret made for the key ${ref.key} is not a string; convert it to one`);
    }
    this.kept.push({ ref, value, isNew: !bytes, version });
    rememberValue(value);
    return value;
  }
}

function guardedValueOf({ ref, value }: Kept): GuardedValue {
  return { name: `the kept key ${ref.key} of ${nameOf(ref)}`, bytes: Buffer.from(value) };
}

function nameOf(ref: OutputRef): string {
  return inCluster(ref.cluster, `Secret/${refKey(ref)}`);
}

function valuesOf({ object }: Emitted): Record<string, string> {
  const entries = Object.entries((object as Secret).data ?? {});
  return Object.fromEntries(entries.map(([key, base64]) => [key, Buffer.from(base64, 'base64').toString()]));
}

/** Where a kept value has been put, as in `Secret/shop/db: data.url`. */
function holderOf(kept: Kept, secrets: readonly Emitted[]): string | undefined {
  const texts = new ClearText(secrets.map((each) => [displayName(each.object), { data: valuesOf(each) }]));
  return texts.placesOf(guardedValueOf(kept))[0];
}

function misplaced(kept: Kept, home: Emitted | undefined, secrets: readonly Emitted[]): InvalidOutput {
  const { ref } = kept;
  const namesake = home ? undefined : secrets.find((each) => each.ref === refKey(ref));
  if (namesake) {
    const remedy = namesake.cluster ? `pass it { cluster: '${namesake.cluster}' }` : 'leave its "cluster" out';
    return new InvalidOutput(
      `keepSecret names ${nameOf(ref)}, and the output has ${displayName(namesake.object)}; ${remedy}`,
    );
  }
  const holder = holderOf(kept, secrets);
  const names = secrets.map(({ object }) => displayName(object)).join(', ');
  const found = holder
    ? `its value is in ${holder}`
    : `the output has ${home ? 'another value or none there' : names || 'no Secret'}`;
  return new InvalidOutput(
    `keepSecret names the key ${ref.key} of ${nameOf(ref)}, but ${found}, so it would change with every run; ` +
      'put it, unchanged, under that key of a Secret with that metadata.name',
  );
}
