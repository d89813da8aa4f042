import { Option, type Command } from 'commander';
import { DeriveError } from '../../errors';
import { NODE_IMAGE } from '../../install/code';
import { EXTRAS, type InstallExtra } from '../../install/extras';
import { manifestsFor, type Choices, type Manifests } from '../../install/manifests';
import { pluginManifestsFor } from '../../install/plugin';
import { previewManifestsFor } from '../../install/preview-role';
import { resourcesFrom } from '../../install/resources';
import { targetManifestsFor } from '../../install/target-role';
import { printable } from '../../report/text';
import { toYaml } from '../../yaml/stringify';
import { addExamples, addOptions, groupsExcept, JSON_FLAG } from '../options';
import { print, printJson } from '../terminal';

interface Flags extends Pick<
  Choices,
  'name' | 'nodeImage' | 'include' | 'allowKinds' | 'allowNamespaces' | 'anyUser' | 'ownerRights'
> {
  readonly image?: string;
  readonly target?: string;
  readonly preview?: boolean;
  readonly plugin?: string | true;
  readonly shards?: string;
  readonly requests?: string;
  readonly limits?: string;
  readonly with?: readonly InstallExtra[];
  readonly monitoringLabels?: readonly string[];
  readonly installNamespace?: string;
  readonly json?: boolean;
}

const gather = (text: string, earlier: string[] = []): string[] => [...earlier, ...text.split(',')];

export function define(command: Command): void {
  command
    .description(
      'Prints all that it takes to run the sidecar: Namespace, CRDs, a policy against deleting those, ServiceAccount, ' +
        "the least RBAC, a Deployment with your code, and the applier's objects, which are confined to what the generators create. The options of watch become the Deployment's arguments. The applier is argo-cd unless --applier names another. With none, the sidecar looks for one of yours. No credential is read or printed.",
    )
    .option('--image <image>', 'an image that you have built (default: your code is bundled into ConfigMaps)')
    .option('--include <paths>', 'files and folders that generators read, to be bundled with the code', gather)
    .option('--name <name>', "tells this install's objects from another's (default: cdk8s-derive)")
    .option('--install-namespace <name>', 'where the sidecar runs (default: cdk8s-derive)')
    .option(...JSON_FLAG);
  const readOptions = addOptions(command, groupsExcept('cluster', 'files', 'directory', 'shard'));
  command
    .optionsGroup('In place of the install:')
    .addOption(
      new Option(
        '--plugin [projects]',
        "print only Argo CD's plugin, which decrypts Secrets for these projects (default: the install's)",
      ).conflicts(['target', 'preview', 'image']),
    )
    .addOption(
      new Option('--preview', 'print only a read-only account for diff in CI, which reads no Secret').conflicts(
        'target',
      ),
    )
    .option('--target <cluster>', 'print only the accounts for a target cluster, to be applied there')
    .optionsGroup('Pods:')
    .option('--node-image <image>', `what runs the bundle (default: ${NODE_IMAGE})`)
    .option('--shards <count>', 'spread the namespaces over this many sidecars (default: 1)')
    .option('--requests <amounts>', 'CPU and memory to request (default: cpu=100m,memory=256Mi)')
    .option('--limits <amounts>', 'their limits (default: memory=1Gi)')
    .option('--any-user', 'let the cluster choose the user id, as OpenShift demands')
    .optionsGroup('Rights:')
    .option('--allow-kinds <kinds>', 'more kinds that the applier may write, such as Deployment.apps', gather)
    .option('--allow-namespaces <names>', 'with --namespace, more namespaces that it may write in', gather)
    .option('--owner-rights', 'grant what adding owners takes under OwnerReferencesPermissionEnforcement')
    .optionsGroup('Extras:')
    .option('--with <objects>', `add any of ${EXTRAS.join(', ')}`, gather)
    .option('--monitoring-labels <labels>', 'for the last three, such as release=prometheus', gather);
  addExamples(command, [
    'manifests --repo git@example.com:platform/derived.git | kubectl apply -f -',
    'manifests --image example/derive:1 --repo https://example.com/platform/derived.git --applier flux',
    'manifests --target eu | kubectl --context eu apply -f -',
    'manifests --plugin | kubectl apply -f -',
    'manifests --preview | kubectl apply -f -',
  ]);

  command.action(async ({ image, target, name, installNamespace: namespace, json, ...flags }: Flags) => {
    const options = await readOptions();
    const { applier = 'argo-cd', applierNamespace } = options;
    const shared = { name, namespace, applier, applierNamespace, allowKinds: flags.allowKinds };
    if (flags.preview) return show(previewManifestsFor(options, shared), json);
    if (flags.plugin !== undefined) {
      const projects = flags.plugin === true ? undefined : flags.plugin;
      return show(pluginManifestsFor(options, { name, nodeImage: flags.nodeImage }, projects), json);
    }
    if (target !== undefined) return show(targetManifestsFor(options.generators, target, shared), json);
    const choices = {
      ...shared,
      allowNamespaces: flags.allowNamespaces,
      ...{ image, nodeImage: flags.nodeImage, include: flags.include },
      ...{ anyUser: flags.anyUser, ownerRights: flags.ownerRights, extras: flags.with },
      shards: flags.shards === undefined ? undefined : Number(flags.shards),
      resources: resourcesFrom(flags.requests, flags.limits),
      monitoringLabels: Object.fromEntries((flags.monitoringLabels ?? []).map(labelOf)),
    };
    show(await manifestsFor({ ...options, applier }, choices), json);
  });
}

function show({ objects, steps }: Manifests, json: boolean | undefined): void {
  if (json) return printJson({ apiVersion: 'v1', kind: 'List', items: objects });
  const documents = objects.map((object) => `---\n${toYaml(object).trimEnd()}`);
  print([...steps.map((step) => `# ${printable(step)}`), ...documents]);
}

function labelOf(text: string): [string, string] {
  const [, key, value = ''] = /^([^=]+)=(.*)$/.exec(text) ?? [];
  if (key) return [key, value];
  throw new DeriveError(`${JSON.stringify(text)} in --monitoring-labels is not valid; write it as key=value`);
}
