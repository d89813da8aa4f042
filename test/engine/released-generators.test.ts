import { markerOfRelease } from '../../src/output/records/marker';
import { settle, widget, widgets, World } from './world';

test('a running sidecar does not put back the files of a released generator, and a new one does', async () => {
  const world = new World(widgets()).put(widget('a'));
  await settle(world);
  for (let releases = 0; releases < 2; releases++) {
    world.write({ changes: [markerOfRelease(world.files, ['widgets']), { path: 'shop/configmap.a.yaml' }] });
    expect(await world.put(widget('a', { value: `${releases}` })).round()).toMatchObject({
      changes: [],
      outcomes: { 'Widget/shop/a': { reason: 'Paused', message: expect.stringContaining('it has been released') } },
    });
    expect((await world.restart().round()).changes).toEqual(['added ConfigMap/shop/a']);
  }
});
