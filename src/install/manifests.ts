// The install as `manifests` prints it: the objects, and the steps that are left to the user.
import { isAbsolute, relative, sep } from 'node:path';
import { App, Chart } from 'cdk8s';
import { staysInNamespace } from '../api/define';
import { APPLIER_NAMESPACES } from '../appliers/applier';
import { fluxSecrets, fluxUrl } from '../appliers/flux';
import { deleteAloneCommand } from '../appliers/units';
import type { Config } from '../config/config';
import { loadConfig } from '../config/load';
import { OPTION_SPECS } from '../config/options';
import type { Options } from '../config/resolve';
import { DeriveError } from '../errors';
import type { KubeObject } from '../kube/objects';
import { PROJECTS_VARIABLE } from '../secrets/plugin-access';
import { otherVersions, type Code } from './code';
import { identityOf } from './confinement';
import { DeriveInstall, sidecarConfigOf, type DeriveInstallProps } from './install';
import { LOCAL_OPTIONS, type Credential } from './invocation';
import { guardedKinds } from './own-kinds';
import { leftoverShards } from './shards';
import { codeOf, DEFAULT_NAME, sidecarInvocation } from './sidecar';

export type Choices = Omit<DeriveInstallProps, 'config' | 'configFile'>;

export interface Manifests {
  readonly objects: readonly KubeObject[];
  /** Lines of prose, and of commands, which are indented. */
  readonly steps: readonly string[];
}

export async function manifestsFor(options: Options, choices: Choices): Promise<Manifests> {
  const props = { ...choices, ...(await configOf(options, choices)) };
  const chart = new Chart(new App(), 'chart');
  const install = new DeriveInstall(chart, 'install', props);
  return { objects: chart.toJson() as KubeObject[], steps: stepsFor(install, props) };
}

/** Every option that was given in any way. The pod needs the config file only for what cannot be an argument. */
async function configOf(
  options: Options,
  { image }: Choices,
): Promise<Pick<DeriveInstallProps, 'config' | 'configFile'>> {
  const file = options.configFile === undefined ? undefined : await loadConfig(options.configFile);
  const { generators, guards, targetClusters, unitPatch } = file?.config ?? {};
  const given = OPTION_SPECS.filter(([name, { fallback, read }]) => {
    const usual = fallback === undefined ? undefined : read(fallback);
    return options[name] !== usual || (file?.config[name] !== undefined && file.config[name] !== options[name]);
  }).map(([name, { takes }]) => [name, takes === 'time' ? duration(Number(options[name])) : options[name]]);
  // Here "none" says only that no applier is printed. The sidecar should still find the one that the user has.
  const applier = options.applier === 'none' ? file?.config.applier : options.applier;
  const config = { ...Object.fromEntries(given), applier, generators, guards, targetClusters, unitPatch } as Config;
  if (!file || !(generators ?? guards ?? targetClusters ?? unitPatch)) return { config };

  // The pod's --repo overrides `out`, but nothing overrides these.
  const local = LOCAL_OPTIONS.find((name) => name !== 'out' && file.config[name] !== undefined);
  if (local) {
    throw new DeriveError(
      `${file.path} sets "${local}", so the pod would not read its own cluster; take it out and pass it as a flag`,
    );
  }
  const path = relative('.', file.path);
  if (image !== undefined && (isAbsolute(path) || path.startsWith(`..${sep}`))) {
    throw new DeriveError(
      `${file.path} is outside this folder; run manifests in the folder that the image is built from`,
    );
  }
  return { config, configFile: path.replaceAll(sep, '/') };
}

function duration(ms: number): string {
  return ms % 1000 === 0 ? `${ms / 1000}s` : `${ms}ms`;
}

function stepsFor({ namespace, healthChecks, sidecar }: DeriveInstall, props: DeriveInstallProps): string[] {
  const { name = DEFAULT_NAME, applier = 'argo-cd', applierNamespace, configFile, extras = [], shards } = props;
  const { credentials, flags, encrypts, options } = sidecarInvocation(
    { ...props, config: sidecarConfigOf(props) },
    namespace,
  );
  const source = ({ key, localFile, variable }: Credential): string =>
    variable ? `--from-literal=${key}=VALUE` : `--from-file=${key}=${localFile ?? 'FILE'}`;
  const steps = credentials.length > 0 ? ['Apply this, and create the Secrets that the pods wait for:'] : [];
  for (const keyring of new Set(credentials.map((each) => each.keyring))) {
    const sources = credentials.filter((each) => each.keyring === keyring).map(source);
    steps.push(command(`kubectl -n ${namespace} create secret generic ${name}-${keyring}`, sources));
  }
  for (const { key } of credentials.filter(({ keyring }) => keyring === 'targets'))
    steps.push(`"cdk8s-derive manifests --target ${key}" prints the account for the kubeconfig of ${key}.`);
  const code = codeOf(sidecar);
  if (code) steps.push(...bundleSteps(code, credentials));
  else if (configFile) steps.push(`The image must hold ${configFile}, and what it imports, in its working directory.`);
  if (options.sealedSecretsCert !== undefined) {
    steps.push(
      'The cluster needs the Sealed Secrets controller. If the output has Secrets that are not sealed yet, let the',
      'applier go on decrypting until they are: apply the Application or Kustomization below only after that.',
    );
  }
  const usesSops = options.sopsConfig !== undefined;
  if (usesSops) {
    steps.push(
      `The image must hold sops, and the ServiceAccount ${name} needs the right to encrypt and decrypt with the keys.`,
    );
  }
  if (applier === 'argo-cd') {
    const plugin = `, and the plugin cdk8s-derive${usesSops ? ' with one of the keys' : ''}`;
    steps.push(`Argo CD needs read access to the repository${encrypts ? plugin : ''}.`);
    if (encrypts) steps.push(`${PROJECTS_VARIABLE} in the plugin's container must list ${identityOf(name)}.`);
    if (encrypts && !usesSops)
      steps.push(`"cdk8s-derive manifests --plugin ${identityOf(name)}" prints such a plugin.`);
    if (Object.keys(healthChecks).length > 0) {
      const patch = `kubectl -n ${applierNamespace ?? APPLIER_NAMESPACES[applier]} patch configmap argocd-cm --type merge -p`;
      steps.push(
        'With this, Argo CD shows the health of your sources:',
        command(patch, [JSON.stringify({ data: healthChecks })]),
      );
    }
  } else if (applier === 'flux') {
    const [home, secrets] = [applierNamespace ?? APPLIER_NAMESPACES.flux, fluxSecrets(name)];
    const key = usesSops
      ? ', and a Secret with the credentials for one of the keys, which is empty under workload identity'
      : ", and the sidecar's age key or an --age-recipient's";
    steps.push(
      `Flux needs read access to the repository${encrypts ? key : ''}:`,
      command(`flux -n ${home} create secret git ${secrets.git}`, [
        `--url=${fluxUrl(options.repo)}`,
        ...(/^https?:/i.test(options.repo) ? ['--username=USER', '--password=TOKEN'] : []),
      ]),
    );
    if (encrypts) {
      const sources = usesSops ? [] : ['--from-file=key.agekey=FILE'];
      steps.push(command(`kubectl -n ${home} create secret generic ${secrets.sops}`, sources));
    }
    if (extras.includes('receiver')) {
      steps.push(
        'The Receiver needs the file that is the notify-secret above, with any random text. It then shows the notify-url:',
        command(`kubectl -n ${home} create secret generic ${secrets.webhook}`, ['--from-file=token=FILE']),
        command(`kubectl -n ${home} get receiver ${name}`, [
          `-o=jsonpath=http://webhook-receiver.${home}.svc{.status.webhookPath}`,
        ]),
      );
    }
  }
  if (applier !== 'none') {
    steps.push(
      'The applier may write only the kinds that these generators need. If git holds others, in hand-written files or',
      'from earlier generators, name them in --allow-kinds before you apply this.',
    );
    if (options.namespace?.length)
      steps.push('If git has files for other namespaces, name those in --allow-namespaces.');
  }
  if (options.split === 'namespace' && applier !== 'none') {
    steps.push(
      `If ${name} applies the whole output now, the units wait until it has gone. This deletes it and none of its objects:`,
      `  ${deleteAloneCommand(applier, applierNamespace ?? APPLIER_NAMESPACES[applier], name)}`,
    );
  }
  const guarded = guardedKinds(options).map(({ kind }) => kind);
  if (guarded.length > 0)
    steps.push(`The roles edit and admin can only read ${guarded.join(', ')}, whose output exceeds their own rights.`);
  const roaming = options.generators.filter((each) => staysInNamespace(each) && !each.readsElsewhere);
  if (options.namespace?.length && roaming.length > 0) {
    steps.push(
      `A ClusterRole lets ${roaming.map((each) => each.name).join(', ')} look up all but Secrets in any namespace.`,
      'For Roles in its place, give each of them "readsElsewhere: []".',
    );
  }
  if (shards !== undefined) {
    const kinds = ['deployments', 'roles', 'rolebindings'];
    if (extras.includes('pod-monitor')) kinds.push('podmonitors');
    if (extras.includes('alerts')) kinds.push('prometheusrules');
    steps.push(
      'If there were more shards before, delete the others once this is applied:',
      command(`kubectl -n ${namespace} delete ${kinds.join()} -l`, [leftoverShards(name, shards)]),
    );
  }
  const doctor = command(`kubectl -n ${namespace} exec deploy/${name} -- cdk8s-derive doctor`, flags);
  return [...steps, 'Then check it from inside:', doctor];
}

function bundleSteps(code: Code, credentials: readonly Credential[]): string[] {
  const { bundle, namespace, isOwned } = code;
  const steps =
    bundle.ownFiles.length > 0 ? [`The ConfigMaps hold these files of yours: ${bundle.ownFiles.join(', ')}.`] : [];
  if (credentials.some(({ keyring }) => keyring === 'targets'))
    steps.push('A kubeconfig with a credential plugin or an auth-provider needs an image of yours, and --image.');
  if (isOwned) return steps;
  return [
    ...steps,
    'These pods write nothing to the cluster. Once they run, this deletes the code of earlier versions:',
    command(`kubectl -n ${namespace} delete configmaps`, otherVersions(code)),
  ];
}

function command(start: string, words: readonly string[]): string {
  const quoted = words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`));
  return `  ${[start, ...quoted].join(' ')}`;
}
