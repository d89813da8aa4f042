// From the command that cdk8s would run to the objects that `helm install` would create.
import { DeriveError } from '../errors';
import { groupKind, type KubeObject } from '../kube/objects';
import { listed } from '../listing';
import type { Capabilities } from './capabilities';
import { renderedIn, type Rendered } from './documents';
import { hookOf } from './hooks';
import type { Command } from './program';

export interface Template {
  /** That of the release. */
  readonly namespace?: string;
  readonly rendered: readonly Rendered[];
  /** The hooks that `--no-hooks` has removed. */
  readonly leftOut: readonly KubeObject[];
}

export interface TemplateProps {
  /** For a release that names none. */
  readonly namespace: string | undefined;
  readonly capabilities: Capabilities;
  readonly run: (command: Command) => string;
}

interface Crd extends KubeObject {
  readonly spec?: { readonly group?: string; readonly names?: { readonly kind?: string } };
}

/** The generator's own flags come after ours, and so have the last word. */
export function template(command: Command, { namespace: home, capabilities, run }: TemplateProps): Template {
  const given = command.args.slice(1);
  const has = (flag: string): boolean => given.includes(flag) || given.includes(`${flag}=true`);
  const namespace = namespaceIn(given) ?? home;
  const { version, apis } = capabilities;
  const args = [
    // Helm would take the namespace of the kubeconfig's context.
    ...['template', `--namespace=${namespace ?? 'default'}`],
    ...(version === undefined ? [] : [`--kube-version=${version}`]),
    ...apis.map((api) => `--api-versions=${api}`),
    ...(has('--skip-crds') ? [] : ['--include-crds']),
    ...given.filter((arg) => !/^--no-hooks(=true)?$/.test(arg)),
  ];
  let rendered = renderedIn(run({ ...command, args }));
  if (!has('--include-crds')) {
    if (capabilities.isComplete) expectServed(rendered, apis);
    rendered = rendered.filter(({ isFromCrds }) => !isFromCrds);
  }
  const leftOut = has('--no-hooks') ? rendered.map(({ object }) => object).filter(hookOf) : [];
  return { namespace, rendered: rendered.filter(({ object }) => !leftOut.includes(object)), leftOut };
}

function namespaceIn(args: readonly string[]): string | undefined {
  const named = args.flatMap((arg, i) =>
    arg === '-n' || arg === '--namespace' ? args[i + 1] : (/^(?:--namespace=|-n=?)(.+)/.exec(arg)?.[1] ?? []),
  );
  return named.at(-1);
}

/** Helm leaves alone the CRDs that a cluster has. The others would belong to whichever source came first. */
function expectServed(rendered: readonly Rendered[], apis: readonly string[]): void {
  const crds = rendered.flatMap(({ object, isFromCrds }): Crd[] => (isFromCrds ? [object] : []));
  const served = new Set(crds.length > 0 ? apis.map((api) => api.replace(/\/.*\//, '/')) : []);
  const missing = crds
    .filter((crd) => groupKind(crd) === 'CustomResourceDefinition.apiextensions.k8s.io')
    .filter(({ spec }) => !served.has(`${spec?.group}/${spec?.names?.kind}`))
    .map(({ metadata }) => metadata.name);
  if (missing.length === 0) return;
  throw new DeriveError(
    `the cluster lacks ${listed(missing, 3)} from the chart's crds folder; install the chart's CRDs, ` +
      `or add '--include-crds' to helmFlags to have this source own them, or '--skip-crds' to go without`,
  );
}
