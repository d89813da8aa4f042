import { defineGenerator, Namespace, Secret, removeOutput, waiting, type Generator } from '../../api';
import { KubeconfigGenerator, TenantControlPlane } from './kinds';
import { readTemplate } from './kubeconfig';
import { KubeconfigSecret } from './kubeconfig-secret';
import { checkNames, isGenerated, isLabelledAs, labelsFor, PAUSED, secretRef } from './names';
import { policyFrom, type KubeconfigGeneratorOptions } from './options';
import { obtainCredentials } from './renewal';
import { awaitsNamespace, selectControlPlanes } from './selection';
import { subjectFor } from './subject';

/**
 * Kamaji's KubeconfigGenerator: a Secret with a kubeconfig for each TenantControlPlane that it selects.
 *
 * The Secret is `<control plane>-<name>`, with the kubeconfig under `value`. Its certificate is kept while the current
 * CA has signed it, its user and groups are right, and it is not due. The sidecar renews on a timer, so run `sync` more
 * often than `renewBeforeDays` if you use that instead. Neither a rotation nor a removal revokes a certificate.
 * `kamaji.clastix.io/paused` on a source freezes its Secrets, and stops renewal. Secrets with Kamaji's `managed-by` and
 * `managed-for` labels are taken over. With files as input, a `namespaceSelector` needs the Namespaces among them.
 *
 * Unlike the original:
 * - A Secret is removed when its control plane stops matching or is being deleted, or its source is deleted.
 * - A new CA gives a new certificate at once, and a new endpoint keeps the old one.
 * - A new Secret gets an RSA key unless `keyAlgorithm` is set, even if the control plane uses ECDSA.
 * - A name that is taken, or an expired CA, fails. An empty group is left out, and `system:masters` gets a warning.
 * - The kubeconfig has one user and one context, and nothing of the admin user.
 * - `status.availableResources` counts the Secrets that are live, and `status.errors` says what the others wait for.
 */
export function kubeconfigGenerator(options: KubeconfigGeneratorOptions = {}): Generator {
  const policy = policyFrom(options);
  return defineGenerator<KubeconfigGenerator, TenantControlPlane>({
    name: 'kubeconfig-generator',
    for: KubeconfigGenerator,
    reads: [TenantControlPlane, Namespace, Secret],
    creates: [Secret],
    ownsOutput: false,
    adopt: (live, emitted) => isLabelledAs(live, emitted.metadata.labels),
    recognizes: isGenerated,

    parts(source, cluster) {
      if (source.metadata.annotations?.[PAUSED] !== undefined) return waiting('Paused', `paused by ${PAUSED}`);
      return selectControlPlanes(source, cluster);
    },

    async synth(scope, source, cluster, controlPlane) {
      const generatorName = source.metadata.name;
      const { namespace, deletionTimestamp } = controlPlane.metadata;
      if (deletionTimestamp) return removeOutput('the TenantControlPlane is being deleted');
      if (await awaitsNamespace(source, controlPlane, cluster)) {
        return waiting('Dependency', `Namespace "${namespace}" is not found, and spec.namespaceSelector needs it`);
      }
      await checkNames(generatorName, controlPlane, cluster);

      const adminName = controlPlane.status?.kubeconfig?.admin?.secretName;
      if (!adminName) return waiting('Dependency', 'the admin kubeconfig is not yet generated');
      const admin = await cluster.get(Secret, { namespace, name: adminName });
      if (!admin) {
        return waiting(
          'Dependency',
          `an error occurred retrieving the admin Kubeconfig: Secret "${adminName}" not found`,
        );
      }
      const template = readTemplate(admin, source.spec.controlPlaneEndpointFrom || 'admin.svc');

      const subject = subjectFor(source, controlPlane, (message) => cluster.warn(message));
      if (subject.groups.includes('system:masters')) {
        cluster.warn('the group system:masters bypasses RBAC and a certificate cannot be revoked; use another group');
      }

      const caName = controlPlane.status?.certificates?.ca?.secretName;
      if (!caName) return waiting('Dependency', 'the CA is not yet generated');
      const ca = await cluster.get(Secret, { namespace, name: caName });
      if (!ca) return waiting('Dependency', `the CA's Secret "${caName}" is not found`);

      const ref = secretRef(generatorName, controlPlane);
      const labels = labelsFor(generatorName, controlPlane);
      const obtained = await obtainCredentials({ ref, labels, subject, ca, policy }, cluster);
      new KubeconfigSecret(scope, 'secret', { generatorName, controlPlane, template, ...obtained });
    },

    status(source, { outcome, parts }) {
      // Paused, or with a bad selector, the counts are unknown.
      if (outcome !== 'generated') return undefined;
      const errors = parts.filter(({ applied }) => !applied).map(({ part, message }) => ({ resource: part, message }));
      return {
        observedGeneration: source.metadata.generation,
        resources: parts.length,
        availableResources: parts.length - errors.length,
        errors: errors.length > 0 ? errors : null,
      };
    },
  });
}
