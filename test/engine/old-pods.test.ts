// The pods that serve until their successors do can still be started again.
import { ConfigMap, Deployment, RoleBinding, waiting } from '../../src';
import { staysLive } from '../../src/maintenance/release-steps';
import { generatedFiles } from '../../src/output/generated-files';
import { handedOver, isRetiring } from '../../src/output/leaving';
import { emit, widget, widgets, World } from './world';

const apps = widgets({
  creates: [ConfigMap, Deployment, RoleBinding],
  synth(scope, { spec: { config, name = 'web', waits } }) {
    emit(scope, ConfigMap, config);
    emit(scope, RoleBinding, config, { roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'r' } });
    const containers = [{ name: 'main', image: 'web', envFrom: [{ configMapRef: { name: config } }] }];
    emit(scope, Deployment, name, { spec: { template: { spec: { containers } } } });
    return waits ? waiting('NotYet', 'not yet') : undefined;
  },
});

const READY = {
  ...{ replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, observedGeneration: 1 },
  conditions: [{ type: 'Available', status: 'True' }],
};
const ROLLING = { ...READY, replicas: 2 };
const STARTING = { replicas: 1, updatedReplicas: 1, observedGeneration: 1 };

/** Applies each round's output, with these statuses by name, and returns the names that git is left with. */
async function settled(world: World, statuses) {
  for (let i = 0; i < 4; i++) {
    await world.round();
    for (const object of await world.output()) {
      const { name } = object.metadata;
      const creationTimestamp = `2030-01-0${name === 'web' ? 1 : 2}T00:00:00Z`;
      world.put({
        ...object,
        metadata: { ...object.metadata, generation: 1, creationTimestamp },
        status: statuses[name],
      });
    }
  }
  return (await world.output()).map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort();
}

async function running() {
  const world = new World(apps).put(widget('a', { config: 'c1' }));
  await settled(world, { web: READY });
  return world;
}

test('a ConfigMap stays until the roll-out has replaced every pod, and a RoleBinding does not', async () => {
  const world = (await running()).put(widget('a', { config: 'c2' }));
  const rest = ['ConfigMap c2', 'Deployment web', 'RoleBinding c2'];
  expect(await settled(world, { web: ROLLING })).toEqual(['ConfigMap c1', ...rest]);
  expect(await settled(world, { web: STARTING })).toEqual(rest);
});

test('a Deployment that waits for its successor keeps the ConfigMap that it names', async () => {
  const world = (await running()).put(widget('a', { config: 'c2', name: 'next' }));
  expect(await settled(world, { web: READY, next: STARTING })).toEqual(
    expect.arrayContaining(['ConfigMap c1', 'Deployment web']),
  );
  expect(await settled(world, { web: READY, next: READY })).toEqual([
    'ConfigMap c2',
    'Deployment next',
    'RoleBinding c2',
  ]);
});

test('a hand-over leaves both of those live, and not the RoleBinding that is being revoked', async () => {
  const world = (await running()).put(widget('a', { config: 'c2', name: 'next' }));
  await world.round();
  const leaving = generatedFiles(world.files).filter(({ object }) => isRetiring(object));
  expect(Object.fromEntries(leaving.map((file) => [file.object.kind, staysLive(file, 'hand-over')]))).toEqual({
    ConfigMap: true,
    Deployment: true,
    RoleBinding: false,
  });
  expect(leaving.filter(({ object }) => isRetiring(handedOver(object)))).toEqual([]);
});

test('a successor that was applied while its source waited is waited for', async () => {
  const world = (await running()).put(widget('a', { config: 'c1', name: 'next', waits: true }));
  await settled(world, { web: READY, next: STARTING });
  world.put(widget('a', { config: 'c1', name: 'next' }));
  expect(await settled(world, { web: READY, next: STARTING })).toContain('Deployment web');
  expect(await settled(world, { web: READY, next: READY })).not.toContain('Deployment web');
});
