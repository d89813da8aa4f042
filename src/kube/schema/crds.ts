// Reads a CustomResourceDefinition.
import type { Schema } from '../kinds';
import type { KubeObject } from '../objects';

export interface Crd extends KubeObject {
  readonly spec?: {
    readonly group?: string;
    readonly scope?: string;
    readonly versions?: readonly { name: string; served?: boolean; schema?: { openAPIV3Schema?: Schema } }[];
  };
  readonly status?: { readonly storedVersions?: readonly string[] };
}

/** The schema with which a CRD serves a version, if it does. */
export function schemaIn(crd: Crd | undefined, apiVersion: string): Schema | undefined {
  const { group, versions } = crd?.spec ?? {};
  return versions?.find(({ name, served }) => served && `${group}/${name}` === apiVersion)?.schema?.openAPIV3Schema;
}
