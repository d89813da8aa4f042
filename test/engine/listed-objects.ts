// A Widget that lists the objects it wants, and shows in its status where they are.
import { ConfigMap, Deployment, Manifest, removeOutput, RoleBinding } from '../../src/index';
import { manifest } from '../support/bundles';
import { widget, widgets } from './world';

const RBAC = 'rbac.authorization.k8s.io';

export const listing = (props = {}) =>
  widgets({
    creates: [ConfigMap, Deployment, RoleBinding],
    synth(scope, { spec }, cluster) {
      const expires = spec.expires && new Date(spec.expires);
      if (expires && cluster.now >= expires) return removeOutput('its time is up');
      if (expires) cluster.runAgainAt(expires);
      spec.objects.forEach((object, i) => new Manifest(scope, `object-${i}`, object));
    },
    status: (_source, { applied, healthy, reason, message }) => ({ applied, healthy, reason, message }),
    ...props,
  });

export const wanting = (name, ...objects) => widget(name, { objects });
export const inShop = (name) => ({ namespace: 'shop', name });

export const member = (name) =>
  manifest(`${RBAC}/v1 RoleBinding`, name, {
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'view' },
    subjects: [{ apiGroup: RBAC, kind: 'User', name }],
  });

/** A Deployment that reads a ConfigMap. */
export function reader(name, map) {
  const containers = [{ name: 'main', image: 'a', envFrom: [{ configMapRef: { name: map } }] }];
  const template = { metadata: { labels: { name } }, spec: { containers } };
  return manifest('apps/v1 Deployment', name, { spec: { selector: { matchLabels: { name } }, template } });
}

/** A policy against the Deployments that read this ConfigMap. */
export const noReaderOf = (map) => (object) =>
  object.spec?.template?.spec.containers[0].envFrom[0].configMapRef.name === map ? `${map} is not allowed` : undefined;
