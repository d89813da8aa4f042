import { checkContainers } from './containers';
import { checkConfigMap, checkSecret } from './data';
import { Field } from './field';
import { checkMetadata } from './metadata';
import { checkService } from './service';
import { groupKind, type KubeObject } from '../objects';

const checkWorkload = (object: Field): void => checkContainers(object.at('spec').at('template').at('spec'));

const BY_KIND = new Map<string, (object: Field) => void>([
  ['ConfigMap', checkConfigMap],
  ['Secret', checkSecret],
  ['Service', (object) => checkService(object.at('spec'))],
  ['Pod', (object) => checkContainers(object.at('spec'))],
  ['DaemonSet.apps', checkWorkload],
  ['Deployment.apps', checkWorkload],
  ['ReplicaSet.apps', checkWorkload],
  ['StatefulSet.apps', checkWorkload],
  ['Job.batch', checkWorkload],
  ['CronJob.batch', (object) => checkWorkload(object.at('spec').at('jobTemplate'))],
]);

/**
 * What the API server would hold against an object by the rules that are in its code and in no schema, each entry with
 * the field and the remedy. These are the common rules, not all of them. A Secret's data is never quoted.
 */
export function objectProblems(object: KubeObject): string[] {
  const problems: string[] = [];
  const root = new Field(object, problems);
  checkMetadata(root.at('metadata'), object);
  BY_KIND.get(groupKind(object))?.(root);
  return problems;
}
