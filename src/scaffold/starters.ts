// The generator that a new project starts with, and what belongs to it.
import type { Schema } from '../kube/kinds';
import { groupOf } from '../kube/objects';
import { schemaProblems } from '../kube/schema/schema';
import { rulesOf } from '../kube/schema/rules';
import { toYaml } from '../yaml/stringify';
import type { CrdKind } from './crd';
import { identifierOf, kindModule } from './kind-module';
import { sampleObject } from './sample';

export interface Starter {
  /** The generator's name, which is also that of its module, its test and its fixture. */
  readonly name: string;
  /** What its module exports it as. */
  readonly identifier: string;
  readonly files: Readonly<Record<string, string>>;
  readonly notes: readonly string[];
}

/** `plus` is the package of cdk8s-plus that the project uses. */
export const defaultStarter = (plus: string): Starter => ({
  name: 'disruption-budget',
  identifier: 'disruptionBudget',
  notes: [],
  files: {
    'generators/disruption-budget.ts': `import { defineGenerator, Deployment, PodDisruptionBudget, removeOutput } from 'cdk8s-derive';
import { k8s } from '${plus}';

/** Keeps a node drain from taking more than one pod of a labelled Deployment at a time. */
export const disruptionBudget = defineGenerator({
  name: 'disruption-budget',
  for: Deployment,
  selector: { matchLabels: { 'example.com/protect': 'true' } },
  creates: [PodDisruptionBudget],

  synth(scope, { metadata, spec }) {
    if (!spec || (spec.replicas ?? 1) < 2) return removeOutput('it has fewer than two replicas');
    new k8s.KubePodDisruptionBudget(scope, 'budget', {
      metadata: { name: metadata.name },
      spec: { selector: spec.selector, maxUnavailable: k8s.IntOrString.fromNumber(1) },
    });
    return undefined;
  },
});
`,
    'fixtures/disruption-budget.yaml': `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  uid: 00000000-0000-4000-8000-000000000000
  labels:
    example.com/protect: 'true'
spec:
  replicas: 3
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - { name: web, image: nginx }
`,
  },
});

const DEFAULT_NAMESPACE = `---
# Output waits until its namespace exists.
apiVersion: v1
kind: Namespace
metadata:
  name: default
`;

/** Types and a fixture for every kind, and a generator for the first. `suffix` ends a relative import. */
export function crdStarter(kinds: readonly [CrdKind, ...CrdKind[]], suffix: string, plus: string): Starter {
  const files: Record<string, string> = {};
  const notes: string[] = [];
  for (const kind of kinds) {
    // Of the kinds that have one name, all but the first are told apart by their group.
    const isFirst = kinds.find((other) => nameOf(other) === nameOf(kind)) === kind;
    const file = isFirst ? nameOf(kind) : `${nameOf(kind)}.${groupOf(kind.apiVersion)}`;
    const object = sampleObject(kind);
    const fixture = `fixtures/${file}.yaml`;
    files[`generators/kinds/${file}.ts`] = kindModule(kind);
    files[fixture] = toYaml(object) + (kind === kinds[0] && kind.scope === 'Cluster' ? DEFAULT_NAMESPACE : '');
    notes.push(...schemaProblems(object, kind.schema).map((problem) => `${fixture} needs your hand: ${problem}`));
  }
  const [first] = kinds;
  const name = nameOf(first);
  const identifier = `${name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase())}Generator`;
  files[`generators/${name}.ts`] = generatorModule(first, identifier, suffix, plus);
  return { name, identifier, files, notes };
}

/** `HTTPRoute` gives `http-route`. */
function nameOf({ kind }: CrdKind): string {
  return kind.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, '-').toLowerCase();
}

function has(schema: Schema | undefined, [field, ...below]: readonly string[]): boolean {
  if (!schema || field === undefined) return schema !== undefined;
  return has(rulesOf(schema).properties.get(field), below);
}

const STATUS = `
  status: (_source, { healthy, reason, message }) => ({
    conditions: [{ type: 'Ready', status: healthy ? 'True' : 'False', reason, message }],
  }),
`;

function generatorModule(kind: CrdKind, identifier: string, suffix: string, plus: string): string {
  const [name, type] = [nameOf(kind), identifierOf(kind.kind)];
  const namespace = kind.scope === 'Cluster' ? ", namespace: 'default'" : '';
  const data = has(kind.schema, ['spec']) ? 'spec: JSON.stringify(source.spec ?? {})' : 'name: source.metadata.name';
  return `import { ConfigMap, defineGenerator } from 'cdk8s-derive';
import { k8s } from '${plus}';
import { ${type} } from './kinds/${name}${suffix}';

export const ${identifier} = defineGenerator({
  name: '${name}',
  for: ${type},
  creates: [ConfigMap],

  synth(scope, source) {
    // Replace this with the objects that each ${kind.kind} stands for, and list their kinds in "creates".
    new k8s.KubeConfigMap(scope, 'config', {
      metadata: { name: \`\${source.metadata.name}-${name}\`${namespace} },
      data: { ${data} },
    });
  },
${has(kind.schema, ['status', 'conditions']) ? STATUS : ''}});
`;
}
