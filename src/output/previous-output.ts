import { deepFreeze } from '../json';
import type { OutputFiles } from './destination';
import { decryptFile, type Decrypted, type Encryption } from './encryption';
import { damagedError, readOutputFile, type GeneratedFile, type OutputFile } from './generated-files';
import { SecretIndex } from './secret-index';

/** Undefined is an entry that is not there, and null one that is not read. */
export interface FileDelta {
  readonly path: string;
  readonly before: string | null | undefined;
  readonly text: string | null | undefined;
}

/** The output as it stands before a round. A file is parsed and decrypted only when it must be. */
export class PreviousOutput {
  private readonly texts = new Map<string, string | null>();
  private readonly parsed = new Map<string, OutputFile>();
  /** The parsed files that nothing has asked for since the last update. */
  private unasked = new Set<string>();
  private readonly opened = new WeakMap<GeneratedFile, Promise<Decrypted>>();
  readonly secrets: SecretIndex;

  constructor(private readonly encryption: Encryption | undefined) {
    this.secrets = new SecretIndex(encryption, (path) => this.at(path));
  }

  get files(): OutputFiles {
    return this.texts;
  }

  /** Moves on to the directory as it is now, and returns what differs. */
  update(files: OutputFiles): FileDelta[] {
    this.forgetUnasked();
    const changed: FileDelta[] = [];
    const note = (path: string, text: string | null | undefined): void => {
      changed.push({ path, text, before: this.texts.get(path) });
      if (text === undefined) this.texts.delete(path);
      else this.texts.set(path, text);
      this.parsed.delete(path);
      this.secrets.update(path);
    };
    for (const [path, text] of files) {
      if (this.texts.get(path) !== text) note(path, text);
    }
    if (this.texts.size > files.size) {
      for (const path of this.texts.keys()) if (!files.has(path)) note(path, undefined);
    }
    return changed;
  }

  at(path: string): OutputFile | undefined {
    const text = this.texts.get(path);
    if (text === undefined) return undefined;
    this.unasked.delete(path);
    let file = this.parsed.get(path);
    if (!file) this.parsed.set(path, (file = readOutputFile(path, text)));
    return file;
  }

  /** The first generated file among `paths` that passes. A damaged one throws, since it is not an absent one. */
  find(paths: readonly string[], test: (file: GeneratedFile) => boolean): GeneratedFile | undefined {
    for (const path of paths) {
      const file = this.at(path);
      if (file?.type === 'damaged') throw damagedError(path, file.problem);
      if (file?.type === 'generated' && test(file)) return file;
    }
    return undefined;
  }

  decrypt(file: GeneratedFile): Promise<Decrypted> {
    let opened = this.opened.get(file);
    if (opened) return opened;
    opened = decryptFile(file, this.encryption).then(deepFreeze);
    this.opened.set(file, opened);
    // A failure is not remembered, so that a retry really tries again.
    opened.catch(() => this.opened.delete(file));
    return opened;
  }

  /** A start may parse every file, and later rounds need few. What is decrypted stays, since that may have asked a KMS. */
  private forgetUnasked(): void {
    for (const path of this.unasked) {
      const file = this.parsed.get(path);
      if (file?.type !== 'generated' || !this.opened.has(file)) this.parsed.delete(path);
    }
    this.unasked = new Set(this.parsed.keys());
  }
}
