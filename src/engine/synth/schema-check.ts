import type { Schema } from '../../kube/kinds';
import { displayName } from '../../kube/objects';
import { schemaProblems } from '../../kube/schema/schema';
import { versionProblems } from '../../kube/checks/versions';
import type { Emitted } from '../emitted';
import type { Input } from '../input';
import { blocked, type Standing } from '../blocks';

/** Schema checks, remembered for as long as the object and the schema stay the same. */
const checked = new WeakMap<Emitted, { readonly schema: Schema; readonly problems: readonly string[] }>();

/** Why an object does not fit the cluster's schema for its version, if the cluster gives one. */
export function schemaFailure(emitted: Emitted, input: Pick<Input, 'schema'>): Standing | undefined {
  const { object } = emitted;
  const schema = input.schema?.(object.apiVersion, object.kind);
  if (!schema) return undefined;
  if (schema === 'not-served') {
    const problem = `the cluster does not serve ${object.apiVersion}; emit a version that "kubectl api-versions" lists`;
    return blocked('InvalidOutput', `${displayName(object)}: ${problem}`);
  }
  let result = checked.get(emitted);
  if (result?.schema !== schema) {
    checked.set(emitted, (result = { schema, problems: schemaProblems(object, schema, { unknownFields: 'refuse' }) }));
  }
  if (result.problems.length === 0) return undefined;
  return blocked('InvalidOutput', `${displayName(object)}: ${result.problems.join('; ')}`);
}

/** Why this version of Kubernetes would refuse an object that a later one accepts. */
export function versionFailure({ object }: Emitted, version: string | undefined): Standing | undefined {
  const problems = versionProblems(object, version);
  return problems.length > 0 ? blocked('InvalidOutput', `${displayName(object)}: ${problems.join('; ')}`) : undefined;
}
