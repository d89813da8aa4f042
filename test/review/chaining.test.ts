// With files as input, one generator's output is the next one's input.
import { randomUUID } from 'node:crypto';
import { watchSpecsOf } from '../../src/engine';
import { inputOf } from '../../src/files/object-input';
import { ConfigMap, defineGenerator, defineKind, Secret, Service, waiting } from '../../src/index';
import { generatedFiles } from '../../src/output/generated-files';
import { plannerFor } from '../../src/run/rehearsal';
import { emit, newEncryption, Widget, widget, widgets } from '../engine/world';
import { optionsFor } from './outlook';

const Gadget = defineKind({ apiVersion: 'example.com/v1', kind: 'Gadget', plural: 'gadgets' });
const first = widgets({
  creates: [Gadget],
  synth(scope, { metadata: { name }, spec }) {
    if (spec.broken) throw new Error('broken on purpose');
    if (!spec.empty) emit(scope, Gadget, name, { spec });
  },
});
const gadgets = (props = {}) =>
  defineGenerator({
    name: 'gadgets',
    for: Gadget,
    creates: [ConfigMap],
    synth: (scope, { metadata: { name }, spec }) => void emit(scope, ConfigMap, name, { data: spec }),
    ...props,
  });
const source = (name, spec = {}) => widget(name, spec, { uid: undefined });

/** Each call is a run of `synth`. It checks that the run after it changes nothing. */
async function synthesizer(...generators) {
  const [options, encryption, files] = [optionsFor(generators), await newEncryption(), new Map()];
  const run = async (objects) => {
    const input = inputOf(objects, watchSpecsOf(generators, options.settings));
    const round = await plannerFor({ options, input, encryption }).round(files, { now: new Date() });
    for (const { path, text } of round.changes) {
      if (text === undefined) files.delete(path);
      else files.set(path, text);
    }
    return round.changes
      .filter(({ action }) => action !== 'recorded')
      .map(({ action, object }) => `${action} ${object}`);
  };
  const synth = async (...objects) => {
    const changes = await run(objects);
    expect(await run(objects)).toEqual([]);
    return changes;
  };
  const find = (kind) => generatedFiles(files).find(({ object }) => object.kind === kind)?.object;
  return { synth, find, files };
}

test('one run adds, changes and removes all the way down, and makes up no owner', async () => {
  const { synth, find } = await synthesizer(gadgets(), first);
  expect(await synth(source('a', { v: '1', w: '1' }))).toEqual(['added ConfigMap/shop/a', 'added Gadget/shop/a']);
  expect(find('ConfigMap').metadata.ownerReferences).toBeUndefined();
  expect(await synth(source('a', { v: '2' }))).toEqual(['changed ConfigMap/shop/a', 'changed Gadget/shop/a']);
  expect(find('ConfigMap').data).toEqual({ v: '2' });
  expect(await synth(source('a', { empty: true }))).toEqual(['removed ConfigMap/shop/a', 'removed Gadget/shop/a']);
});

test('a source that fails keeps its output, and that of the sources in it', async () => {
  const { synth } = await synthesizer(first, gadgets());
  await synth(source('a', { v: '1' }));
  expect(await synth(source('a', { broken: true }))).toEqual([]);
});

test('a dump that has the emitted source gives it its uid, and not its old spec', async () => {
  const { synth, find } = await synthesizer(first, gadgets());
  await synth(source('a', { v: '1', w: '1' }));
  const dumped = { ...find('Gadget'), metadata: { ...find('Gadget').metadata, uid: 'real' } };
  await synth(source('a', { v: '2' }), dumped);
  expect(find('ConfigMap')).toMatchObject({ metadata: { ownerReferences: [{ uid: 'real' }] } });
  expect(find('ConfigMap').data).toEqual({ v: '2' });
});

test("a lookup finds another source's Secret, whose random values are made once", async () => {
  const maker = widgets({
    creates: [Secret],
    async synth(scope, _source, cluster) {
      const password = await cluster.keepSecret({ name: 'db', key: 'password' });
      const token = (await cluster.previous(Secret, { name: 'db' }))?.data.token ?? btoa(randomUUID());
      emit(scope, Secret, 'db', { stringData: { password }, data: { token } });
    },
  });
  const copier = widgets({
    name: 'copier',
    creates: [Secret],
    async synth(scope, _source, cluster) {
      const found = await cluster.get(Secret, { name: 'db' });
      return found ? void emit(scope, Secret, 'copy', { data: found.data }) : waiting('NoSecret', 'not yet');
    },
  });
  expect(await (await synthesizer(copier, maker)).synth(source('a'))).toEqual([
    'added Secret/shop/copy',
    'added Secret/shop/db',
  ]);
});

test('output is not taken for applied, so a gate stays closed', async () => {
  const gated = widgets({
    creates: [Service, ConfigMap],
    async synth(scope, _source, cluster) {
      if (await cluster.isHealthy(emit(scope, Service, 'a', { spec: { ports: [{ port: 80 }] } })))
        emit(scope, ConfigMap, 'a');
    },
  });
  expect(await (await synthesizer(gated)).synth(source('a'))).toEqual(['added Service/shop/a']);
});

test.each([1, 3])('generators that feed each other without end stop the run, with %i objects each', async (count) => {
  const feeding =
    (kind) =>
    (scope, { metadata: { name } }) => {
      for (let i = 0; i < count; i++) emit(scope, kind, `${name}${i}`, { spec: {} });
    };
  const { synth, files } = await synthesizer(
    widgets({ creates: [Gadget], synth: feeding(Gadget) }),
    gadgets({ creates: [Widget], synth: feeding(Widget) }),
  );
  await expect(synth(source('a'))).rejects.toThrow(/does not come to rest: .*get\/shop\/a0+ .*feed each other/);
  expect(files.size).toBe(0);
});
