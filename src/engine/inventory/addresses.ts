// cdk8s-plus selects a workload's pods, and the roles that a ClusterRole gathers, by a label that it makes from the
// construct's path. A path starts with the source's name, which sources of other kinds and namespaces can have too.
import { isRecord, own } from '../../json';
import type { KubeObject } from '../../kube/objects';
import type { FileDelta, PreviousOutput } from '../../output/previous-output';

const POD_LABEL = 'cdk8s.io/metadata.addr';
const ROLE_LABEL = 'cdk8s.cluster-role/aggregate-to-';
const IN_TEXT = /cdk8s\.io\/metadata\.addr: "?([\w.-]+)|cdk8s\.cluster-role\/aggregate-to-[\w.-]+/g;

/** The label that a workload gives its pods, or that a ClusterRole gathers by, as `key=value` or as a key. */
export function addressOf(object: KubeObject): string | undefined {
  if (object.kind === 'ClusterRole') {
    const selectors = at(object, 'aggregationRule', 'clusterRoleSelectors');
    const keys = [selectors].flat().flatMap((selector) => Object.keys(at(selector, 'matchLabels') ?? {}));
    return keys.find((key) => key.startsWith(ROLE_LABEL));
  }
  const workload = object.kind === 'CronJob' ? at(object, 'spec', 'jobTemplate') : object;
  const pod = object.kind === 'Pod' ? object : at(workload, 'spec', 'template');
  const value = at(pod, 'metadata', 'labels', POD_LABEL);
  return typeof value === 'string' ? `${POD_LABEL}=${value}` : undefined;
}

/** The labels of that sort that one of our files mentions, in any field. This is far quicker than parsing it. */
export function addressesInText(text: string): string[] {
  return Array.from(text.matchAll(IN_TEXT), ([key, value]) => (value ? `${POD_LABEL}=${value}` : key));
}

/** The files that mention each such label. It is made when it is first needed. */
export class Mentions {
  private paths?: Map<string, Set<string>>;

  constructor(private readonly previous: PreviousOutput) {}

  of(label: string): string[] {
    if (!this.paths) {
      this.paths = new Map();
      for (const [path, text] of this.previous.files) this.note({ path, text, before: undefined });
    }
    return [...(this.paths.get(label) ?? [])].sort();
  }

  note({ path, before, text }: FileDelta): void {
    const { paths } = this;
    if (!paths) return;
    for (const label of addressesInText(before ?? ''))
      if (paths.get(label)?.delete(path) && paths.get(label)?.size === 0) paths.delete(label);
    for (const label of addressesInText(text ?? ''))
      paths.set(label, (paths.get(label) ?? new Set<string>()).add(path));
  }
}

function at(value: unknown, ...keys: string[]): unknown {
  return keys.reduce((parent, key) => (isRecord(parent) ? own(parent, key) : undefined), value);
}
