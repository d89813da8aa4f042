import {
  defineCrd,
  defineGenerator,
  Job,
  Namespace,
  PersistentVolumeClaim,
  retain,
  Secret,
  Service,
  StatefulSet,
  waiting,
} from 'cdk8s-derive';
import { k8s } from 'cdk8s-plus-27';
import { z } from 'zod';
import { dump, server, volume } from './postgres';

export const Database = defineCrd({
  apiVersion: 'example.com/v1',
  kind: 'Database',
  spec: z.object({
    gigabytes: z.int().min(1).default(10),
    passwordVersion: z.int().default(1).describe('Change it to get a new password.'),
    deletionPolicy: z
      .enum(['Retain', 'Delete'])
      .default('Retain')
      .describe('Retain leaves the volume and the password. Delete takes them, after a final backup.'),
  }),
  columns: { Policy: 'spec.deletionPolicy' },
});

/** Runs Postgres on a volume, and sees to it that a deletion leaves either that volume or a backup of it. */
export const database = defineGenerator({
  name: 'database',
  for: Database,
  reads: [Namespace],
  creates: [Secret, PersistentVolumeClaim, Service, StatefulSet, Job],

  async synth(scope, { metadata: { name }, spec }, cluster) {
    const password = await cluster.keepSecret({ name, key: 'password', version: spec.passwordVersion });
    const data = [
      new k8s.KubeSecret(scope, 'secret', { metadata: { name }, stringData: { password } }),
      volume(scope, name, spec.gigabytes),
    ];
    if (spec.deletionPolicy === 'Retain') data.forEach(retain);
    server(scope, name, spec.passwordVersion);
  },

  // All that synth made stays until this no longer waits.
  async finalize(scope, { metadata: { name, namespace = '', uid = '' }, spec }, cluster) {
    if (spec.deletionPolicy === 'Retain') return;
    // A namespace that is being deleted takes no Job, and loses its volumes anyway. To wait would only hold it up.
    const home = await cluster.get(Namespace, { name: namespace });
    if (home?.metadata.deletionTimestamp) return;
    if (!(await cluster.get(PersistentVolumeClaim, { name }))) return;

    // An earlier Database of this name may have left a backup too. A Job's name has at most 63 characters.
    const backup = `${name.slice(0, 47)}-backup-${uid.slice(-8)}`;
    retain(volume(scope, backup, spec.gigabytes));
    const { state, message } = await cluster.health(dump(scope, backup, name));
    const remedy = state === 'failed' ? '. Delete it to try again, or set deletionPolicy to Retain.' : '';
    if (state !== 'healthy') return waiting('BackingUp', message + remedy);
  },
});
