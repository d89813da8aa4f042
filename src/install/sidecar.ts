import { relative } from 'node:path';
import { ApiObject, Chart, Duration, type ApiObjectMetadataDefinition } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import { Construct, type IConstruct } from 'constructs';
import { bundleOf } from '../bundle/bundle';
import { posix } from '../bundle/files';
import type { Config } from '../config/config';
import { DeriveError } from '../errors';
import { dnsLabelProblem } from '../kube/names';
import {
  addConfigMaps,
  addUnpacker,
  NODE_IMAGE,
  refuseSops,
  rightsToOwn,
  runningFrom,
  UNPACKED,
  type Code,
} from './code';
import { confineToDryRuns } from './dry-run-policy';
import { invocationOf, mountPath, type Invocation, type Keyring } from './invocation';
import { permissionsFor } from './permissions';
import { grant } from './rbac';
import { resourcesFrom } from './resources';

/** The image and config that the sidecar runs with, in `DeriveInstall` and `DeriveSidecar` alike. */
export interface SidecarOptions {
  /**
   * An image whose entry point is `cdk8s-derive`.
   * @default the program and `configFile` are bundled into ConfigMaps, and run on `nodeImage`
   */
  readonly image?: string;
  /**
   * What runs a bundle. It needs Node, git and ssh.
   * @default a fixed version of the official `node` image
   */
  readonly nodeImage?: string;
  /**
   * Files and folders that generators read, which are bundled with the code. Whoever may read ConfigMaps sees them.
   * @default none
   */
  readonly include?: readonly string[];
  /**
   * The generators decide the RBAC, and the options become arguments; `repo` is required. An option that names a file
   * becomes a key of the Secret `<name>-git` or `<name>-age`, and a target cluster's kubeconfig one of
   * `<name>-targets`. `lease` defaults to the name, unless `readOnly` is set.
   */
  readonly config: Config;
  /**
   * The path of the config file: in the image, or without `image` on this disk. It is required when `config` has
   * `generators`, `guards`, `targetClusters` or `unitPatch`.
   * @default the built-in generators run
   */
  readonly configFile?: string;
  /**
   * Tells this sidecar's objects, Secrets and Lease from another's.
   * @default 'cdk8s-derive'
   */
  readonly name?: string;
  /** @default 100m of CPU and 256Mi of memory are requested, and memory is limited to 1Gi */
  readonly resources?: kplus.ContainerResources;
  /**
   * Names no user and group, for a cluster that assigns them, as OpenShift does. Elsewhere it needs an `image` that
   * names a user.
   * @default false, which names 1000
   */
  readonly anyUser?: boolean;
  /**
   * Grants what the admission plugin OwnerReferencesPermissionEnforcement asks before a generator with `addsOwners`
   * may add one. That includes the right to delete its sources, which the sidecar never uses.
   * @default false
   */
  readonly ownerRights?: boolean;
}

/** A Pod, Deployment or other workload from any version of cdk8s-plus. `Container` is that version's class. */
export interface SidecarPod<Container> extends IConstruct {
  readonly metadata: ApiObjectMetadataDefinition;
  readonly serviceAccount?: { readonly name: string };
  readonly automountServiceAccountToken: boolean;
  addContainer(props: never): Container;
}

/** What `DeriveSidecar` takes: the sidecar, and the pod to add it to. */
export interface DeriveSidecarProps<Pod = kplus.AbstractPod> extends SidecarOptions {
  /** A Pod, Deployment or other workload. It needs a ServiceAccount of its own, and its token mounted. */
  readonly pod: Pod;
}

export const DEFAULT_NAME = 'cdk8s-derive';
/**
 * Of the install's objects. They must not have `app.kubernetes.io/instance`: an Argo CD that tracks by label would
 * count them among the objects of the Application with that name, and prune them.
 */
export const LABELS = { 'app.kubernetes.io/name': 'cdk8s-derive' };
/** The user `node` of the image. */
const USER = 1000;
/** Not 8080, which the other containers of a pod are likely to use. */
const PORT = 9464;
export const PORT_NAME = 'derive-metrics';

const codes = new WeakMap<Construct, Code | undefined>();

/** Undefined for a sidecar with an image. It is no member of the construct, which would make it public. */
export function codeOf(sidecar: DeriveSidecar): Code | undefined {
  return codes.get(sidecar);
}

/** Adds the sidecar to a pod, and grants the pod's ServiceAccount what it needs. */
export class DeriveSidecar<Container = kplus.Container> extends Construct {
  readonly container: Container;

  constructor(scope: Construct, id: string, props: DeriveSidecarProps<SidecarPod<Container>>) {
    super(scope, id);
    // The parts that are added here have stayed the same through all versions of cdk8s-plus.
    const pod = props.pod as unknown as kplus.AbstractPod;
    const { name = DEFAULT_NAME, ownerRights } = props;
    const account = accountOf(pod);
    checkOptions(props);
    const invocation = sidecarInvocation(props, account.namespace);
    const code = props.image === undefined ? bundled(props, invocation, pod, account.namespace) : undefined;
    codes.set(this, code);
    if (code) addConfigMaps(this, code, LABELS);
    this.container = addSidecarContainer(this, pod, props, invocation, code) as Container;

    // The policy comes first, so that the rights are never there without it.
    if (invocation.options.serverDryRun)
      confineToDryRuns(this, { name, labels: LABELS, account, duties: invocation.options });
    grant(this, {
      name: roleName(name, account.namespace),
      labels: LABELS,
      account,
      permissions: [
        ...permissionsFor(
          { ...invocation.options, ownerRights, mayUnseal: true, mayFindApplier: true },
          account.namespace,
        ),
        ...(code ? rightsToOwn(code, ownerRights) : []),
      ],
    });
  }
}

function bundled(options: SidecarOptions, invocation: Invocation, pod: kplus.AbstractPod, namespace: string): Code {
  const { config, include, name = DEFAULT_NAME } = options;
  const { notifyUrl, readOnly } = invocation.options;
  refuseSops(invocation.options);
  // A placeholder for the address is no URL.
  const isSecret = invocation.credentials.some(({ variable }) => variable) && URL.canParse(String(notifyUrl));
  const bundle = bundleOf({
    configFile: configFileOf(options),
    include,
    credentialFiles: invocation.credentials.flatMap(({ localFile }) => localFile ?? []),
    webhook: isSecret ? config.notifyUrl : undefined,
  });
  return { bundle, name, namespace, isOwned: !readOnly && ApiObject.of(pod).kind === 'Deployment' };
}

/** As the container finds it. A bundle has the files as they lie around the current folder. */
function configFileOf({ image, configFile }: SidecarOptions): string | undefined {
  return image === undefined && configFile !== undefined ? posix(relative('.', configFile)) : configFile;
}

/** The container and its volumes, without any rights. */
export function addSidecarContainer(
  scope: Construct,
  pod: kplus.AbstractPod,
  options: SidecarOptions,
  invocation: Invocation,
  code: Code | undefined,
): kplus.Container {
  const {
    nodeImage = NODE_IMAGE,
    image = nodeImage,
    name = DEFAULT_NAME,
    resources = resourcesFrom(),
    anyUser,
  } = options;
  const port = portOf(String(invocation.options.listen));
  const probe = (path: string, failureThreshold: number): kplus.Probe =>
    // A large round keeps the process busy for seconds, which is no ill health.
    kplus.Probe.fromHttpGet(path, { port, failureThreshold, timeoutSeconds: Duration.seconds(10) });

  const shared = {
    image,
    imagePullPolicy: kplus.ImagePullPolicy.IF_NOT_PRESENT,
    resources,
    securityContext: {
      ...(!anyUser && { user: USER, group: USER }),
      capabilities: { drop: ['ALL' as kplus.Capability] },
    },
  };
  const container = pod.addContainer({
    name,
    ...shared,
    ...(code && runningFrom(code)),
    // The kubelet would expand $(NAME), and reads $$ as $.
    args: ['watch', '--json', ...invocation.flags.map((flag) => flag.replaceAll('$', () => '$$'))],
    ports: [{ name: PORT_NAME, number: port }],
    liveness: probe('/healthz', 6),
    readiness: probe('/readyz', 3),
  });
  if (code) {
    const unpacked = addUnpacker(scope, pod, code, shared);
    container.mount(UNPACKED, unpacked, { readOnly: true });
    if (anyUser) container.mount('/etc/passwd', unpacked, { subPath: 'passwd', readOnly: true });
  }
  container.mount('/tmp', kplus.Volume.fromEmptyDir(scope, 'tmp', `${name}-tmp`));
  for (const [variable, value] of Object.entries({ TMPDIR: '/tmp', ...invocation.variables })) {
    container.env.addVariable(variable, kplus.EnvValue.fromValue(value));
  }
  for (const keyring of ['git', 'age', 'targets'] as const)
    passCredentials(scope, container, invocation, keyring, `${name}-${keyring}`);
  return container;
}

function passCredentials(
  scope: Construct,
  container: kplus.Container,
  { credentials }: Invocation,
  keyring: Keyring,
  name: string,
): void {
  const secret = kplus.Secret.fromSecretName(scope, name, name);
  // With the keys listed, the kubelet names one that is missing, and does not start the pod.
  const items: Record<string, kplus.PathMapping> = {};
  for (const { key, variable } of credentials.filter((each) => each.keyring === keyring)) {
    if (variable) container.env.addVariable(variable, kplus.EnvValue.fromSecretValue({ secret, key }));
    else items[key] = { path: key };
  }
  if (Object.keys(items).length === 0) return;
  // A kubeconfig that is missing must hold up only its own cluster.
  const optional = keyring === 'targets' || undefined;
  const volume = kplus.Volume.fromSecret(scope, keyring, secret, { name, items, optional });
  container.mount(mountPath(keyring), volume, { readOnly: true });
}

/** What the container runs with. It is no member of the construct, which would make the table of options public. */
export function sidecarInvocation(options: SidecarOptions, namespace: string): Invocation {
  const { config, name = DEFAULT_NAME } = options;
  const lease = config.lease ?? (config.readOnly ? undefined : `${namespace}/${name}`);
  return invocationOf({ ...config, lease, listen: config.listen ?? `:${PORT}` }, configFileOf(options));
}

/** Two sidecars of one name may live in different namespaces. */
export function roleName(name: string, namespace: string): string {
  return name === namespace ? name : `${namespace}:${name}`;
}

function accountOf(pod: kplus.AbstractPod): { namespace: string; name: string } {
  const namespace = pod.metadata.namespace ?? Chart.of(pod).namespace;
  const refuse = (remedy: string): DeriveError =>
    new DeriveError(`${pod.node.path} cannot hold the sidecar; ${remedy}`);
  if (!namespace) throw refuse('give it or its chart a namespace, which the role bindings have to name');
  if (!pod.serviceAccount) throw refuse('give it a serviceAccount, so that the default one gets no rights');
  if (!pod.automountServiceAccountToken) throw refuse('set automountServiceAccountToken: true');
  return { namespace, name: pod.serviceAccount.name };
}

function checkOptions({ image, nodeImage, include, config, configFile, name = DEFAULT_NAME }: SidecarOptions): void {
  if (!/^\S+$/.test(image ?? nodeImage ?? NODE_IMAGE))
    throw new DeriveError('the image is not valid; name one, or leave it out to have the code bundled');
  if (image !== undefined && (nodeImage !== undefined || include?.length))
    throw new DeriveError('--node-image and --include are for a bundle, which --image replaces; pass one or the other');
  if (dnsLabelProblem(`${name}-git`) ?? dnsLabelProblem(name)) {
    throw new DeriveError(`the name ${JSON.stringify(name)} is not valid; use up to 59 of a-z, 0-9 and -`);
  }
  if (Object.values(config.targetClusters ?? {}).some((each) => each?.kubeconfig) && dnsLabelProblem(`${name}-targets`))
    throw new DeriveError(`the name ${name} is too long for the volume ${name}-targets; use up to 55 characters`);
  if ((config.generators ?? config.guards ?? config.targetClusters ?? config.unitPatch) && configFile === undefined) {
    throw new DeriveError(
      'generators, guards, targetClusters and unitPatch cannot be arguments; put them in a config file and set configFile',
    );
  }
}

function portOf(listen: string): number {
  const port = Number(/^(?:(?:0\.0\.0\.0|\[::\])?:)?(\d+)$/.exec(listen)?.[1]);
  if (port > 0 && port < 65_536) return port;
  throw new DeriveError(`the kubelet could not probe --listen ${listen}; give only a port, such as :${PORT}`);
}
