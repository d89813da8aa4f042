// Counts the work that the code in this process does, so that a step which grows with the output fails a test.
import childProcess from 'node:child_process';
import { basename } from 'node:path';
import type { Encryption } from '../../src/output/encryption';

// The module itself, since a namespace import is a copy that cannot be spied on.
const yaml = jest.requireActual('../../src/yaml/parse');

export const NO_WORK = {
  /** Calls of `synth`. */
  ran: 0,
  /** Calls of `status`. */
  statuses: 0,
  /** YAML files, each as often as it is parsed. */
  parsed: 0,
  encrypted: 0,
  decrypted: 0,
  /** The git processes that were started, without those that git starts itself. */
  git: 0,
};

export type Work = typeof NO_WORK;

/** Give the code under test the generator and the encryption that it returns. It counts one action at a time. */
export class WorkCounter {
  private total = { ...NO_WORK };

  generator<G extends { synth; status? }>(generator: G): G {
    const { synth, status } = generator;
    return { ...generator, synth: this.counting('ran', synth), status: status && this.counting('statuses', status) };
  }

  encryption(encryption: Encryption): Encryption {
    return Object.assign(Object.create(encryption), {
      encrypt: this.counting('encrypted', (secret) => encryption.encrypt(secret)),
      decrypt: this.counting('decrypted', (text) => encryption.decrypt(text)),
    });
  }

  async during(action: () => Promise<unknown>): Promise<Work> {
    this.total = { ...NO_WORK };
    const [parses, spawns] = [jest.spyOn(yaml, 'parseYaml'), jest.spyOn(childProcess, 'spawn')];
    try {
      await action();
      return {
        ...this.total,
        parsed: parses.mock.calls.filter(([, name]) => String(name).endsWith('.yaml')).length,
        git: spawns.mock.calls.filter(([program]) => basename(program) === 'git').length,
      };
    } finally {
      parses.mockRestore();
      spawns.mockRestore();
    }
  }

  private counting(what: keyof Work, call) {
    return (...args) => {
      this.total[what]++;
      return call(...args);
    };
  }
}

export function sumOf(all: readonly Work[]): Work {
  const sums = Object.keys(NO_WORK).map((what) => [what, all.reduce((sum, work) => sum + work[what], 0)]);
  return Object.fromEntries(sums);
}
