// How a pod gets the program when there is no image of the user's: ConfigMaps, and an init container that unpacks them.
import { hash } from 'node:crypto';
import * as kplus from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import { leftToOwners } from '../appliers/retention';
import { BIN, PROGRAM, type Bundle } from '../bundle/bundle';
import { Manifest } from '../constructs/manifest';
import { DeriveError } from '../errors';
import type { KubeObject } from '../kube/objects';
import type { Permission } from './permissions';

/** The official image. Unlike the slim one, it has git, ssh and GnuPG. */
export const NODE_IMAGE = 'node:24.24.0-trixie';
const BUNDLE_LABEL = 'cdk8s-derive/bundle-of';
export const UNPACKED = '/opt/cdk8s-derive';
const PARTS = '/var/run/cdk8s-derive';
const [PART_KEY, UNPACKER_KEY] = ['part', 'unpack.js'];
export const PATH = `${UNPACKED}/${BIN}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`;

/** As process 1, a shell that waits also reaps the children that a killed git leaves behind, which Node would not. */
const INIT = `trap 'kill $!; wait $!; exit $?' TERM INT; cdk8s-derive "$@" & wait $!`;

const REFUSAL = `! echo 'error: a ConfigMap with the code was replaced; delete them all, and apply the manifests again'`;

export interface Code {
  readonly bundle: Bundle;
  /** Of the install. */
  readonly name: string;
  readonly namespace: string;
  /** Whether pods make their ReplicaSet an owner of the ConfigMaps. */
  readonly isOwned: boolean;
}

export function refuseSops({ sopsConfig }: { readonly sopsConfig?: string }): void {
  if (sopsConfig !== undefined)
    throw new DeriveError('--sops-config needs sops, which the stock image lacks; build an image and pass --image');
}

export function configMapsOf({ bundle, name, namespace, isOwned }: Code, labels: Record<string, string>): KubeObject[] {
  return bundle.parts.map((part, index) => {
    const content = {
      binaryData: { [PART_KEY]: part },
      ...(index === 0 && { data: { [UNPACKER_KEY]: bundle.unpacker } }),
    };
    const digest = hash('sha256', JSON.stringify(content)).slice(0, 16);
    const metadata = { name: `${name}-code-${digest}`, namespace, labels: { ...labels, [BUNDLE_LABEL]: name } };
    const configMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata, immutable: true, ...content };
    return isOwned ? leftToOwners(configMap) : configMap;
  });
}

function digestOf({ unpacker, parts }: Bundle): string {
  return hash('sha256', Buffer.concat([Buffer.from(unpacker), ...parts.map((part) => Buffer.from(part, 'base64'))]));
}

function namesOf(code: Code): string[] {
  return configMapsOf(code, {}).map(({ metadata }) => metadata.name);
}

export function addConfigMaps(scope: Construct, code: Code, labels: Record<string, string>): void {
  for (const object of configMapsOf(code, labels)) new Manifest(scope, object.metadata.name, object);
}

/** The ConfigMaps are immutable, so a patch can change only their metadata. */
export function rightsToOwn(code: Code, ownerRights: boolean | undefined): Permission[] {
  if (!code.isOwned) return [];
  const shared = { group: '', namespace: code.namespace, why: 'make the ReplicaSet an owner of its code' };
  const verbs = ownerRights ? ['delete', 'patch'] : ['patch'];
  return [
    { ...shared, verb: 'get', resource: 'pods' },
    ...namesOf(code).flatMap((name) => verbs.map((verb) => ({ ...shared, verb, resource: 'configmaps', name }))),
  ];
}

/** The arguments of kubectl that select the ConfigMaps of other versions. */
export function otherVersions(code: Code): string[] {
  const others = namesOf(code).map((name) => `metadata.name!=${name}`);
  return [`--selector=${BUNDLE_LABEL}=${code.name}`, `--field-selector=${others.join()}`];
}

/** What a container needs in order to run the program, beside the mount of the volume from `addUnpacker`. */
export function runningFrom({ bundle }: Code): Pick<kplus.ContainerProps, 'command' | 'workingDir' | 'envVariables'> {
  return {
    command: ['sh', '-c', INIT, 'sh'],
    workingDir: `${UNPACKED}/${bundle.workingDir}`,
    envVariables: { PATH: kplus.EnvValue.fromValue(PATH) },
  };
}

/** Containers and volumes have names of at most 63 characters. */
function stemOf({ name }: Code): string {
  return name.slice(0, 55);
}

/** The volume of one ConfigMap, and where the init container has it. */
export function partMount(code: Code, index: number): { name: string; mountPath: string } {
  return { name: `${stemOf(code)}-code-${index}`, mountPath: `${PARTS}/${index}` };
}

/** `like` is what the init container shares with the one that runs the program. Returns the volume that it fills. */
export function addUnpacker(
  scope: Construct,
  pod: kplus.AbstractPod,
  code: Code,
  like: kplus.ContainerProps,
): kplus.Volume {
  const names = namesOf(code);
  const stem = stemOf(code);
  const [unpacker, parts] = [`${PARTS}/0/${UNPACKER_KEY}`, names.map((_, index) => `${PARTS}/${index}/${PART_KEY}`)];
  const steps = [
    // Whoever may write ConfigMaps here, as the applier may, could otherwise replace the code and get the pod's keys.
    [`{ cat ${unpacker}`, ...parts, `| sha256sum | grep -q ${digestOf(code.bundle)} || ${REFUSAL}; }`],
    ['node', unpacker, UNPACKED, ...parts],
    ['node', `${UNPACKED}/${PROGRAM}/bundle/prepare.js`, ...(code.isOwned ? names : [])],
  ];
  const container = pod.addInitContainer({
    ...like,
    name: `${stem}-unpack`,
    command: ['sh', '-c', steps.map((words) => words.join(' ')).join(' && ')],
    envVariables: {
      POD_NAME: kplus.EnvValue.fromFieldRef(kplus.EnvFieldPaths.POD_NAME),
      POD_NAMESPACE: kplus.EnvValue.fromValue(code.namespace),
    },
  });
  for (const [index, name] of names.entries()) {
    const configMap = kplus.ConfigMap.fromConfigMapName(scope, `part-${index}`, name);
    const mount = partMount(code, index);
    const volume = kplus.Volume.fromConfigMap(scope, `code-${index}`, configMap, { name: mount.name });
    container.mount(mount.mountPath, volume, { readOnly: true });
  }
  const unpacked = kplus.Volume.fromEmptyDir(scope, 'code', `${stem}-code`);
  container.mount(UNPACKED, unpacked);
  return unpacked;
}
