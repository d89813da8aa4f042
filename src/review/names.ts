// Finds what someone means by a name that they typed, and helps when it is ambiguous or misspelt.
import { declaredKinds } from '../api/define';
import type { Generator } from '../api/generator';
import { DeriveError } from '../errors';
import { compareText } from '../json';
import type { Kind } from '../kube/kinds';
import { parseName } from '../kube/objects';
import { clusterOfPath, CLUSTERS_FOLDER } from '../output/layout';
import { distance } from '../spelling';

export interface Named {
  /** As in `Service/shop/web`. */
  readonly name: string;
  /** Its file in the output. */
  readonly path?: string;
}

const MAX_OFFERED = 5;
const MAX_TYPOS = 3;

export class Names {
  readonly kinds: readonly Kind[];

  constructor(
    private readonly known: readonly Named[],
    generators: readonly Generator[],
  ) {
    this.kinds = generators.flatMap(declaredKinds);
  }

  /**
   * Takes a file's path, or `KIND/NAME` or `KIND/NAMESPACE/NAME` in any letter case, with or without
   * `CLUSTER:` in front. Throws when several fit.
   */
  find(typed: string): string | undefined {
    if (this.known.some(({ name }) => name === typed)) return typed;
    const asPath = `/${typed.replaceAll('\\', '/')}`;
    const { cluster, kind: word, ref: rest } = parseName(typed.toLowerCase());
    const paths = this.known.flatMap(({ path }) => (path !== undefined && endsInPath(asPath, path) ? path : []));
    // A target cluster's file ends in the path of its namesake in the sidecar's own cluster.
    const meant = paths.find(clusterOfPath) ?? paths[0];
    const fits = ({ name, path }: Named): boolean => {
      if (path !== undefined && path === meant) return true;
      const { cluster: its, kind, ref } = parseName(name.toLowerCase());
      return (
        (cluster ?? its) === its && [ref.join('/'), ref.at(-1)].includes(rest.join('/')) && this.isWordFor(word, kind)
      );
    };
    const found = distinct(this.known.filter(fits));
    if (found.length <= 1) return found[0];
    throw new DeriveError(`${typed} is ambiguous; say which you mean: ${offer(found)}`);
  }

  /** Like `find`, but throws `TYPED <problem>`, with the names that come nearest and then the remedy. */
  demand(typed: string, problem: string, remedy: string): string {
    const name = this.find(typed);
    if (name !== undefined) return name;
    const near = this.near(typed);
    throw new DeriveError(`${typed} ${problem}${near.length > 0 ? ` (did you mean ${offer(near)}?)` : ''}; ${remedy}`);
  }

  /** The declared kind that a word such as `networkegresses` or `NetworkEgress.netbird.io` stands for. */
  kindOf(word: string): Kind | undefined {
    const lower = word.toLowerCase();
    return this.kinds.find(({ kind, plural, id }) =>
      [kind.toLowerCase(), plural].some((form) => lower === form || lower === form + id.slice(kind.length)),
    );
  }

  private isWordFor(word: string, kind: string): boolean {
    return word === kind || word === `${kind}s` || this.kindOf(word)?.kind.toLowerCase() === kind;
  }

  private near(typed: string): string[] {
    const [word = '', ...rest] = typed.split('/');
    const wanted = [this.kindOf(word)?.kind ?? word, ...rest].join('/').toLowerCase();
    const scored = distinct(this.known).map((name) => {
      const parts = name.toLowerCase().split('/');
      const typos = Math.min(
        distance(wanted, parts.join('/'), MAX_TYPOS),
        distance(wanted, `${parts[0]}/${parts.at(-1)}`, MAX_TYPOS),
      );
      // The right name under the wrong kind or namespace is worth offering too.
      return { name, typos: wanted.split('/').at(-1) === parts.at(-1) ? Math.min(typos, MAX_TYPOS) : typos };
    });
    const fewest = scored.reduce((least, { typos }) => Math.min(least, typos), MAX_TYPOS);
    return scored.filter(({ typos }) => typos === fewest).map(({ name }) => name);
  }
}

/** A target cluster's file may be typed as the output names it, or as it is on disk. */
function endsInPath(typed: string, path: string): boolean {
  const { prefix, suffix } = CLUSTERS_FOLDER;
  return (
    typed.endsWith(`/${path}`) || (path.startsWith(prefix) && typed.endsWith(`${suffix}/${path.slice(prefix.length)}`))
  );
}

function distinct(named: readonly Named[]): string[] {
  return [...new Set(named.map(({ name }) => name))].sort(compareText);
}

function offer(names: readonly string[]): string {
  const more = names.length - MAX_OFFERED;
  return [...names.slice(0, MAX_OFFERED), ...(more > 0 ? [`one of ${more} more`] : [])].join(' or ');
}
