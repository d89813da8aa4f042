// The keys behind `cluster.checksum`. Each generator has a random one, which is kept in git, encrypted like a Secret.
// It does not depend on the age keys, so changing those changes no checksum and restarts no pod.
import { namesOf } from '../../api/define';
import type { SecretKeyRef } from '../../api/context';
import type { Generator } from '../../api/generator';
import type { Secret } from '../../kube/core';
import { damagedError } from '../../output/generated-files';
import { checksumKeyPath } from '../../output/layout';
import type { PreviousOutput } from '../../output/previous-output';
import { ALL_SOURCES, annotationsFor } from '../../output/provenance';
import { hasStandIns } from '../../output/stand-ins';

const FIELD = 'checksum-key';

export interface ChecksumKey {
  readonly key: string;
  readonly path: string;
  readonly text: string;
  /** A preview has made it up, since it cannot open the file. */
  readonly isStandIn?: boolean;
}

export class ChecksumKeys {
  /** The key that each generator last used. If its file is missing, it is written. */
  private readonly used = new Map<Generator, ChecksumKey>();
  private readonly making = new Map<Generator, Promise<ChecksumKey>>();

  constructor(
    private readonly previous: PreviousOutput,
    private readonly newSecret: (ref: SecretKeyRef) => string,
    private readonly encrypt: (secret: Secret) => Promise<string>,
  ) {}

  static pathsOf(generator: Generator): string[] {
    return namesOf(generator).map(checksumKeyPath);
  }

  /** Throws if the key's file cannot be read, or a new one cannot be encrypted. */
  async keyOf(generator: Generator): Promise<string> {
    const found = (await this.read(generator)) ?? this.used.get(generator) ?? (await this.make(generator));
    this.used.set(generator, found);
    return found.key;
  }

  isStandIn(generator: Generator): boolean {
    return this.used.get(generator)?.isStandIn ?? false;
  }

  /** The file that a generator's key is read from. */
  pathOf(generator: Generator): string | undefined {
    return ChecksumKeys.pathsOf(generator).find((path) => this.previous.files.has(path));
  }

  /** The key of a generator that has used one, if git lacks it or has it only under a former name. */
  async unsaved(generator: Generator): Promise<ChecksumKey | undefined> {
    const [used, path] = [this.used.get(generator), this.pathOf(generator)];
    if (path === undefined) return used;
    // Where it cannot be written, the former file still serves.
    if (path !== checksumKeyPath(generator.name)) return this.renamed(generator).catch(() => undefined);
    // After a `rekey`, the text that we last read has recipients that must not come back.
    const file = used && this.previous.files.get(used.path) !== used.text ? this.previous.at(used.path) : undefined;
    if (used && file?.type === 'generated') this.used.set(generator, { ...used, text: file.text });
    return undefined;
  }

  private async read(generator: Generator): Promise<ChecksumKey | undefined> {
    const path = this.pathOf(generator);
    if (path === undefined) return undefined;
    const file = this.previous.find([path], () => true);
    const secret: Secret | undefined = file && (await this.previous.decrypt(file)).secret;
    const key = secret?.data?.[FIELD];
    if (!file || !secret || !key) throw damagedError(path, 'it holds no key');
    return { key, path, text: file.text, isStandIn: hasStandIns(secret) };
  }

  private async renamed(generator: Generator): Promise<ChecksumKey | undefined> {
    const former = await this.read(generator);
    return former && this.fileFor(generator, former.key);
  }

  /** Runs that ask at the same time get the same key. */
  private make(generator: Generator): Promise<ChecksumKey> {
    const fresh = (): string => Buffer.from(this.newSecret({ name: generator.name, key: FIELD })).toString('base64');
    const making = this.making.get(generator) ?? this.fileFor(generator, fresh());
    this.making.set(generator, making);
    making.catch(() => this.making.delete(generator));
    return making;
  }

  private async fileFor({ name }: Generator, key: string): Promise<ChecksumKey> {
    const metadata = {
      name: `${name}-checksum-key`,
      annotations: annotationsFor({ generator: name, source: ALL_SOURCES }),
    };
    const text = await this.encrypt({ apiVersion: 'v1', kind: 'Secret', metadata, data: { [FIELD]: key } });
    return { key, path: checksumKeyPath(name), text };
  }
}
