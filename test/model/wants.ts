// What each generator wants for a source, as plain data. The generators emit just this, and the checks hold the clusters to it.
import { ConfigMap, Namespace, PersistentVolumeClaim, Secret, type Kind } from '../../src/index';
import { inCluster, refKey } from '../../src/kube/objects';
import type { Features } from './features';

/** What a source can ask for, and the feature that each needs. */
export const ITEMS = {
  map: undefined,
  /** A ConfigMap that is named after its content, and one that uses it. */
  pair: undefined,
  secret: undefined,
  /** A ConfigMap that waits for the Service `needed`, and is owned by it. */
  lent: undefined,
  volume: 'volumes',
  /** A volume that the generator marks to be retained. */
  archive: 'volumes',
  tenant: 'namespaces',
  finalizer: 'patches',
  /** A label on the Service `needed`. */
  label: 'patches',
} as const;

export interface Spec {
  readonly has: readonly (keyof typeof ITEMS)[];
  /** A policy may refuse 2, and a volume with 3 is never bound. */
  readonly value: '1' | '2' | '3';
  /** The name of its ConfigMap and Secret, which two sources may both want. It defaults to the source's own. */
  readonly target?: string;
  /** The generator that it chooses by a label. */
  readonly by?: 'first' | 'second' | 'none';
  readonly clusters?: readonly ('hub' | 'eu' | 'us')[];
  /** Each is a name, or a target cluster. There is no cluster `ue`. */
  readonly parts?: readonly string[];
  /** The `version` of its password. */
  readonly rotation?: number;
  /** Its deletion policy: the generator retains its volume. */
  readonly retains?: boolean;
  readonly fault?: 'throws' | 'invalid' | 'leaks';
}

/** A release of the generator `first`. */
export interface Version {
  readonly id: string;
  /** `forgets` drops all that holds data, and `renames` gives it, and the password's key, other names. */
  readonly bug?: 'forgets' | 'renames';
  /** It throws for the sources of this name. */
  readonly failsFor?: string;
}

export const FIRST_VERSION: Version = { id: 'v1' };
export const TARGETS = ['eu', 'us'];

export interface Want {
  readonly kind: Kind;
  readonly cluster?: string;
  readonly namespace?: string;
  readonly name: string;
  /** What it is for, whatever its name. */
  readonly role: string;
  /** The source's value, and the generator's version. */
  readonly content: string;
  readonly uses?: string;
  /** The key of its kept value. */
  readonly password?: string;
  readonly isRetained?: boolean;
}

/** Every live object shows its `role` and `content` in these annotations, which outlast retiring and sealing. */
export const [ROLE, CONTENT] = ['example.com/role', 'example.com/content'];

export interface Wish {
  readonly wants: readonly Want[];
  /** It fails or waits, as a whole or in a new part, and so lets go of nothing. */
  readonly isStuck?: boolean;
}

/** The Services of a source's namespace. */
type Services = readonly { metadata: { name: string; labels?: Record<string, string> } }[];

export function keyOfWant({ kind, cluster, namespace, name }: Want): string {
  return inCluster(cluster, `${kind.id}/${refKey({ namespace, name })}`);
}

export function holdsData({ kind, password }: Want): boolean {
  return kind === PersistentVolumeClaim || kind === Namespace || password !== undefined;
}

export function asksFor({ spec }, item: keyof typeof ITEMS, features: Features): boolean {
  return spec.has.includes(item) && (!ITEMS[item] || features.includes(ITEMS[item]));
}

/** Which of `first` and `second` selects a source. */
export function chosenBy({ by = 'first' }: Spec, features: Features): string {
  return features.includes('moves') ? by : 'first';
}

export function mainWish(source, services: Services, features: Features, { id, bug, failsFor }: Version): Wish {
  const { name: own, namespace } = source.metadata;
  const { value, target = own, clusters = ['hub'], fault } = source.spec as Spec;
  const has = (item) => asksFor(source, item, features);
  if (fault || failsFor === own || (has('lent') && !services.some(({ metadata }) => metadata.name === 'needed')))
    return { wants: [], isStuck: true };

  const renamed = (name: string) => (bug === 'renames' ? `${name}-new` : name);
  const wants: Want[] = [];
  const content = `${value} ${id}`;
  for (const place of features.includes('target clusters') ? clusters : ['hub']) {
    const cluster = place === 'hub' ? undefined : place;
    const add = (kind, name, role, more?) => wants.push({ kind, cluster, namespace, name, role, content, ...more });
    if (has('map')) add(ConfigMap, renamed(target), 'map');
    if (has('pair')) add(ConfigMap, `${own}-config-${value}`, 'config');
    if (has('pair')) add(ConfigMap, `${own}-user`, 'user', { uses: `${own}-config-${value}` });
    if (has('lent') && !cluster) add(ConfigMap, `${own}-lent`, 'lent');
    if (bug === 'forgets') continue;
    if (has('secret'))
      add(Secret, target, 'secret', features.includes('kept values') && { password: renamed('password') });
    if (has('volume'))
      add(PersistentVolumeClaim, renamed(`${own}-data`), 'volume', { isRetained: source.spec.retains });
    if (has('archive')) add(PersistentVolumeClaim, `${own}-archive`, 'archive');
    if (has('tenant') && !cluster) add(Namespace, `tenant-${target}`, 'tenant', { namespace: undefined });
  }
  return { wants };
}

/** Those that a source lists, and one for each Service that is switched on. */
export function partsOf({ spec }, services: Services, features: Features): string[] {
  const isCluster = (part: string) => [...TARGETS, 'ue'].includes(part);
  const listed = (spec.parts ?? []).filter((part) => !isCluster(part) || features.includes('target clusters'));
  const found = services.flatMap(({ metadata }) => (metadata.labels?.on === 'yes' ? metadata.name : []));
  return listed.length > 0 ? [...listed, ...found] : [];
}

export function partWant({ metadata: { name, namespace }, spec }, part: string): Want {
  const cluster = [...TARGETS, 'ue'].includes(part) ? part : undefined;
  return { kind: ConfigMap, cluster, namespace, name: `${name}-${part}`, role: `part ${part}`, content: spec.value };
}

export function keeperWish(source, features: Features): Wish {
  const { name, namespace } = source.metadata;
  const want = { kind: ConfigMap, namespace, name: `${name}-kept`, role: 'kept', content: source.spec.value };
  return { wants: asksFor(source, 'finalizer', features) ? [want] : [] };
}

/** What `finalize` makes. */
export function backupOf({ metadata: { name, namespace, uid } }, generator: string): Want {
  return { kind: ConfigMap, namespace, name: `${name}-backup-${generator}`, role: 'backup', content: `1 ${uid}` };
}

/** By generator, of those that select the source. Under a roll-out, `first` has a wish for each version. */
export function wishesFor(source, services: Services, features: Features, versions: readonly Version[]) {
  const wishes = new Map<string, Wish[]>();
  const chosen = chosenBy(source.spec, features);
  const main = (version: Version) => mainWish(source, services, features, version);
  if (chosen !== 'none') wishes.set(chosen, (chosen === 'first' ? versions : [FIRST_VERSION]).map(main));
  if (asksFor(source, 'finalizer', features)) wishes.set('keeper', [keeperWish(source, features)]);
  if (features.includes('parts') && source.spec.parts) {
    const wants = partsOf(source, services, features).map((part) => partWant(source, part));
    const sound = wants.filter(({ cluster }) => cluster !== 'ue');
    wishes.set('fan-out', [{ wants: sound, isStuck: sound.length < wants.length }]);
  }
  return wishes;
}
