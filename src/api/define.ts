import { DeriveError, messageOf } from '../errors';
import { ConfigMap } from '../kube/core';
import { isDataKind } from '../kube/data';
import { asKind, type KindClass, type KindLike, type ObjectOf } from '../kube/classes/kind-classes';
import type { Kind } from '../kube/kinds';
import { dnsLabelProblem, labelKeyProblem } from '../kube/names';
import { isSecret, type KubeObject } from '../kube/objects';
import type { PatchDelivery } from '../kube/patches/patches';
import { labelMatcher } from '../kube/selectors';
import { clusterNameProblem } from '../output/layout';
import type { AggregateProps, ChartProps, Generator, GeneratorProps, Guard, Part, SourceGenerator } from './generator';

/**
 * A generator derives objects from each source of one kind. Its watches and RBAC follow from what it declares.
 * The type of the sources is `S` if `for` is a kind, and follows from `C` if it is a class.
 */
// Not two overloads, since the compiler would then report each slip once for either.
export function defineGenerator<S extends KubeObject, P extends Part = never, C extends KindClass = KindClass>(
  props: GeneratorProps<KindClass extends C ? S : ObjectOf<C>, P, Kind<S> | C>,
): Generator {
  const generator = checked({ ...(props as object), type: 'generator' } as Generator) as SourceGenerator;
  if (!generator.finalize) return generator;
  return { ...generator, finalizers: [...new Set([...(generator.finalizers ?? []), ...hookFinalizersOf(generator)])] };
}

/** An aggregate derives one set of objects from all sources of one or more kinds. */
export function defineAggregate<K extends KindLike, V>(props: AggregateProps<K, V>): Generator {
  return checked({ ...props, type: 'aggregate' } as Generator);
}

/** Runs the code of an ordinary cdk8s chart as a generator. It is an aggregate that has no sources. */
export function defineChart(props: ChartProps): Generator {
  const { synth, ...rest } = props;
  if (typeof synth !== 'function') throw invalid(props, 'synth is missing; add synth(scope, cluster) { ... }');
  if ('for' in props) throw invalid(props, 'a chart has no sources; move "for" to "reads", or use defineGenerator');
  return defineAggregate({
    ...rest,
    for: [],
    share: () => undefined,
    synth: (scope, _shares, cluster) => synth(scope, cluster) as void,
  });
}

export function sourceKinds(generator: Generator): readonly Kind[] {
  return generator.type === 'aggregate' ? generator.for : [generator.for];
}

export function declaredKinds(generator: Generator): Kind[] {
  return [
    ...sourceKinds(generator),
    ...(generator.reads ?? []),
    ...(generator.creates ?? []),
    ...(generator.patches ?? []),
    ...(outlastsDeletion(generator) ? [ConfigMap] : []),
  ];
}

/** Every name that the generator's output may be recorded under. */
export function namesOf(generator: Generator): string[] {
  return [generator.name, ...(generator.formerNames ?? [])];
}

function invalid({ name }: { readonly name: string }, problem: string): DeriveError {
  return new DeriveError(`generator ${JSON.stringify(name)}: ${problem}`);
}

/** Puts its kind in the place of each class. What is neither is left for `problemWith`. */
function withKinds(generator: Generator): Generator {
  const kindsIn = (value: unknown): unknown => (Array.isArray(value) ? value.map(kindsIn) : asKind(value as KindLike));
  const fields = (['for', 'reads', 'readsElsewhere', 'creates', 'patches', 'recreates'] as const).filter(
    (field) => generator[field],
  );
  try {
    return { ...generator, ...Object.fromEntries(fields.map((field) => [field, kindsIn(generator[field])])) };
  } catch (error) {
    throw invalid(generator, messageOf(error));
  }
}

function checked(given: Generator): Generator {
  const generator = withKinds(given);
  const problem = problemWith(generator);
  if (problem) throw invalid(generator, problem);
  labelMatcher(generator.selector, `generator "${generator.name}": selector`);
  return generator;
}

/** Config files are loaded without a type check, so the common slips are caught here. */
function problemWith(generator: Generator): string | undefined {
  if (typeof generator.name !== 'string') return 'name is missing; give it one, such as "web-app"';
  const badName = namesOf(generator).map(dnsLabelProblem).find(Boolean);
  if (badName) return `the name ${badName}`;
  if (typeof generator.synth !== 'function') return 'synth is missing; add synth(scope, source, cluster) { ... }';
  const promising = (['where', 'adopt', 'recognizes'] as const).find(
    (name) => generator[name]?.constructor.name === 'AsyncFunction',
  );
  if (promising) return `"${promising}" is async, and a promise is no answer; make it a plain function`;
  if (generator.type === 'aggregate') {
    if (!Array.isArray(generator.for)) return '"for" must be a list of kinds, such as [Ingress, Service]';
    if ('finalize' in generator) return 'an aggregate has no output of one source to finalize; use defineGenerator';
    if (typeof generator.share !== 'function') return 'share is missing; add share(source, cluster) { ... }';
  } else {
    const badFinalizer = generator.finalizers?.map(labelKeyProblem).find(Boolean);
    if (badFinalizer) return `the finalizer ${badFinalizer}`;
    if (generator.finalize !== undefined && typeof generator.finalize !== 'function')
      return '"finalize" must be a function, as in finalize(scope, source, cluster) { ... }';
    if (generator.finalize && generator.whileTerminating === 'remove')
      return `"finalize" needs the output to stay; leave whileTerminating out`;
  }
  if (declaredKinds(generator).some((kind: Partial<Kind> | undefined) => typeof kind?.id !== 'string')) {
    return '"for", "reads" and "creates" take kinds or their classes; import them from cdk8s-derive or use defineKind';
  }
  const { targetClusters = [], readsElsewhere = [] } = generator;
  const isDeclared = (kind: Kind | undefined): boolean => declaredKinds(generator).some(({ id }) => id === kind?.id);
  if (!Array.isArray(readsElsewhere) || !readsElsewhere.every(isDeclared)) {
    return '"readsElsewhere" must be a list of kinds that are also in "for", "reads", "creates" or "patches"';
  }
  if (readsElsewhere.some(isSecret)) return '"readsElsewhere" cannot have Secrets; declare "crossNamespace: true"';
  if (!Array.isArray(targetClusters)) return `"targetClusters" must be a list of names, such as ['eu', 'us']`;
  const badCluster = targetClusters.map(clusterNameProblem).find(Boolean);
  if (badCluster) return `a name in "targetClusters": ${badCluster}`;
  const badGuard = guardProblem(generator.guard ?? {});
  if (badGuard) return `guard.${badGuard}`;
  const stray = generator.recreates?.find(
    (kind: Kind | undefined) => !generator.creates?.some(({ id }) => id === kind?.id),
  );
  if (stray) return `"recreates" has ${stray.id}, which "creates" lacks; add it there`;
  if (generator.recreates?.some(isSecret)) {
    return 'Argo CD cannot recreate a Secret, which is applied server-side; give each version a name of its own instead';
  }
  const data = generator.recreates?.find(({ id }) => isDataKind(id));
  if (data && !generator.guard?.disposableKinds?.some(({ id }) => id === data.id)) {
    return `"recreates" has ${data.kind}, so any refused update would delete one with its data; remove it, or add it to guard.disposableKinds`;
  }
  const twice = sourceKinds(generator).find(({ kind }, i, all) => all.findIndex((each) => each.kind === kind) < i);
  return twice && `"for" has two kinds called ${twice.kind}, whose sources cannot be told apart; keep one`;
}

/** A slip in one of these fields would turn a protection off without a word. */
export function guardProblem({ windowMs = 0, protectedKinds = [], disposableKinds = [] }: Guard): string | undefined {
  if (typeof windowMs !== 'number' || !(windowMs >= 0)) return 'windowMs must be a number of milliseconds, from 0 up';
  const isKind = (kind: Partial<Kind> | undefined): boolean => typeof kind?.id === 'string';
  const [bad] = Object.entries({ protectedKinds, disposableKinds }).filter(
    ([, kinds]) => !Array.isArray(kinds) || !kinds.every(isKind),
  );
  return (
    bad &&
    `${bad[0]} must be a list of kinds, such as [Namespace]; import them from cdk8s-derive or use defineKind, or kindOf for a class`
  );
}

/** Whether it writes the status of its sources of a kind. Those from `defineCrd` get one with no hook. */
export function writesStatus(generator: Generator, kindId: string): boolean {
  const kind = sourceKinds(generator).find(({ id }) => id === kindId);
  return (
    kind !== undefined && (kind.crd !== undefined || (generator.type === 'generator' && Boolean(generator.status)))
  );
}

export function patchesSources(generator: Generator): generator is SourceGenerator {
  return generator.type === 'generator' && (Boolean(generator.finalizers?.length) || generator.addsOwners === true);
}

/** Whether any of its patches travel in carriers. */
export function usesCarriers(generator: Generator, delivery: PatchDelivery): boolean {
  return Boolean(generator.patches?.length) || (delivery === 'carrier' && patchesSources(generator));
}

/** Whether all that it creates and patches is in the namespace of the source. */
export function staysInNamespace(generator: Generator): boolean {
  return generator.type === 'generator' && generator.for.scope === 'Namespaced' && !generator.crossNamespace;
}

/** Whether it may write for a target cluster, or without a name for any. */
export function mayTarget({ targetClusters, crossNamespace = false }: Generator, cluster?: string): boolean {
  return targetClusters?.some((each) => (cluster ?? each) === each) ?? crossNamespace;
}

/** Our finalizers that are on a source. */
export function ownFinalizers(generator: SourceGenerator, source: KubeObject): string[] {
  return source.metadata.finalizers?.filter((name) => generator.finalizers?.includes(name)) ?? [];
}

/** The finalizer that holds a source for `finalize`, and then those from the generator's former names. */
export function hookFinalizersOf(generator: Generator): string[] {
  return namesOf(generator).map((name) => `cdk8s-derive/${name}`);
}

/**
 * Whether its output must stay while a source is being deleted. The source then owns none of it, since in the foreground
 * the garbage collector takes dependents first. It owns only a ConfigMap, the witness, which shows an orphan deletion.
 */
export function outlastsDeletion(generator: Generator): boolean {
  if (generator.type !== 'generator') return false;
  const { finalize, canRelease, whileTerminating = canRelease && 'keep', ownsOutput = true, creates = [] } = generator;
  return finalize !== undefined || (whileTerminating === 'keep' && ownsOutput && creates.length > 0);
}
