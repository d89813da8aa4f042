// What `manifests --preview` prints: an account for CI, which may read what `diff` needs and no Secret.
import type { Options } from '../config/resolve';
import { Secret } from '../kube/core';
import { groupOf } from '../kube/objects';
import { CustomResourceDefinition, ownKinds } from '../review/schema-breaks';
import { accountsOf } from './accounts';
import type { Choices, Manifests } from './manifests';
import { permissionsFor } from './permissions';
import { DEFAULT_NAME } from './sidecar';

export function previewManifestsFor(options: Options, choices: Pick<Choices, 'name' | 'namespace'>): Manifests {
  const { name = DEFAULT_NAME, namespace = DEFAULT_NAME } = choices;
  const duties = { ...options, readOnly: true, serverDryRun: false, lease: undefined, mayFindApplier: true };
  // A command lists once, and follows nothing.
  const reading = permissionsFor(duties, namespace).filter(
    ({ verb, group, resource }) => verb !== 'watch' && (group !== '' || resource !== Secret.plural),
  );
  const { apiVersion, plural: resource } = CustomResourceDefinition;
  const crds = ownKinds(options.generators).map(({ crd }) => ({
    ...{ verb: 'get', group: groupOf(apiVersion), resource, name: crd.metadata.name },
    why: 'compare its schema',
  }));
  const { addAccount, objects } = accountsOf(name, namespace);
  const file = 'preview.kubeconfig';
  const steps = [
    'Apply this on the cluster that has the sources. With that as the current context, make a kubeconfig for CI:',
    ...addAccount('preview', [...reading, ...crds], file),
    'It reads no Secret, but all else that the generators read or create, in every namespace of the scope.',
  ];
  return { objects: objects(), steps };
}
