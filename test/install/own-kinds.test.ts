import { Testing } from 'cdk8s';
import { z } from 'zod';
import {
  ConfigMap,
  defineAggregate,
  defineCrd,
  defineGenerator,
  Deployment,
  HorizontalPodAutoscaler,
  RoleBinding,
} from '../../src';
import { DeriveInstall } from '../../src/install';

const [App, Access, Team, Mirror, Route, Settings] = ['App', 'Access', 'Team', 'Mirror', 'Route', 'Settings'].map(
  (kind) => defineCrd({ apiVersion: 'example.com/v1', kind, spec: z.object({}) }),
);
const generator = (kind, props) => defineGenerator({ name: kind.plural, for: kind, synth() {}, ...props });
const generators = [
  generator(App, { reads: [Settings], creates: [Deployment, HorizontalPodAutoscaler] }),
  generator(Access, { creates: [RoleBinding] }),
  generator(Team, { creates: [App, Access] }),
  generator(Mirror, { creates: [ConfigMap], crossNamespace: true }),
  defineAggregate({ name: 'routes', for: [Route], creates: [ConfigMap], share: () => 1, synth() {} }),
];

function install(config = {}) {
  const chart = Testing.chart();
  const props = {
    image: 'derive',
    configFile: 'config.ts',
    config: { repo: 'https://example.com/a.git', generators, ...config },
  };
  const { healthChecks } = new DeriveInstall(chart, 'derive', props);
  const objects = Testing.synth(chart);
  const resourcesOf = (name, verb) =>
    objects
      .find(({ kind, metadata }) => kind === 'ClusterRole' && metadata.name === name)
      .rules.flatMap(({ verbs, resources }) => (verbs.includes(verb) ? resources : []))
      .sort();
  const waiting = objects.flatMap(({ kind, spec }) =>
    kind === 'CustomResourceDefinition' && JSON.stringify(spec).includes('NotRun') ? spec.names.kind : [],
  );
  return { checked: Object.keys(healthChecks).map((key) => key.split('_')[1]), resourcesOf, waiting };
}

test('tenants may write only the sources that stay within their own rights', () => {
  const { resourcesOf } = install();
  expect(resourcesOf('cdk8s-derive:edit', 'create')).toEqual(['apps', 'routes']);
  expect(resourcesOf('cdk8s-derive:view', 'list')).toHaveLength(6);
});

test('only the kinds whose status the sidecar writes wait for one, and get a health check', () => {
  const { checked, waiting, resourcesOf } = install();
  const sources = ['App', 'Access', 'Team', 'Mirror', 'Route'];
  expect([checked, waiting]).toEqual([sources, sources]);
  expect(resourcesOf('cdk8s-derive', 'patch')).toEqual([
    ...['accesses/status', 'apps/status', 'deployments/scale', 'mirrors/status', 'routes/status', 'teams/status'],
  ]);
  expect(install({ readOnly: true })).toMatchObject({ checked: [], waiting: [] });
});
