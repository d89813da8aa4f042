import * as kplus from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import { usesCarriers } from '../api/define';
import { healthChecksFor } from '../appliers/health-check';
import { withProtection } from '../appliers/protection';
import type { Config } from '../config/config';
import { Manifest } from '../constructs/manifest';
import { DeriveError } from '../errors';
import { Secret } from '../kube/core';
import { dnsLabelProblem } from '../kube/names';
import { addApplier, type Applier } from './appliers';
import { addDeployment, podLabelsOf } from './deployment';
import { addExtras, configWith, type InstallExtra } from './extras';
import { addCrds, addTenantRoles, reportedKinds } from './own-kinds';
import { addProtectionPolicy } from './protection-policy';
import { addOtherShards, asFirstShard } from './shards';
import {
  codeOf,
  DEFAULT_NAME,
  DeriveSidecar,
  LABELS,
  roleName,
  sidecarInvocation,
  type SidecarOptions,
} from './sidecar';

/** What `DeriveInstall` takes: the sidecar, where it runs, and what applies its output. */
export interface DeriveInstallProps extends SidecarOptions {
  /**
   * Where the sidecar runs.
   * @default 'cdk8s-derive'
   */
  readonly namespace?: string;
  /**
   * How many sidecars share the namespaces. Each has a Deployment and a Lease, and all write one directory.
   * `deployment` and `sidecar` are those of the first.
   * @default 1
   */
  readonly shards?: number;
  /**
   * The applier whose objects the install includes, and whose verdicts the sidecar reads. With `none`, the sidecar
   * reads those of `config.applier`, or else looks for an Application or Kustomization of yours.
   * @default config.applier, or else 'argo-cd'
   */
  readonly applier?: Applier;
  /** @default config.applierNamespace, or else 'argocd' or 'flux-system' */
  readonly applierNamespace?: string;
  /**
   * More kinds that the applier may write, such as `Certificate.cert-manager.io`: those of hand-written files, and
   * those that have left `creates` while their objects are still there. With `Secret`, the sidecar needs its key and the
   * applier decrypts, unless `config.plaintextSecrets` is set.
   * @default only what the sidecar writes
   */
  readonly allowKinds?: readonly string[];
  /**
   * More namespaces that the applier may write in, where `config.namespace` confines it.
   * @default none
   */
  readonly allowNamespaces?: readonly string[];
  /**
   * Objects that need Flux's notification-controller, the Prometheus Operator or Grafana.
   * @default none
   */
  readonly extras?: readonly InstallExtra[];
  /**
   * Labels for the PodMonitor, the alerts and the dashboard, by which Prometheus and Grafana select them.
   * @default none
   */
  readonly monitoringLabels?: Readonly<Record<string, string>>;
}

/** The config of the first sidecar, with all that follows from the rest of the install. */
export function sidecarConfigOf(props: DeriveInstallProps): Config {
  const { config, extras = [], applier = config.applier ?? 'argo-cd' } = props;
  const reading = {
    applier: applier === 'none' || config.applier === 'none' ? config.applier : applier,
    applierNamespace: props.applierNamespace ?? config.applierNamespace,
  };
  // Secrets that have left `creates` are still encrypted in git.
  const needsKey = props.allowKinds?.includes(Secret.kind) && !config.plaintextSecrets && !config.sopsConfig;
  const ageKeyFile = config.ageKeyFile ?? (needsKey ? 'FILE' : undefined);
  return asFirstShard(configWith(extras, { ...config, ...reading, ageKeyFile }), props.shards);
}

/** All that it takes to run the sidecar, but for its Secrets. Use it in a chart that has no namespace. */
export class DeriveInstall extends Construct {
  readonly namespace: string;
  readonly deployment: kplus.Deployment;
  readonly sidecar: DeriveSidecar;
  /** The entries for `argocd-cm` with which Argo CD shows the health of the `defineCrd` sources. */
  readonly healthChecks: Readonly<Record<string, string>>;

  constructor(scope: Construct, id: string, props: DeriveInstallProps) {
    super(scope, id);
    const { extras = [], monitoringLabels = {} } = props;
    const { name = DEFAULT_NAME, namespace = DEFAULT_NAME, allowNamespaces = [] } = props;
    const config = sidecarConfigOf(props);
    const { applier = config.applier ?? 'argo-cd' } = props;
    const { applierNamespace } = config;
    for (const each of [namespace, applierNamespace ?? namespace, ...allowNamespaces]) {
      if (dnsLabelProblem(each))
        throw new DeriveError(`the namespace ${JSON.stringify(each)} ${dnsLabelProblem(each)}`);
    }
    this.namespace = namespace;
    const metadata = { name, namespace, labels: LABELS };

    // Namespaces come first, since kubectl applies in order.
    const namespaces = new Construct(this, 'namespaces');
    const definitions = new Construct(this, 'crds');
    const serviceAccount = new kplus.ServiceAccount(this, 'account', { metadata });
    const rights = new Construct(this, 'rights');
    this.deployment = addDeployment(this, { metadata, serviceAccount, readOnly: config.readOnly });
    this.sidecar = new DeriveSidecar(rights, 'sidecar', { ...props, config, pod: this.deployment });

    const invocation = sidecarInvocation({ ...props, config }, namespace);
    const { generators, patchDelivery, carrierNamespace } = invocation.options;
    const hasCarriers = generators.some((generator) => usesCarriers(generator, patchDelivery));
    for (const each of new Set([namespace, ...(hasCarriers ? [carrierNamespace] : [])])) {
      new Manifest(namespaces, each, withProtection({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: each } }));
    }
    addCrds(definitions, invocation.options);
    addTenantRoles(new Construct(this, 'tenants'), invocation.options, roleName(name, namespace), LABELS);
    this.healthChecks = healthChecksFor(reportedKinds(invocation.options));
    addProtectionPolicy(new Construct(this, 'protection'), name, namespace);
    if (applier !== 'none')
      addApplier(this, { applier, name, namespace: applierNamespace, labels: LABELS, invocation, allowed: props });
    const extrasProps = {
      ...metadata,
      podLabels: podLabelsOf(name),
      extras,
      monitoringLabels,
      applier,
      applierNamespace,
    };
    addExtras(this, extrasProps);
    addOtherShards(this, props.shards ?? 1, { ...props, config }, serviceAccount, extrasProps, codeOf(this.sidecar));
  }
}
