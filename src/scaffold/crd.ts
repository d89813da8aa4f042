// Reads what a kind is made of from its CustomResourceDefinition.
import { DeriveError } from '../errors';
import { readManifests } from '../files/manifests';
import { isRecord } from '../json';
import type { KindProps, Schema } from '../kube/kinds';
import { dnsSubdomainProblem, serviceNameProblem } from '../kube/names';
import { groupKind, type KubeObject } from '../kube/objects';

export type CrdKind = Required<Omit<KindProps, 'otherVersions' | 'healthy'>>;

interface CrdVersion {
  readonly name?: string;
  readonly served?: boolean;
  readonly storage?: boolean;
  readonly schema?: { readonly openAPIV3Schema?: Schema };
}

interface Crd extends KubeObject {
  readonly spec?: {
    readonly group?: string;
    readonly scope?: string;
    readonly names?: { readonly kind?: string; readonly plural?: string };
    readonly versions?: readonly CrdVersion[];
    /** `version` and `validation` are how `apiextensions.k8s.io/v1beta1` says it. */
    readonly version?: string;
    readonly validation?: CrdVersion['schema'];
  };
}

/** The kinds of all CRDs in a file or folder, each in its stored version if that is served. */
export function readCrds(path: string): [CrdKind, ...CrdKind[]] {
  const crds = readManifests([path]).objects.filter(({ kind }) => kind === 'CustomResourceDefinition');
  const [first, ...others] = crds.map((crd) => kindOf(crd, `${path}: ${crd.metadata.name}`));
  if (!first) {
    throw new DeriveError(`${path} holds no CustomResourceDefinition; save one with "kubectl get crd NAME -o yaml"`);
  }
  const kinds: [CrdKind, ...CrdKind[]] = [first, ...others];
  const twice = kinds.find((kind, i) => kinds.findIndex((other) => groupKind(other) === groupKind(kind)) < i);
  if (twice) throw new DeriveError(`${path} defines ${groupKind(twice)} twice; pass a file that holds one of them`);
  return kinds;
}

function kindOf({ spec = {} }: Crd, place: string): CrdKind {
  // These end up in code and in file names, so they are held to the API server's own rules.
  const checked = (field: string, value: unknown, problemOf: (value: string) => string | undefined): string => {
    const problem = typeof value === 'string' ? problemOf(value) : 'is missing; set it';
    if (problem) throw new DeriveError(`${place}: spec.${field} ${problem}`);
    return String(value);
  };
  const group = checked('group', spec.group, dnsSubdomainProblem);
  const kind = checked('names.kind', spec.names?.kind, (name) => serviceNameProblem(name.toLowerCase()));
  const plural = checked('names.plural', spec.names?.plural, serviceNameProblem);

  const versions: readonly CrdVersion[] = Array.isArray(spec.versions) ? spec.versions : [{ name: spec.version }];
  const served = versions.filter((each) => each?.served !== false);
  const version = served.find((each) => each?.storage) ?? served[0];
  const name = checked('versions[].name of a served version', version?.name, serviceNameProblem);
  const schema = (version?.schema ?? spec.validation)?.openAPIV3Schema;
  return {
    apiVersion: `${group}/${name}`,
    kind,
    plural,
    scope: spec.scope === 'Cluster' ? 'Cluster' : 'Namespaced',
    schema: isRecord(schema) ? schema : { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
  };
}
