// Previews of a World, as a command would make them.
import { DEFAULT_SETTINGS, watchSpecsOf } from '../../src/engine';
import { storedAmong } from '../../src/files/object-input';
import { refKey } from '../../src/kube/objects';
import { reportOf } from '../../src/report/report';
import { compareWithOutput } from '../../src/review/diff';
import { outlookOf } from '../../src/review/review';
import { targets, type World } from '../engine/world';

export const optionsFor = (generators, settings = {}) => ({
  generators: [generators].flat(),
  settings: { ...DEFAULT_SETTINGS, ...targets(), ...settings },
  targetClusters: new Map(),
});

/** By default it has no key, and may not read Secrets. */
export function outlook(
  world: World,
  { overlay, generators = world.generators, readsSecrets = false, keys, ...flags } = {},
) {
  const options = { ...optionsFor(generators, world.options.settings), ...flags };
  const store = world.freshStore();
  if (!readsSecrets) store.setState('Secret', { state: 'unreadable', reason: 'Secret is forbidden' });
  const secret = async (ref) => {
    if (!readsSecrets) throw new Error('a Secret was asked for');
    return world.objects.get(`Secret/${refKey(ref)}`);
  };
  const live = { origin: 'cluster-1', store, secret, ...world.options.input };
  const given = overlay?.map((object, i) => ({ object, place: `overlay.yaml:${i + 1}` }));
  const laid = given && {
    objects: storedAmong(given, watchSpecsOf(options.generators, options.settings)),
    warnings: [],
  };
  const opened = { options, live, files: world.files, open: {}, circumstances: { now: world.now } };
  return outlookOf(opened, keys, laid);
}

/** `lines` has one for each change, and `unknown` one for each thing that was not compared. */
export async function diff(world: World, props = {}) {
  const seen = await outlook(world, props);
  const { plan, differences, uncompared, standing } = await compareWithOutput(seen);
  const lines = differences.map(({ action, object, fields, behindHealthGate: gate }) =>
    [action, object, ...fields.map(({ field }) => field), ...(gate ? ['after', ...gate] : [])].join(' '),
  );
  const unknown = uncompared.map(({ object, what }) => `${object}: ${what}`);
  return { ...reportOf(plan, seen.input), differences, lines, unknown, uncompared, standing };
}
