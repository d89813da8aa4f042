// What the commands for review and control make of a metadata patch.
import { call } from '../support/call';
import { Project } from '../support/project';
import { writeFiles } from '../support/temp';

const CONFIG = `import { ConfigMap, defineGenerator, MetadataPatch, Service } from 'cdk8s-derive';
export default { generators: [defineGenerator({
  name: 'teams',
  for: ConfigMap,
  patches: [Service],
  async synth(scope, { data }, cluster) {
    new MetadataPatch(scope, 'patch', { target: await cluster.get(Service, { name: 'web' }), labels: data });
  },
})] };`;

const object = (kind, name) => ({ apiVersion: 'v1', kind, metadata: { name, namespace: 'shop', uid: name } });

test('explain finds the source by the target, and pin refuses the carrier', async () => {
  const project = new Project(call).sources(
    { ...object('ConfigMap', 'team'), data: { team: 'blue' } },
    object('Service', 'web'),
  );
  writeFiles(project.dir, { 'cdk8s-derive.config.ts': CONFIG });
  await project.publish();
  const { derivations } = JSON.parse((await project.run('explain', 'service/web', '--json')).stdout);
  expect(derivations).toMatchObject([{ source: 'ConfigMap/shop/team', objects: [{ written: true }] }]);

  expect(await project.run('pin', derivations[0].objects[0].object, '--to', 'HEAD')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('pause it instead, and set the keys of Service/shop/web'),
  });
  expect(project.dirty).toBe('');
});
