// What `manifests --plugin` prints: deploy/argocd-plugin, with the program in ConfigMaps in place of an image.
import { join } from 'node:path';
import { ApiObject, App, Chart } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import { APPLIER_NAMESPACES } from '../appliers/applier';
import { bundleOf } from '../bundle/bundle';
import type { Options } from '../config/resolve';
import { readText } from '../files/text';
import type { KubeObject } from '../kube/objects';
import { PACKAGE_ROOT } from '../package';
import { PROJECTS_VARIABLE } from '../secrets/plugin-access';
import { fromYaml } from '../yaml/parse';
import { toYaml } from '../yaml/stringify';
import {
  addUnpacker,
  configMapsOf,
  NODE_IMAGE,
  otherVersions,
  partMount,
  PATH,
  refuseSops,
  UNPACKED,
  type Code,
} from './code';
import { identityOf } from './confinement';
import type { Choices, Manifests } from './manifests';
import { DEFAULT_NAME, LABELS } from './sidecar';

const NAME = 'cdk8s-derive-plugin';

interface PodSpec {
  initContainers?: kplus.k8s.Container[];
  containers: kplus.k8s.Container[];
  volumes: kplus.k8s.Volume[];
}

const shipped = (file: string): string => readText(join(PACKAGE_ROOT, 'deploy/argocd-plugin', file));

/** `projects` are those that may use the key, with commas between them. */
export function pluginManifestsFor(
  options: Options,
  { name = DEFAULT_NAME, nodeImage: image = NODE_IMAGE }: Pick<Choices, 'name' | 'nodeImage'>,
  projects = identityOf(name),
): Manifests {
  refuseSops(options);
  const { applierNamespace: namespace = APPLIER_NAMESPACES['argo-cd'] } = options;
  const code = { bundle: bundleOf({}), name: NAME, namespace, isOwned: false };
  const patch = fromYaml(shipped('repo-server-patch.yaml')) as KubeObject & { spec: { template: { spec: PodSpec } } };
  const { containers, volumes } = patch.spec.template.spec;
  const [plugin] = containers as [kplus.k8s.Container];
  const { initContainers = [], volumes: more, unpacked } = unpackerOf(code, image);
  const variables = (plugin.env ?? []).map((each) =>
    each.name === PROJECTS_VARIABLE ? { ...each, value: projects } : each,
  );
  // A patch only adds to a list, and the version before may have had more parts.
  const { length } = code.bundle.parts;
  const spare = Array.from({ length }, (_, index) => ({ ...partMount(code, length + index), $patch: 'delete' }));
  const spec: PodSpec = {
    initContainers: initContainers.map((each) => ({
      ...each,
      securityContext: plugin.securityContext,
      volumeMounts: [...(each.volumeMounts ?? []), ...spare],
    })),
    containers: [
      {
        ...plugin,
        image,
        env: [...variables, { name: 'PATH', value: PATH }],
        volumeMounts: [...(plugin.volumeMounts ?? []), { name: unpacked, mountPath: UNPACKED, readOnly: true }],
      },
    ],
    volumes: [...volumes, ...more, ...spare.map(({ name, $patch }) => ({ name, $patch }))],
  };
  // Server-side apply would not do: kubectl gives its field manager all that a client-side apply has written, and the
  // next run then removes the rest of the Deployment. See migrateToSSAIfNecessary in k8s.io/kubectl/pkg/cmd/apply.
  const data = { 'plugin.yaml': shipped('plugin.yaml'), patch: toYaml({ spec: { template: { spec } } }) };
  const metadata = { name: NAME, namespace, labels: LABELS };
  const readPatch = `kubectl -n ${namespace} get configmap ${NAME} -o jsonpath='{.data.patch}'`;
  return {
    objects: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata, data } as KubeObject, ...configMapsOf(code, LABELS)],
    steps: [
      "Give the plugin the sidecar's age key, or an --age-recipient's:",
      `  kubectl -n ${namespace} create secret generic cdk8s-derive-age --from-file=age.key=FILE`,
      'Apply this, and then add the plugin to the repo server, or upgrade it there:',
      `  kubectl -n ${namespace} patch deployment ${patch.metadata.name} -p "$(${readPatch})"`,
      'Once an upgrade has rolled out, this deletes the code of earlier versions:',
      `  kubectl -n ${namespace} delete configmaps '${otherVersions(code).join("' '")}'`,
    ],
  };
}

/** As the sidecar's pod has it. */
function unpackerOf(code: Code, image: string): PodSpec & { unpacked: string } {
  const pod = new kplus.Pod(new Chart(new App(), 'chart'), 'pod', { containers: [{ image }] });
  const resources = { cpu: { request: kplus.Cpu.millis(10) } };
  const { name } = addUnpacker(pod, pod, code, {
    image,
    imagePullPolicy: kplus.ImagePullPolicy.IF_NOT_PRESENT,
    resources,
  });
  return { ...(ApiObject.of(pod).toJson() as { spec: PodSpec }).spec, unpacked: name };
}
