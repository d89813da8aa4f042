import { defineCrd, defineGenerator, Deployment, Job, Manifest, Service, waiting, type ObjectOf } from 'cdk8s-derive';
import { k8s } from 'cdk8s-plus-27';
import { z } from 'zod';
import { Database } from '../database/database';

export const App = defineCrd({
  apiVersion: 'example.com/v1',
  kind: 'App',
  spec: z.object({
    image: z.string().describe('It must migrate its database when it is run with the argument "migrate".'),
    replicas: z.int().min(0).default(1),
    database: z.boolean().default(true),
  }),
  formerVersions: { v1alpha1: { 'spec.size': 'spec.replicas' } },
  columns: { Image: 'spec.image' },
});

/** Gives an image a Database, migrates that, and only then runs the image. */
export const app = defineGenerator({
  name: 'app',
  for: App,
  creates: [Database, Job, Deployment, Service],
  recreates: [Job],
  guard: { protectedKinds: [Database] },

  async synth(scope, { metadata: { name }, spec }, cluster) {
    const host = `${name}-db`;
    const password = { name: 'PGPASSWORD', valueFrom: { secretKeyRef: { name: host, key: 'password' } } };
    const env = spec.database ? [{ name: 'PGHOST', value: host }, password] : undefined;
    const container = { name: 'app', image: spec.image, env };

    if (spec.database) {
      const database = new Manifest<ObjectOf<typeof Database>>(scope, 'database', {
        apiVersion: Database.apiVersion,
        kind: Database.kind,
        metadata: { name: host },
        spec: {},
      });
      if (!(await cluster.isHealthy(database))) return waiting('Provisioning', 'The database is not ready.');

      const migration = new k8s.KubeJob(scope, 'migration', {
        metadata: { name: `${name}-migrate` },
        spec: { template: { spec: { restartPolicy: 'Never', containers: [{ ...container, args: ['migrate'] }] } } },
      });
      if (!(await cluster.isHealthy(migration))) return waiting('Migrating', 'The new image waits for its migration.');
    }

    const labels = { 'example.com/app': name };
    const template = { metadata: { labels }, spec: { containers: [container] } };
    new k8s.KubeDeployment(scope, 'pods', {
      metadata: { name },
      spec: { replicas: spec.replicas, selector: { matchLabels: labels }, template },
    });
    new k8s.KubeService(scope, 'service', { metadata: { name }, spec: { selector: labels, ports: [{ port: 8080 }] } });
  },
});
