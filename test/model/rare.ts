// Histories that have broken a promise, and that a short random run is unlikely to find again.
import type { Features } from './features';
import type { History, Step } from './history';

const put = (name, has, value, more = {}): Step => ['put', `shop/${name}`, { has: has ? [has] : [], value, ...more }];
const deliver: Step[] = [['round'], ['fetch'], ['apply']];
const orphan: Step = ['delete', 'shop/a', 'orphan', 2];
const needed: Step = ['putService', 'shop/needed'];
const refuse = (role): Step => ['policy', role, 'all'];
const inEu = { clusters: ['eu'] };
const edit = (patch): Step => ['edit', 'shop/a', patch];
const [turn, settle, seal]: Step[] = [['turn'], ['settle'], ['toggleSealing']];
const second = { by: 'second' };

const APPLIERS: Features[] = [['argo-cd'], ['argo-cd', 'restored owners'], ['flux']];
const FEATURES: Features = ['verdicts', 'patches', 'kept values', 'policies', 'moves', 'namespaces', 'tight guard'];

function underEachApplier(...steps: (Step | Step[])[]): History[] {
  const flat = steps.flatMap((each) => (Array.isArray(each[0]) ? each : [each])) as Step[];
  return APPLIERS.map((applier) => ({ features: [...applier, ...FEATURES], steps: flat }));
}

function under(features: Features, ...steps: Step[]): History[] {
  return [{ features: ['verdicts', ...features], steps }];
}

// prettier-ignore
export const RARE: Record<string, History[]> = {
  'an owner is deleted with its orphans while the retirement of another object is refused': underEachApplier(
    put('b', 'pair', '2'), deliver, put('b', 'lent', '1'), refuse('user'), needed, deliver, put('b', 'tenant', '2'),
    ['deleteService', 'shop/needed', 'orphan'],
  ),
  'a move to another generator is refused just as the removal of the old objects is approved': underEachApplier(
    put('b', 'secret', '1'), put('c', 'secret', '1'), deliver, put('b', '', '1'), put('c', '', '1'), deliver,
    put('a', 'pair', '1'), refuse('user'), deliver, put('a', 'pair', '2', second),
  ),
  'a source is made again while the watch has never shown the Secret that it left as an orphan': underEachApplier(
    put('a', 'secret', '2'), ['round'], orphan, ['lag', 'Secret'], deliver, ['finishSync'], deliver,
    put('a', 'secret', '2'), ['round'],
  ),
  'a slow writer comes back after an orphan has been written and handed over': underEachApplier(
    ['forbid', 'ConfigMap'], put('a', 'secret', '1'), ['startSync'], deliver, orphan, deliver, deliver, ['finishSync'],
  ),
  'an orphan has also lost an owner whose kind cannot be read': underEachApplier(
    put('a', 'lent', '1'), needed, deliver, ['forbid', 'Service'], ['deleteService', 'shop/needed', 'orphan'],
    ['collect'], orphan, deliver,
  ),
  'a Secret that has just passed to another source is refused by a new policy': underEachApplier(
    put('a', 'secret', '2', { target: 'x' }), deliver, put('c', 'secret', '2', { target: 'x' }),
    put('a', 'finalizer', '1'), deliver, refuse('secret'),
  ),
  'a source goes back to a version that was applied while another source was refused': underEachApplier(
    refuse('all'), put('c', 'pair', '1'), put('a', 'secret', '2'), deliver, put('c', 'pair', '2'),
  ),
  'a new Secret is written and taken back while another writer is planning it': underEachApplier(
    refuse('secret'), deliver, ['startSync'], put('a', 'secret', '2'), deliver, ['round'], ['finishSync'],
  ),
  'the removal of an object that a new policy refuses is held by the guard': underEachApplier(
    put('a', 'pair', '2'), put('b', 'secret', '2'), deliver, refuse('secret'), put('a', 'lent', '1'), put('b', '', '1'),
  ),
  'only a new list shows an orphan deletion, and the watch of the orphan lags': underEachApplier(
    put('a', 'secret', '1'), deliver, put('b', 'map', '1'), deliver, put('b', '', '1'), deliver, deliver,
    ['lag', 'Secret'], ['lag', 'Widget.example.com'], orphan, ['relist', 'Widget.example.com'], deliver,
  ),
  'a source that keeps its output while it terminates is orphaned unseen': underEachApplier(
    put('a', 'finalizer', '1'), needed, deliver, deliver, orphan, ['restart'],
  ),
  'a source moves to a generator whose updates are held': underEachApplier(
    put('a', 'pair', '1', second), put('b', 'map', '1'), put('c', 'map', '1'), deliver,
    put('a', 'pair', '2'), put('b', 'map', '2'), put('c', 'map', '2'), deliver,
  ),
  'a paused object is no longer wanted': underEachApplier(
    put('a', 'map', '1'), turn, ['pause', 'ConfigMap/shop/a'], edit({ has: [] }), turn,
  ),
  "somebody else's finalizer holds a source that has data": underEachApplier(
    put('a', 'secret', '1'), ['toggleFinalizer', 'shop/a'], turn, ['delete', 'shop/a'], ['turns', 2],
  ),
  'a sidecar whose watch lags finds the files that another writer has made for a new source': underEachApplier(
    turn, ['lag', 'Widget.example.com'], put('a', 'map', '1'), ['finishSync'], ['fetch'], ['apply'], turn,
  ),
  'an object is replaced, and its user is refused': under(['argo-cd', 'policies', 'no owners'],
    put('a', 'pair', '1'), turn, refuse('user'), edit({ value: '2' }),
  ),
  'a new policy refuses two live objects of one source': underEachApplier(put('a', 'pair', '2'), turn, refuse('all')),
  'a new policy refuses the retirement of a replaced object': underEachApplier(
    put('a', 'pair', '2'), turn, refuse('config'), edit({ value: '3' }),
  ),
  'a refusal follows an update that Flux found unhealthy': under(['flux', 'target clusters', 'volumes', 'policies'],
    put('a', 'volume', '1', inEu), settle, refuse('all'), edit({ value: '3' }), ['turns', 2], edit({ value: '2' }),
  ),
  'a source returns to what Flux last found healthy, and Flux fails on another object': under(
    ['flux', 'target clusters', 'parts', 'volumes', 'policies'],
    put('a', 'volume', '2', { ...inEu, parts: ['eu'] }), settle, edit({ value: '3' }), refuse('all'), turn, edit({ value: '2' }),
  ),
  'a sidecar starts after a roll-out while one namespace cannot be read': under(['flux', 'roll-outs', 'scopes'],
    put('a', 'map', '1'), turn, ['rollOut', {}], settle, ['forbidNamespace', 'bar'], ['restart'], turn,
  ),
  'a roll-out renames the key of a kept value, and is taken back': under(['flux', 'roll-outs', 'kept values', 'bugs'],
    put('a', 'secret', '1'), turn, ['rollOut', { bug: 'renames' }], ['hurry'], turn, ['rollBack'],
  ),
  "the removal of a target cluster's Secret is undone before it is merged": under(
    ['argo-cd', 'pull requests', 'target clusters', 'kept values'],
    put('a', 'secret', '1', inEu), settle, edit({ has: [] }), ['hurry'], ['undo'],
  ),
  "an edit of a target cluster's Secret is undone before it is merged": under(['argo-cd', 'pull requests', 'target clusters'],
    put('a', 'secret', '2', inEu), turn, edit({ value: '1' }), ['round'], ['undo'],
  ),
  'a source with a kept value and no owner moves to another generator': under(['flux', 'kept values', 'moves', 'no owners'],
    put('a', 'secret', '1'), turn, edit(second),
  ),
  'a Secret is removed when its SealedSecret has only been committed': under(['flux', 'sealing', 'target clusters'],
    put('a', 'secret', '1', inEu), turn, seal, turn, ['round'], edit({ has: [] }),
  ),
  'a policy of a target cluster refuses a Secret as sealing begins': under(['argo-cd', 'sealing', 'target clusters', 'policies'],
    put('a', 'secret', '2', inEu), turn, refuse('all'), seal,
  ),
  'a policy refuses an orphan whose deletion no watch saw': underEachApplier(
    put('a', 'secret', '2'), turn, ['forbid', 'Widget.example.com'], orphan, refuse('all'), turn,
  ),
  'a finished roll-out is followed by another from the old version': under(['flux', 'roll-outs'],
    put('a', 'map', '2'), ['rollOut', {}], settle, ['rollBack'], ['rollOut', {}], turn, edit({ has: [] }),
  ),
  'a sealed Secret is dropped as sealing ends': under(['flux', 'sealing'],
    seal, put('a', 'secret', '2'), ['round'], seal, edit({ has: [] }),
  ),
  'a source is refused in two clusters, and Flux has found no commit healthy': under(
    ['flux', 'target clusters', 'volumes', 'policies'],
    put('b', 'archive', '3', inEu), refuse('all'), put('a', '', '1', { ...inEu, has: ['pair', 'secret'] }), turn,
    edit({ clusters: ['hub', 'eu'], value: '2' }),
  ),
  'a source returns to a version that a target cluster refuses in part': under(['flux', 'target clusters', 'policies'],
    put('a', 'pair', '2', inEu), turn, refuse('config'), turn, edit({ value: '3' }), turn, turn, ['round'], ['undo'],
  ),
  'a source is deleted as sealing ends': under(['flux', 'sealing'],
    seal, put('a', 'secret', '1'), turn, seal, ['delete', 'shop/a'],
  ),
  'a policy refuses a SealedSecret as sealing ends': [{}, inEu].flatMap((place) => under(
    ['flux', 'sealing', 'target clusters', 'policies'],
    seal, put('a', 'secret', '2', place), settle, refuse('all'), seal,
  )),
};
