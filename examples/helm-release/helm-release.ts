import { join } from 'node:path';
import { Helm } from 'cdk8s';
import { defineCrd, defineGenerator, Deployment, Secret, Service } from 'cdk8s-derive';
import { z } from 'zod';

export const Cache = defineCrd({
  apiVersion: 'example.com/v1',
  kind: 'Cache',
  spec: z.object({ megabytes: z.int().min(16).max(4096).default(64) }),
  columns: { Megabytes: 'spec.megabytes' },
});

/** Renders a Helm chart for each Cache. Tenants choose only what the schema offers, never the chart's values. */
export const helmRelease = defineGenerator({
  name: 'helm-release',
  for: Cache,
  creates: [Secret, Deployment, Service],

  async synth(scope, { metadata: { name }, spec }, cluster) {
    // Left to itself, the chart would make up a new password each time that it is rendered.
    const password = await cluster.keepSecret({ name, key: 'password' });
    new Helm(scope, 'cache', {
      chart: join(__dirname, 'chart'),
      releaseName: name,
      values: { megabytes: spec.megabytes, password },
    });
  },
});
