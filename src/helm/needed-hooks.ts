// Finds what `--no-hooks` has taken from the rest of a chart.
import { isRecord, own } from '../json';
import { runsToEnd } from '../kube/live/health';
import { displayName, type KubeObject } from '../kube/objects';
import { hookOf, isEverRun } from './hooks';

/** The fields that name another object, with its kind. Each holds the name, or a map with `name`. */
const REFERENCES: Readonly<Record<string, string>> = {
  ...{ secretName: 'Secret', secretRef: 'Secret', secretKeyRef: 'Secret', secret: 'Secret' },
  ...{ imagePullSecrets: 'Secret', configMap: 'ConfigMap', configMapRef: 'ConfigMap', configMapKeyRef: 'ConfigMap' },
  ...{ serviceAccountName: 'ServiceAccount', claimName: 'PersistentVolumeClaim', priorityClassName: 'PriorityClass' },
};

interface Reference {
  readonly kind: string;
  readonly name: string;
}

/** A warning for each object that `rest` refers to and lacks, and that a hook is or seems to make. */
export function neededHooks(leftOut: readonly KubeObject[], rest: readonly KubeObject[]): string[] {
  const hooks = leftOut.filter((object) => isEverRun(hookOf(object)));
  if (hooks.length === 0) return [];
  const warnings = new Map<string, string>();
  for (const user of rest) {
    for (const { kind, name } of referencesIn(user)) {
      const isIt = (object: KubeObject): boolean => object.kind === kind && object.metadata.name === name;
      const hook = rest.some(isIt) ? undefined : (hooks.find(isIt) ?? hooks.find((each) => isToldOf(each, name)));
      if (!hook || warnings.has(`${kind}/${name}`)) continue;
      const which = isIt(hook) ? 'which is a hook' : `which the hook ${displayName(hook)} seems to make`;
      const remedy = "'--no-hooks' leaves that out, so take the flag out of helmFlags";
      warnings.set(`${kind}/${name}`, `${displayName(user)} needs the ${kind} ${name}, ${which}; ${remedy}`);
    }
  }
  return [...warnings.values()];
}

function referencesIn(value: unknown, key = ''): Reference[] {
  if (Array.isArray(value)) return value.flatMap((item) => referencesIn(item, key));
  const fields = isRecord(value) ? value : { name: value };
  // A binding's `roleRef` and `subjects` say their kind.
  const [kind, name] = [own(REFERENCES, key) ?? fields.kind, fields.name];
  const inner = isRecord(value) ? Object.entries(value).flatMap(([field, each]) => referencesIn(each, field)) : [];
  return typeof kind === 'string' && typeof name === 'string' ? [{ kind, name }, ...inner] : inner;
}

/** Whether the name is a word of a Job's command, arguments or variables. */
function isToldOf(hook: KubeObject, name: string): boolean {
  const told = (value: unknown, isTold: boolean): boolean =>
    typeof value === 'object' && value !== null
      ? Object.entries(value).some(([key, each]) => told(each, isTold || ['command', 'args', 'value'].includes(key)))
      : isTold &&
        String(value)
          .split(/[^\w.-]/)
          .includes(name);
  return runsToEnd(hook) && told(hook, false);
}
