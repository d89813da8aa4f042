// What users write: a schema, a cdk8s-plus workload and a password. It uses only what the release has too.
import { defineConfig, defineCrd, defineGenerator, Deployment, Secret, Service } from 'cdk8s-derive';
import * as kplus from 'cdk8s-plus-27';
import { z } from 'zod';

export const App = defineCrd({
  apiVersion: 'example.com/v1',
  kind: 'App',
  spec: z.object({
    image: z.string(),
    port: z.int().default(8080),
    replicas: z.int().min(0).default(1),
    env: z.record(z.string(), z.string()).default({}),
  }),
});

const app = defineGenerator({
  name: 'app',
  for: App,
  creates: [Secret, Deployment, Service],
  async synth(scope, { metadata: { name }, spec: { image, port, replicas, env } }, cluster) {
    const password = await cluster.keepSecret({ name, key: 'password' });
    const secret = new kplus.Secret(scope, 'secret', { metadata: { name }, stringData: { password } });
    const envVariables = {
      ...Object.fromEntries(Object.entries(env).map(([key, value]) => [key, kplus.EnvValue.fromValue(value)])),
      PASSWORD: kplus.EnvValue.fromSecretValue({ secret, key: 'password' }),
    };
    const containers = [{ image, portNumber: port, envVariables, readiness: kplus.Probe.fromHttpGet('/ready') }];
    const deployment = new kplus.Deployment(scope, 'deployment', { metadata: { name }, replicas, containers });
    deployment.exposeViaService({ name, ports: [{ port: 80, targetPort: port }] });
  },
});

export default defineConfig({ generators: [app] });
