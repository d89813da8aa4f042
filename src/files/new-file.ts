// Adds files to a folder that belongs to the user.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '../errors';
import { fileError } from './text';

export interface NewFile {
  readonly path: string;
  /** `kept` means that something else is there already. */
  readonly action: 'added' | 'unchanged' | 'kept';
}

/** Never writes over a file, nor through a link in its place. */
export function addFile(path: string, content: string | Buffer): NewFile {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { flag: 'wx' });
    return { path, action: 'added' };
  } catch (error) {
    if (codeOf(error) !== 'EEXIST' || !existsSync(path)) throw fileError('write', path, error);
    return { path, action: holds(path, content) ? 'unchanged' : 'kept' };
  }
}

export function changeFile(path: string, text: string): void {
  try {
    writeFileSync(path, text);
  } catch (error) {
    throw fileError('write', path, error);
  }
}

function holds(path: string, content: string | Buffer): boolean {
  try {
    return readFileSync(path).equals(Buffer.from(content));
  } catch {
    return false;
  }
}
