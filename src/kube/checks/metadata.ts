import type { Field, TextRule } from './field';
import { dnsLabelProblem, dnsSubdomainProblem, labelKeyProblem, labelValueProblem, pathSegmentProblem } from '../names';
import { groupKind, groupOf, type KubeObject } from '../objects';
import { shown } from '../values';

const RBAC = 'rbac.authorization.k8s.io';

/** Any other kind takes a DNS subdomain. */
const NAME_RULES = new Map<string, TextRule>([
  ['Service', dnsLabelProblem],
  ['Namespace', dnsLabelProblem],
  ['StatefulSet.apps', dnsLabelProblem],
  ['CronJob.batch', cronJobNameProblem],
  ...[
    `Role.${RBAC}`,
    `RoleBinding.${RBAC}`,
    `ClusterRole.${RBAC}`,
    `ClusterRoleBinding.${RBAC}`,
    'APIService.apiregistration.k8s.io',
    'CertificateSigningRequest.certificates.k8s.io',
    'ClusterTrustBundle.certificates.k8s.io',
    'Event',
    'IPAddress.networking.k8s.io',
    'PodDisruptionBudget.policy',
  ].map((kind): [string, TextRule] => [kind, pathSegmentProblem]),
]);

/** In these groups a finalizer of one's own needs a domain. On custom resources its absence is only a warning. */
const STRICT_GROUPS = ['', 'apps', 'autoscaling', 'batch', 'networking.k8s.io', RBAC];
const STANDARD_FINALIZERS = ['kubernetes', 'orphan', 'foregroundDeletion'];
const MAX_ANNOTATION_BYTES = 256 * 1024;

export function checkMetadata(metadata: Field, object: KubeObject): void {
  metadata.at('name').requiredText(NAME_RULES.get(groupKind(object)) ?? dnsSubdomainProblem);
  metadata.at('namespace').text(dnsLabelProblem);
  checkLabels(metadata.at('labels'));
  checkAnnotations(metadata.at('annotations'));
  checkOwners(metadata.at('ownerReferences'));
  checkFinalizers(metadata.at('finalizers'), STRICT_GROUPS.includes(groupOf(object.apiVersion)));
}

export function checkLabels(labels: Field): void {
  for (const label of labels.entries(labelKeyProblem)) label.text(labelValueProblem);
}

/** The name of each Job is that of its CronJob and 11 more characters, and has to fit in a label. */
function cronJobNameProblem(name: string): string | undefined {
  return name.length > 52 ? `${shown(name)} has ${name.length} characters; use at most 52` : dnsSubdomainProblem(name);
}

export function checkAnnotations(annotations: Field): void {
  let bytes = 0;
  // Unlike a label's, the prefix of an annotation's key may have capitals.
  for (const entry of annotations.entries((key) => labelKeyProblem(key.toLowerCase()) && labelKeyProblem(key))) {
    bytes += String(entry.key).length + Buffer.byteLength(entry.text());
  }
  if (bytes > MAX_ANNOTATION_BYTES) annotations.report(`has ${bytes} bytes; keep it to ${MAX_ANNOTATION_BYTES}`);
}

function checkOwners(owners: Field): void {
  let controller: Field | undefined;
  for (const owner of owners.items()) {
    const apiVersion = owner.at('apiVersion');
    if (!/^([^/]*\/)?[^/]+$/.test(apiVersion.text())) apiVersion.wrong('set it to a version, or group/version');
    for (const key of ['kind', 'name', 'uid']) owner.at(key).requiredText();
    if (owner.at('controller').value !== true) continue;
    if (controller) owner.report(`is a controller, as is ${controller.path}; keep one of them`);
    controller ??= owner;
  }
}

function checkFinalizers(finalizers: Field, needDomain: boolean): void {
  const domainProblem: TextRule = (name) =>
    needDomain && !name.includes('/') && !STANDARD_FINALIZERS.includes(name)
      ? `${shown(name)} has no domain; use a name such as example.com/${name}`
      : undefined;
  const names = finalizers.items().map((item) => item.requiredText((n) => labelKeyProblem(n) ?? domainProblem(n)));
  if (names.includes('orphan') && names.includes('foregroundDeletion')) {
    finalizers.report('has both orphan and foregroundDeletion; keep one of them');
  }
}
