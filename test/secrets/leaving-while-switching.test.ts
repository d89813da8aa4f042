// A Secret that is to go does go, at whatever point of a switch to sealing or back.
import { Secret } from '../../src/index';
import { idKey } from '../../src/kube/objects';
import { nextStep } from '../../src/maintenance/release-steps';
import { generatedFiles } from '../../src/output/generated-files';
import { emit, widget, widgets } from '../engine/world';
import { SealedWorld, sealingKey } from './sealed-world';

const generator = widgets({
  creates: [Secret],
  guard: { disposableKinds: [Secret] },
  synth: (scope, { spec }) => void (spec.none || emit(scope, Secret, 'a', { stringData: { user: 'ann' } })),
});

let ours;
beforeAll(async () => (ours = await sealingKey()));

/** Gives a writer of git, the applier, the controller and the garbage collector more turns than any exit needs. */
async function takeTurns(world, applier, write = () => world.round()) {
  for (let turns = 0; turns < 6; turns++) {
    await write();
    (await world.sync(applier)).unseal();
    const uids = [...world.objects.values()].map(({ metadata }) => metadata.uid);
    for (const [key, { metadata }] of world.objects)
      if (metadata.ownerReferences?.every(({ uid }) => !uids.includes(uid))) world.remove(key);
  }
}

function release(world, applier, disposal) {
  const props = { disposal, encryption: world.options.encryption, find: async (id) => world.objects.get(idKey(id)) };
  return takeTurns(world, applier, async () => {
    for (const file of generatedFiles(world.files)) {
      const { does, text } = await nextStep(file, props);
      if (does !== 'wait') world.write({ changes: [{ path: file.path, text }] });
    }
  });
}

describe.each([
  ['Argo CD', { sparesOwned: true }],
  ['Flux', {}],
])('with %s', (_name, applier) => {
  const stages = ['to sealing', 'back'].flatMap((way) => [1, 2, 3, 4, 5].map((moves) => [way, moves]));

  describe.each(stages)('in a switch %s, after move %i', (way, moves) => {
    async function halfway() {
      const world = Object.assign(new SealedWorld(generator), { key: ours.key }).put(widget('a'));
      const [before, after] = way === 'back' ? [ours.certificateFile] : [undefined, ours.certificateFile];
      await (await world.sealingFor(before)).settle(applier);
      await world.sealingFor(after);
      const turns = [() => world.round(), () => world.sync(applier), () => world.unseal()];
      for (let move = 0; move < moves; move++) await turns[move % turns.length]();
      expect(world.live('Secret')).toBeDefined();
      return world;
    }
    const leftIn = (world) =>
      [world.live('Secret'), world.live('SealedSecret'), ...generatedFiles(world.files)].flatMap(
        (each) => each?.kind ?? each?.path ?? [],
      );

    test.each([
      ['release --remove', (world) => release(world, applier, 'remove')],
      ['an edit that drops it', (world) => takeTurns(world.put(widget('a', { none: true })), applier)],
      ['the deletion of its source', (world) => (world.remove('Widget.example.com/shop/a'), takeTurns(world, applier))],
    ])('%s leaves nothing of the Secret', async (_how, remove) => {
      const world = await halfway();
      await remove(world);
      expect(leftIn(world)).toEqual([]);
    });

    test('release --hand-over leaves the Secret live', async () => {
      const world = await halfway();
      const { uid } = world.live('Secret').metadata;
      await release(world, applier, 'hand-over');
      expect([world.live('Secret')?.metadata.uid, generatedFiles(world.files)]).toEqual([uid, []]);
    });
  });
});
