// A Team emits Apps. An App has a kept password, and a Deployment that waits for its migration.
import { ConfigMap, defineCrd, defineGenerator, Deployment, Job, Manifest, Secret, waiting } from 'cdk8s-derive';
import { z } from 'zod';

const apiVersion = 'example.com/v1';
export const Team = defineCrd({
  apiVersion,
  kind: 'Team',
  spec: z.object({ apps: z.record(z.string(), z.string()) }),
});
export const APP_SPEC = z.object({
  image: z.string(),
  replicas: z.int().min(1).default(1),
  user: z.string().default('app'),
  settings: z.string().optional(),
  license: z.string().optional(),
});
export const App = defineCrd({ apiVersion, kind: 'App', spec: APP_SPEC });

export const add = (scope, { apiVersion, kind }, name, fields) =>
  new Manifest(scope, `${kind}-${name}`, { apiVersion, kind, metadata: { name }, ...fields });

export const teams = defineGenerator({
  name: 'teams',
  for: Team,
  creates: [App],
  synth(scope, { spec }) {
    for (const [name, image] of Object.entries(spec.apps)) add(scope, App, name, { spec: { image } });
  },
});

/** `port` stands for a change of the generator. */
export const apps = ({ kind = App, port = 80 } = {}) =>
  defineGenerator({
    name: 'apps',
    for: kind,
    reads: [ConfigMap],
    creates: [Secret, Job, Deployment],
    async synth(scope, { metadata: { name }, spec }, cluster) {
      const password = await cluster.keepSecret({ name, key: 'password' });
      if (spec.image.endsWith(':latest')) throw new Error('pin the image to a version');
      const settings = spec.settings && (await cluster.get(ConfigMap, { name: spec.settings }));
      if (spec.settings && !settings) return waiting('NoSettings', `ConfigMap ${spec.settings} is missing`);
      const license = spec.license && (await cluster.get(Secret, { name: spec.license }));
      if (spec.license && !license) return waiting('NoLicense', `Secret ${spec.license} is missing`);

      const stringData = { user: spec.user, password };
      add(scope, Secret, name, { stringData });
      const containers = [{ name: 'main', image: spec.image }];
      const migration = add(scope, Job, `${name}-migrate-${spec.image.split(':')[1]}`, {
        spec: { template: { spec: { restartPolicy: 'Never', containers } } },
      });
      if (!(await cluster.isHealthy(migration))) return waiting('Migrating', 'the migration has not completed');

      const annotations = {
        checksum: await cluster.checksum([stringData, license && license.data.key]),
        ...(settings && settings.data),
      };
      const pod = { containers: [{ ...containers[0], ports: [{ containerPort: port }] }] };
      const template = { metadata: { labels: { name }, annotations }, spec: pod };
      add(scope, Deployment, name, {
        spec: { replicas: spec.replicas, selector: { matchLabels: { name } }, template },
      });
    },
  });

export default { generators: [teams, apps()] };
