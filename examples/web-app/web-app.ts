import { defineCrd, defineGenerator, Deployment, Ingress, Secret, Service, waiting } from 'cdk8s-derive';
import * as kplus from 'cdk8s-plus-27';
import { z } from 'zod';

export const WebApp = defineCrd({
  apiVersion: 'example.com/v1',
  kind: 'WebApp',
  spec: z.object({
    image: z.string(),
    port: z.int().min(1).max(65535).default(8080),
    replicas: z.int().min(0).default(1),
    host: z.string().optional().describe('Where to publish it. Without a host there is no Ingress.'),
  }),
  status: z.object({ readyReplicas: z.int(), url: z.string() }),
  columns: { Image: 'spec.image', URL: 'status.url' },
});

/** Runs an image with a password of its own, and publishes it once it is ready. */
export const webApp = defineGenerator({
  name: 'web-app',
  for: WebApp,
  creates: [Secret, Deployment, Service, Ingress],

  async synth(scope, app, cluster) {
    const { name } = app.metadata;
    const { image, port, replicas, host } = app.spec;
    const metadata = { name };

    const password = await cluster.keepSecret({ name, key: 'password' });
    const secret = new kplus.Secret(scope, 'secret', { metadata, stringData: { password } });
    const envVariables = { PASSWORD: kplus.EnvValue.fromSecretValue({ secret, key: 'password' }) };
    const deployment = new kplus.Deployment(scope, 'deployment', {
      metadata,
      replicas,
      containers: [{ image, portNumber: port, envVariables }],
    });
    const service = deployment.exposeViaService({ name, ports: [{ port: 80, targetPort: port }] });

    // Waiting writes what is above and keeps what was there before, so an outage does not take the Ingress away.
    const live = await cluster.get(Deployment, { name });
    if (replicas > 0 && !live?.status?.readyReplicas) return waiting('Starting', 'No replica is ready.');
    if (!host) return;
    new kplus.Ingress(scope, 'ingress', { metadata }).addHostRule(host, '/', kplus.IngressBackend.fromService(service));
  },

  // This adds to the Ready condition that every defineCrd source gets.
  async status({ metadata, spec }, { healthy }, cluster) {
    const live = await cluster.get(Deployment, metadata);
    return {
      readyReplicas: live?.status?.readyReplicas ?? 0,
      url: healthy && spec.host ? `http://${spec.host}` : null,
    };
  },
});
