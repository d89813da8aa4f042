// A folder with sources in a file, for tests that run commands on files.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateAgeKey } from '../../src/secrets/encryption';
import { anEgress, aRouter } from '../generators/objects';
import { cli, type CliResult } from './cli';
import { git } from './git';
import { tempDir, writeFiles } from './temp';

/** A NetworkEgress in `shop` with one port, whose router is `aRouter()`. */
export function egress(name: string, port = 5432, metadata = {}) {
  return anEgress({ metadata: { name, ...metadata }, spec: { ports: [{ name: 'sql', port }] } });
}

export class Project {
  readonly dir = tempDir();

  /** Pass `call` where the commands need no process of their own. */
  constructor(private readonly launch = cli) {}

  /** Replaces the input. It always has the router of `egress`. */
  sources(...objects: object[]): this {
    writeFiles(this.dir, {
      'in.yaml': [aRouter(), ...objects].map((each) => `${JSON.stringify(each)}\n`).join('---\n'),
    });
    return this;
  }

  run(...args: string[]): Promise<CliResult> {
    return this.launch(args, { cwd: this.dir, env: { CDK8S_DERIVE_FROM: 'in.yaml' } });
  }

  /** Runs synth, and commits the whole folder. Returns the commit. */
  async publish(...flags: string[]): Promise<string> {
    const { status, stdout, stderr } = await this.run('synth', ...flags);
    if (status !== 0) throw new Error(`synth exited with ${status}: ${stdout}${stderr}`);
    git(this.dir, 'init', '--quiet', '--initial-branch=main');
    git(this.dir, 'add', '--all');
    git(this.dir, 'commit', '--quiet', '--allow-empty', '--message', 'Publish');
    return git(this.dir, 'rev-parse', 'HEAD').trim();
  }

  /** The flags for a new age identity. */
  async key(): Promise<string[]> {
    const file = join(tempDir({ key: (await generateAgeKey()).identity }), 'key');
    return ['--age-key-file', file];
  }

  read(path: string): string {
    return readFileSync(join(this.dir, path), 'utf8');
  }

  /** What differs from the last commit. */
  get dirty(): string {
    return git(this.dir, 'status', '--porcelain', '--', 'dist');
  }
}
