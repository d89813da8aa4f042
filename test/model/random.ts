import { hash } from 'node:crypto';

/** Choices that follow from a seed alone, so that a history can be replayed. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: number) {}

  /** From 0, and below 1. */
  next(): number {
    return parseInt(hash('md5', `${this.seed}/${this.draws++}`).slice(0, 8), 16) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  pick<T>(...choices: T[]): T {
    return choices[Math.floor(this.next() * choices.length)];
  }

  shuffled<T>(items: readonly T[]): T[] {
    const keyed = items.map((item) => ({ item, key: this.next() }));
    return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
  }
}
