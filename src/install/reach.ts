// What the applier may write: all that the sidecar can put into git, and the kinds that the user allows beside that.
import { mayTarget, outlastsDeletion, patchesSources, staysInNamespace, usesCarriers } from '../api/define';
import type { Generator } from '../api/generator';
import { SealedSecret } from '../appliers/sealed-secrets';
import { runsIn } from '../engine';
import { DeriveError } from '../errors';
import * as core from '../kube/core';
import { defineKind, pluralOf, type Kind } from '../kube/kinds';
import { isSecret } from '../kube/objects';
import { CLUSTER_FOLDER } from '../output/layout';
import type { DeriveInstallProps } from './install';
import type { Duties } from './permissions';

export interface Reach {
  readonly kind: Kind;
  /** Unset for all of them, and for a kind that has none. */
  readonly namespace?: string;
}

/** What git holds beside the output of this install's generators. */
export type Allowed = Pick<DeriveInstallProps, 'allowKinds' | 'allowNamespaces'>;

type Options = Pick<Duties, 'generators' | 'namespace' | 'patchDelivery' | 'carrierNamespace'>;

export function reachOnHub(options: Options, { allowKinds = [], allowNamespaces = [] }: Allowed): Reach[] {
  const { patchDelivery, carrierNamespace, namespace: scope = [] } = options;
  const homes = scope.length > 0 ? [...scope, ...allowNamespaces].filter((each) => each !== CLUSTER_FOLDER) : undefined;
  const running = options.generators.filter((generator) => runsIn(generator, { namespaces: scope }));
  const generated = running.flatMap((generator) => {
    const witnesses = outlastsDeletion(generator) ? [core.ConfigMap] : [];
    const partialManifests = patchDelivery === 'manifest' && patchesSources(generator) ? [generator.for] : [];
    return [
      ...within([...written(generator), ...witnesses], staysInNamespace(generator) ? homes : undefined),
      ...within(partialManifests, homes),
      ...within(usesCarriers(generator, patchDelivery) ? [core.ConfigMap] : [], [carrierNamespace]),
    ];
  });
  return [...generated, ...within(allowKinds.flatMap(kindsNamed), homes?.length ? homes : undefined)];
}

export function reachInTarget(
  generators: readonly Generator[],
  cluster: string,
  allowed: readonly string[] = [],
): Reach[] {
  const writers = generators.filter((generator) => mayTarget(generator, cluster));
  return within([...writers.flatMap(written), ...allowed.flatMap(kindsNamed)], undefined);
}

/** SealedSecrets count even without sealing, since a switch back has yet to apply and prune them. */
function written({ creates = [] }: Generator): Kind[] {
  return [...creates, ...(creates.some(isSecret) ? [SealedSecret] : [])];
}

function within(kinds: readonly Kind[], namespaces: readonly string[] | undefined): Reach[] {
  return kinds.flatMap((kind) =>
    namespaces && kind.scope === 'Namespaced' ? namespaces.map((namespace) => ({ kind, namespace })) : [{ kind }],
  );
}

/** A name, and a group unless it is one of the core group's kinds that we do not define. */
const KIND_NAME =
  /^(?:([A-Z][A-Za-z\d]*)\.([a-z\d][a-z\d.-]*)|(Endpoints|PersistentVolume|PodTemplate|ReplicationController))$/;

/** A name does not tell whether its kind has a namespace, so one that we do not know stands for both. */
function kindsNamed(name: string): Kind[] {
  const known = Object.values<Kind>(core).find(({ id, kind }) => name === id || name === kind);
  if (known) return [known];
  const [, grouped, group, kind = grouped] = KIND_NAME.exec(name) ?? [];
  if (kind === undefined) {
    throw new DeriveError(
      `the kind ${JSON.stringify(name)} cannot be allowed; write it with its group, as in Certificate.cert-manager.io`,
    );
  }
  const apiVersion = group === undefined ? 'v1' : `${group}/v1`;
  return (['Namespaced', 'Cluster'] as const).map((scope) =>
    defineKind({ apiVersion, kind, plural: pluralOf(kind), scope }),
  );
}
