// The files of `--overlay`: reading them, and laying them over the input as applying them would.
import type { Options } from '../config/resolve';
import { tell } from '../containment/worker';
import { isHomeInScope, type WatchSpec } from '../engine';
import { DeriveError } from '../errors';
import { checkMetadataFields, doubtAbout, readPaths } from '../files/file-input';
import { storedAmong, type Given } from '../files/object-input';
import { isRecord } from '../json';
import { objectProblems } from '../kube/checks/checks';
import { isDeclaredVersion, undeclaredVersion, type Kind } from '../kube/kinds';
import { asManifest } from '../kube/live/applying';
import { displayName, groupKind, isKubeObject, isSecret, type KubeObject } from '../kube/objects';
import { schemaIn } from '../kube/schema/crds';
import { schemaProblems } from '../kube/schema/schema';
import { rememberSecret } from '../kube/secrets/redact';
import { listed } from '../listing';
import { withStandIns } from '../output/stand-ins';
import type { Rehearsal } from '../run/rehearsal';

export interface Overlay {
  readonly objects: readonly Given[];
  readonly warnings: readonly string[];
}

/** Throws for a file that cannot be read as manifests, as `--from` does. */
export async function readOverlay(
  paths: readonly string[],
  options: Options,
  watchSpecs: readonly WatchSpec[],
): Promise<Overlay> {
  if (paths.includes('-')) {
    if (options.from?.includes('-'))
      throw new DeriveError('--from and --overlay both name standard input; give one of them a file');
    tell({ type: 'spent' });
  }
  const { manifests, incomplete } = await readPaths(paths, { exclude: [options.out] });
  const kinds = new Map(watchSpecs.map(({ kind }) => [kind.id, kind]));
  const read = manifests.filter(({ object }) => kinds.has(groupKind(object)));
  read.forEach(checkMetadataFields);
  const { namespaces } = options.settings;
  const placed = read.map((each) => (namespaces.length === 1 ? inNamespace(each, String(namespaces[0])) : each));
  const homeless = placed.find(
    ({ object }) => kinds.get(groupKind(object))?.scope === 'Namespaced' && !object.metadata.namespace,
  );
  if (homeless) {
    const remedy = 'set metadata.namespace, pass one --namespace, or pipe "kustomize build" to --overlay -';
    throw new DeriveError(
      `${homeless.place}: ${homeless.object.kind} names no namespace, so nothing says which object it is; ${remedy}`,
    );
  }
  const objects = storedAmong(placed, watchSpecs);
  for (const { object } of objects) rememberSecret(object);

  const unread = manifests.filter(({ object }) => isKubeObject(object) && !kinds.has(groupKind(object)));
  const [slip] = unread.flatMap((manifest) => doubtAbout(manifest, kinds) ?? []);
  if (slip) throw new DeriveError(slip);
  const unreadKinds = [...new Set(unread.map(({ object }) => groupKind(object)))].sort();
  const outside = objects.filter(
    ({ object: { metadata } }) => metadata.namespace && !isHomeInScope(metadata.namespace, options.settings),
  );
  const warnings = [
    // Most editors leave the last newline out, and nothing is removed for want of an object here.
    ...incomplete.filter((doubt) => !doubt.includes('does not end in a newline')),
    ...manifests.flatMap((manifest) => doubtAbout({ ...manifest, openEnded: false }, kinds) ?? []),
    ...(unread[0]
      ? [
          `no generator reads ${listed(unreadKinds, 5)}, so ${listed(
            unread.map(({ place }) => place),
            3,
          )} ${unread.length > 1 ? 'derive' : 'derives'} nothing`,
        ]
      : []),
    ...outside.map(
      ({ object, place }) =>
        `${place}: ${displayName(object)} is in a namespace outside the scope, and so is no source`,
    ),
  ];
  return { objects, warnings };
}

/** As `kubectl apply --namespace` has it. `asStored` takes it off again if the kind has none. */
function inNamespace(given: Given, namespace: string): Given {
  const { object } = given;
  if (!isRecord(object.metadata) || object.metadata.namespace) return given;
  return { ...given, object: { ...object, metadata: { ...object.metadata, namespace } } };
}

/** Returns, by display name, why the API server would refuse an object. It is laid all the same, where it can be. */
export function layOverlay({ objects }: Overlay, rehearsal: Rehearsal): Map<string, string> {
  const { hub } = rehearsal;
  const refusals = new Map<string, string>();
  for (const { object: given, place } of objects) {
    const kind = hub.kindOf(groupKind(given)) as Kind;
    // An encrypted Secret is applied in clear, with values that are not known here.
    const object = isSecret(given) && 'sops' in given ? withStandIns(given) : given;
    const isNewKind = hub.store.stateOf(kind.id).state === 'not-installed';
    const schema = isNewKind
      ? (schemaIn(kind.crd, object.apiVersion) ?? 'not-served')
      : hub.schema(object.apiVersion, object.kind);
    const problems =
      schema === 'not-served'
        ? [
            `the cluster does not serve ${object.kind} as ${object.apiVersion}; correct the apiVersion, or install the CRD`,
          ]
        : [
            ...objectProblems(object),
            ...(schema ? schemaProblems(asManifest(object), schema, { unknownFields: 'refuse' }) : []),
          ];
    if (problems.length > 0)
      refusals.set(
        displayName(object),
        `${place}: the API server would refuse ${displayName(object)}: ${problems.join('; ')}`,
      );
    if (schema === 'not-served') continue;
    checkVersion(kind, object, place);
    if (isNewKind) hub.store.setState(kind.id, { state: 'known' });
    rehearsal.apply({ object, place });
  }
  return refusals;
}

function checkVersion(kind: Kind, object: KubeObject, place: string | undefined): void {
  if (!kind.crd && !isDeclaredVersion(kind, object))
    throw new DeriveError(`${place}: ${undeclaredVersion(kind, object)}`);
}
