import { k8s } from 'cdk8s-plus-27';
import type { Construct } from 'constructs';
import { ownedBy, type Secret } from '../../api';
import type { Credentials } from './certificates';
import type { TenantControlPlane } from './kinds';
import { kubeconfigData, type Kubeconfig } from './kubeconfig';
import { labelsFor, ROTATE, secretRef } from './names';

/** What a `KubeconfigSecret` is made from. */
export interface KubeconfigSecretProps {
  /** The name of the KubeconfigGenerator. The kubeconfig's user and context get it too. */
  readonly generatorName: string;
  /** It owns the Secret. */
  readonly controlPlane: TenantControlPlane;
  /** A kubeconfig of the control plane. Its clusters are kept and its users are not. */
  readonly template: Kubeconfig;
  readonly credentials: Credentials;
  /**
   * The time, in RFC 3339, with which to answer a request for rotation.
   * @default no annotation
   */
  readonly rotatedAt?: string;
  /**
   * Earlier versions of this Secret. The first whose kubeconfig has the same content keeps its bytes.
   * @default none
   */
  readonly existing?: readonly Secret[];
}

/** The Secret `<control plane>-<generator>`, with a kubeconfig under the key `value`. */
export class KubeconfigSecret extends k8s.KubeSecret {
  constructor(scope: Construct, id: string, props: KubeconfigSecretProps) {
    const { generatorName, controlPlane, template, credentials, rotatedAt, existing = [] } = props;
    super(scope, id, {
      metadata: {
        ...secretRef(generatorName, controlPlane),
        labels: labelsFor(generatorName, controlPlane),
        annotations: rotatedAt ? { [ROTATE]: rotatedAt } : undefined,
        ownerReferences: ownedBy(controlPlane),
      },
      type: 'Opaque',
      data: { value: kubeconfigData(template, generatorName, credentials, existing) },
    });
  }
}
