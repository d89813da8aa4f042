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
  return exactly(['verdicts', ...features], ...steps);
}

function exactly(features: Features, ...steps: Step[]): History[] {
  return [{ features, steps }];
}

// prettier-ignore
export const RARE: Record<string, History[]> = {
  'a pin brings back an object with an owner of its own, whose retirement was never applied': under(
    ['argo-cd', 'target clusters', 'finalize'],
    needed, put('a', '', '3', { has: ['pair', 'lent'], clusters: ['hub', 'eu'] }), turn, ['round'],
    ['drop', 'shop/a', 1, '2'], ['hurry'], ['pin', 'Widget/shop/a', 1],
  ),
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
  'an operator is quick to approve the sealing of a Secret in a cluster that nothing reports on': exactly(
    ['flux', 'no verdicts', 'sealing', 'target clusters'],
    ['put', 'shop/a', { has: ['secret'], clusters: ['hub', 'eu'], value: '2' }], ['turn'], ['toggleSealing'],
    ['hurry'], ['hurry'],
  ),
  "a target cluster's Secret is wanted again while its removal cannot be applied": exactly(
    ['flux', 'verdicts', 'target clusters', 'kept values', 'moves'],
    ['put', 'bar/c', { has: ['secret'], clusters: ['hub', 'eu'], value: '2' }], ['edit', 'bar/c', { by: 'second' }],
    ['settle'], ['toggleReachable'], ['put', 'bar/c', { has: ['map'], value: '2' }], ['hurry'], ['toggleReachable'],
    ['turn'], ['toggleReachable'], ['turn'], ['put', 'bar/c', { has: ['secret'], clusters: ['eu'], value: '1' }],
  ),
  'a source is made again, and a policy refuses to give its orphans the new owner': exactly(
    ['argo-cd', 'verdicts', 'policies'],
    ['put', 'shop/a', { has: ['pair'], value: '2' }], ['turn'], ['policy', 'all', 'all'],
    ['delete', 'shop/a', 'orphan', 1], ['collect'], ['edit', 'shop/a', { value: '2' }],
  ),
  'a policy refuses a hand-over, and the source is made again without that object': exactly(
    ['argo-cd', 'verdicts', 'policies'],
    ['put', 'shop/a', { has: ['pair'], value: '2' }], ['turn'], ['policy', 'all', 'hub'],
    ['delete', 'shop/a', 'orphan', 2], ['turn', 'unmerged'], ['policy', 'user', 'all'],
    ['put', 'shop/a', { has: ['pair'], value: '1' }],
  ),
  'a sealed Secret is dropped after sealing has ended': exactly(
    ['argo-cd', 'no verdicts', 'sealing'],
    ['put', 'bar/a', { has: ['secret'], value: '3' }], ['toggleSealing'], ['settle'], ['toggleSealing'],
    ['put', 'bar/a', { has: [], value: '2' }],
  ),
  'a Secret is dropped halfway through a switch back from sealing': exactly(
    ['argo-cd', 'verdicts', 'sealing'],
    ['toggleSealing'], ['put', 'shop/a', { has: ['secret'], value: '2' }], ['settle'], ['toggleSealing'], ['hurry'],
    ['put', 'shop/a', { has: [], value: '1' }],
  ),
  'a source with a sealed Secret is orphaned after sealing has ended': exactly(
    ['argo-cd', 'verdicts', 'sealing'],
    ['put', 'shop/a', { has: ['secret'], value: '1' }], ['toggleSealing'], ['turn'], ['toggleSealing'],
    ['delete', 'shop/a', 'orphan', 1],
  ),
  "a target cluster's sealed Secret is dropped and wanted again as sealing ends": exactly(
    ['flux', 'verdicts', 'sealing', 'target clusters', 'parts', 'policies'],
    ['toggleSealing'], ['put', 'shop/a', { has: ['pair'], clusters: ['eu'], parts: ['eu'], value: '1' }],
    ['put', 'shop/b', { has: ['secret'], clusters: ['hub', 'eu'], value: '1' }], ['policy', 'all', 'all'], ['settle'],
    ['toggleSealing'], ['edit', 'shop/a', { value: '2' }], ['toggle', 'shop/b', 'secret'], ['turn'], ['undo'],
  ),
  'a retired object is wanted again with content that is refused': exactly(
    ['argo-cd', 'verdicts', 'policies'],
    ['put', 'shop/a', { has: ['map', 'secret'], value: '1' }], ['turn'], ['policy', 'all', 'hub'],
    ['drop', 'shop/a', 2, null], ['turn'], ['hurry'], ['put', 'shop/a', { has: ['map'], value: '2' }],
  ),
  'the removal of an object that cannot be read is only proposed': exactly(
    ['flux', 'verdicts', 'pull requests', 'bugs', 'no owners'],
    ['put', 'shop/a', { has: ['secret'], value: '2' }], ['turn'], ['release', { bug: 'forgets' }],
    ['turn', 'unmerged'], ['forbid', 'Secret'], ['restart'], ['turn'],
  ),
  'Flux fails after it has applied a commit that was not healthy': exactly(
    ['flux', 'verdicts', 'units', 'target clusters', 'kept values', 'volumes', 'policies'],
    ['put', 'shop/a', { has: ['volume'], value: '3' }], ['policy', 'all', 'all'],
    ['put', 'shop/a', { has: ['secret', 'archive'], clusters: ['eu'], value: '3' }], ['round', 0], ['undo'], ['turn'],
    ['turn'], ['approve'], ['put', 'bar/c', { has: ['secret'], clusters: ['hub', 'eu'], value: '2' }],
  ),
  'a revert restores a kept value that a later run has made anew': exactly(
    ['argo-cd', 'verdicts', 'target clusters', 'kept values', 'bugs', 'policies'],
    ['put', 'shop/a', { has: ['secret'], clusters: ['hub', 'eu'], value: '2' }], ['turn'], ['policy', 'all', 'all'],
    ['release', { bug: 'renames' }], ['hurry'], ['rollBack'], ['turn'],
  ),
  'a roll-out that has renamed a kept key in a target cluster stops': exactly(
    ['argo-cd', 'verdicts', 'target clusters', 'roll-outs', 'kept values', 'bugs', 'policies'],
    ['put', 'bar/a', { has: ['pair', 'secret'], clusters: ['hub', 'eu'], value: '2' }], ['turn'],
    ['policy', 'config', 'hub'], ['rollOut', { bug: 'renames' }],
  ),
  'a target cluster refuses the SealedSecret that is to take over a Secret': exactly(
    ['flux', 'verdicts', 'sealing', 'target clusters', 'policies'],
    ['policy', 'all', 'all'], ['toggleSealing'], ['toggleSealing'],
    ['put', 'shop/a', { has: ['secret'], clusters: ['eu'], value: '3' }], ['turn'], ['toggleSealing'], ['turn'],
    ['put', 'shop/a', { has: ['secret'], clusters: ['eu'], value: '2' }],
  ),
  'a roll-out that goes back is approved in two steps': exactly(
    ['flux', 'verdicts', 'roll-outs', 'volumes'],
    ['put', 'bar/c', { has: ['secret'], value: '2' }], ['forbid', 'Service'],
    ['put', 'shop/a', { has: ['secret', 'volume'], value: '3' }], ['rollOut', {}], ['settle'], ['rollOut', {}],
    ['put', 'shop/a', { has: ['secret'], value: '3' }],
  ),
  "a proposal unseals a target cluster's Secret whose content stays the same": exactly(
    ['argo-cd', 'verdicts', 'pull requests', 'sealing', 'target clusters', 'volumes'],
    ['put', 'shop/a', { has: ['secret'], value: '1' }], ['turn'], ['toggleSealing'],
    ['edit', 'shop/a', { clusters: ['eu'] }], ['turn'], ['toggleSealing'], ['turn', 'unmerged'],
    ['put', 'shop/a', { has: ['volume'], value: '2' }], ['turn'], ['undo'], ['hurry'],
  ),
  'a retiring Secret is wanted again with content that is refused': exactly(
    ['argo-cd', 'verdicts', 'target clusters', 'policies'],
    ['put', 'shop/a', { has: ['pair'], clusters: ['hub', 'eu'], value: '2' }], ['turn'], ['policy', 'all', 'all'],
    ['put', 'shop/a', { has: ['secret'], clusters: ['us'], value: '2' }], ['turn'], ['undo'], ['turn'],
    ['pause', 'ConfigMap/shop/a'], ['put', 'shop/a', { has: ['map', 'secret'], value: '1' }],
    ['put', 'shop/a', { has: [], value: '3' }], ['undo'], ['round', 0], ['turn'],
    ['put', 'shop/a', { has: ['secret'], clusters: ['eu'], value: '3' }], ['turn'],
    ['put', 'shop/a', { has: ['secret'], value: '2' }],
  ),
  'a refused file has been passed on to another shard': exactly(
    ['argo-cd', 'verdicts', 'shards', 'policies', 'namespaces'],
    ['put', 'bar/a', { has: [], value: '3' }], ['put', 'shop/a', { has: ['tenant'], target: 'x', value: '2' }],
    ['put', 'bar/a', { has: ['tenant'], value: '2' }], ['hurry'], ['undo'], ['turn'],
    ['put', 'shop/a', { has: ['tenant'], value: '1' }], ['policy', 'all', 'hub'],
  ),
  'an object leaves the hub and stays in a cluster that is read': exactly(
    ['argo-cd', 'no verdicts', 'target clusters', 'read targets', 'finalize'],
    ['put', 'shop/a', { has: ['map', 'secret'], clusters: ['hub', 'eu'], value: '2' }], ['turns', 2], ['turn'],
    ['put', 'shop/a', { has: ['map', 'secret'], clusters: ['eu'], value: '2' }], ['hurry'],
  ),
  'a restored source is deleted with its orphans while no sidecar runs': exactly(
    ['flux', 'verdicts', 'kept values', 'finalize'],
    ['put', 'shop/a', { has: ['secret'], value: '1' }], ['turns', 3], ['restore'],
    ['deleteUnseen', 'shop/a', 'orphan'],
  ),
  'a rotation is applied beside an object that is refused': exactly(
    ['argo-cd', 'verdicts', 'kept values', 'rotation', 'policies'],
    ['put', 'shop/b', { has: [], value: '2' }],
    ['edit', 'shop/b', { has: ['map', 'pair', 'secret', 'volume', 'archive'] }], ['undo'],
    ['policy', 'config', 'all'], ['undo'], ['edit', 'shop/b', { rotation: 2 }],
    ['put', 'shop/b', { has: ['secret'], value: '2' }], ['settle'], ['undo'],
  ),
  'a Secret leaves the hub and stays in a target cluster': exactly(
    ['argo-cd', 'verdicts', 'target clusters', 'kept values'],
    ['put', 'shop/b', { has: ['secret'], clusters: ['eu'], value: '1' }],
    ['edit', 'shop/b', { clusters: ['hub', 'eu'] }], ['turn'], ['undo'], ['hurry'],
  ),
  'a restored source fails, and is deleted without a witness': exactly(
    ['argo-cd', 'verdicts', 'finalize'],
    ['putService', 'shop/needed', 'no'], ['put', 'shop/a', { has: ['lent'], value: '2' }], ['turns', 2],
    ['toggleSchema'], ['restore'], ['turn'], ['delete', 'shop/a', 'background', 2],
  ),
  'a Secret comes and goes while it is unsealed': exactly(
    ['argo-cd', 'verdicts', 'sealing'],
    ['toggleSealing'], ['put', 'shop/a', { has: ['secret'], target: 'x', value: '1' }], ['turn'], ['toggleSealing'],
    ['put', 'shop/a', { has: [], value: '2' }], ['hurry'],
    ['put', 'shop/a', { has: ['secret'], target: 'x', value: '1' }], ['hurry'],
    ['put', 'shop/a', { has: [], value: '1' }],
  ),
  'a move of a source with a finalizer is undone as it is deleted': exactly(
    ['flux', 'verdicts', 'patches', 'moves'],
    ['putService', 'shop/needed', 'no'], ['put', 'shop/b', { has: ['secret', 'finalizer'], value: '3' }],
    ['edit', 'shop/b', { by: 'second' }], ['turn'], ['turn'], ['undo'], ['delete', 'shop/b', 'background', 0],
  ),
  'a rotation is refused': exactly(
    ['flux', 'verdicts', 'kept values', 'rotation', 'policies'],
    ['put', 'shop/b', { has: ['secret'], value: '2' }], ['turn'], ['policy', 'all', 'all'],
    ['edit', 'shop/b', { rotation: 2 }],
  ),
  'a sealed Secret is orphaned, and sealing ends': exactly(
    ['flux', 'verdicts', 'sealing'],
    ['toggleSealing'], ['put', 'shop/a', { has: ['secret'], value: '1' }], ['settle'], ['drop', 'shop/a', 1, null],
    ['delete', 'shop/a', 'orphan', 2], ['toggleSealing'], ['settle'], ['toggle', 'shop/a', 'secret'],
  ),
  'a source trades its finalizer for a volume, and is deleted': exactly(
    ['argo-cd', 'verdicts', 'patches', 'volumes'],
    ['putService', 'shop/needed', 'no'], ['put', 'shop/b', { has: ['finalizer'], value: '1' }], ['turns', 2],
    ['put', 'shop/b', { has: ['volume'], value: '1' }], ['turn'], ['delete', 'shop/b', 'foreground', 0],
  ),
  'the proposal to unseal a refused Secret is declined': exactly(
    ['flux', 'no verdicts', 'pull requests', 'sealing', 'policies', 'namespaces', 'no owners'],
    ['put', 'bar/a', { has: ['tenant'], value: '2' }], ['toggleSealing'], ['toggleSealing'],
    ['put', 'shop/a', { has: ['secret'], value: '3' }], ['toggleSealing'], ['policy', 'all', 'hub'], ['turn'],
    ['toggleSealing'], ['hurry'], ['decline', 'update'],
  ),
  'a source with a refused SealedSecret is orphaned, comes back, and is finalized': exactly(
    ['flux', 'verdicts', 'sealing', 'finalize', 'policies'],
    ['toggleSealing'], ['put', 'shop/a', { has: [], value: '2' }], ['policy', 'all', 'all'], ['turn'], ['turn'],
    ['put', 'shop/a', { has: ['secret'], value: '1' }], ['turn'], ['delete', 'shop/a', 'orphan', 0], ['turn'],
    ['turn'], ['put', 'shop/a', { has: ['secret'], value: '2' }], ['turn'], ['turn'], ['turn'],
    ['delete', 'shop/a', 'foreground', 2],
  ),
  'a source moves to another generator after a removal was declined': exactly(
    ['flux', 'verdicts', 'pull requests', 'moves', 'no owners'],
    ['put', 'shop/a', { has: [], value: '2' }], ['toggle', 'shop/a', 'map'], ['turn'], ['toggle', 'shop/a', 'map'],
    ['hurry'], ['decline', 'update'], ['undo'], ['edit', 'shop/a', { by: 'second' }],
  ),
  'a source is edited after its ending is recorded': exactly(
    ['flux', 'verdicts', 'patches', 'finalize'],
    ['put', 'bar/a', { has: ['finalizer'], value: '2' }], ['turns', 2], ['delete', 'bar/a', 'background', 0],
    ['turn', 'unmerged'], ['turn'], ['toggle', 'bar/a', 'tenant'],
  ),
  'a roll-out that renames a kept value completes while a kind is unreadable': exactly(
    ['flux', 'verdicts', 'roll-outs', 'kept values', 'bugs'],
    ['put', 'shop/a', { has: ['secret'], value: '1' }], ['forbid', 'ConfigMap'], ['rollOut', { bug: 'renames' }],
    ['settle'], ['rollOut', {}],
  ),
  'a witness loses its owner before the watch shows the deletion': exactly(
    ['flux', 'no verdicts', 'finalize', 'namespaces'],
    ['put', 'bar/a', { has: ['tenant'], value: '1' }], ['turns', 3], ['lag', 'Widget.example.com'],
    ['delete', 'bar/a', 'orphan', 2], ['turn'], ['finishSync'], ['turn'],
  ),
  'one of two generators has no witness for a restored source that is orphaned': exactly(
    ['argo-cd', 'verdicts', 'patches', 'target clusters', 'finalize', 'policies'],
    ['put', 'bar/c', { has: ['secret', 'finalizer'], clusters: ['eu'], value: '2' }], ['turns', 2],
    ['policy', 'all', 'eu'], ['turn', 'unmerged'], ['restore'], ['turn'], ['deleteUnseen', 'bar/c', 'orphan'],
  ),
  'a rotation is refused, and its version is then left out': exactly(
    ['argo-cd', 'verdicts', 'kept values', 'rotation', 'volumes', 'policies'],
    ['put', 'shop/a', { has: ['secret', 'volume'], target: 'x', value: '1' }], ['policy', 'all', 'all'],
    ['turn', 'unmerged'], ['edit', 'shop/a', { value: '2' }], ['put', 'shop/a', { has: [], value: '1' }], ['undo'],
    ['edit', 'shop/a', { rotation: 1 }], ['hurry'], ['put', 'shop/a', { has: ['secret'], target: 'x', value: '3' }],
  ),
  'a retiring Secret is unsealed as its source is orphaned': exactly(
    ['argo-cd', 'verdicts', 'sealing', 'target clusters'],
    ['toggleSealing'], ['put', 'shop/a', { has: ['secret'], value: '1' }], ['turn'],
    ['put', 'shop/a', { has: ['secret'], clusters: ['us'], value: '1' }], ['hurry'], ['toggleSealing'],
    ['edit', 'shop/a', { clusters: ['hub', 'eu'] }], ['turn'], ['delete', 'shop/a', 'orphan', 0],
    ['round', 0, 'lands'],
  ),
  'a source comes from another generator into a roll-out that then goes back': exactly(
    ['argo-cd', 'no verdicts', 'roll-outs', 'kept values', 'bugs', 'moves'],
    ['put', 'shop/a', { has: ['secret'], value: '1' }], ['rollOut', { bug: 'renames' }], ['turns', 2],
    ['edit', 'shop/a', { by: 'second' }], ['turn'], ['undo'], ['hurry'], ['rollOut', {}],
  ),
  'a suspect is refused what it goes back to': exactly(
    ['flux', 'verdicts', 'parts', 'policies', 'unnamed failures'],
    ['put', 'shop/a', { has: ['map'], parts: ['q', 'eu'], value: '2' }], ['turn'], ['policy', 'all', 'all'],
    ['toggle', 'shop/a', 'pair'], ['undo'], ['undo'], ['edit', 'shop/a', { value: '3' }],
  ),
  'an object that the applier fails on leaves a cluster that is not read': exactly(
    ['argo-cd', 'verdicts', 'target clusters', 'unnamed failures'],
    ['put', 'shop/b', { has: ['pair'], clusters: ['eu'], value: '3' }], ['turn'],
    ['put', 'shop/b', { has: ['secret'], value: '2' }],
  ),
  'a deletion is denied before any commit was applied whole': exactly(
    ['argo-cd', 'verdicts', 'finalize', 'policies', 'refused deletions'],
    ['put', 'shop/a', { has: ['pair'], value: '1' }], ['put', 'shop/b', { has: [], value: '3' }],
    ['edit', 'shop/b', { value: '2' }], ['policy', 'all', 'all'], ['toggle', 'shop/b', 'pair'], ['turn'],
    ['delete', 'shop/a', 'foreground', 0], ['protect', 'all'],
  ),
  'an outage that names nothing meets a switch from sealing': exactly(
    ['flux', 'verdicts', 'sealing', 'unnamed failures'],
    ['toggleSealing'], ['put', 'bar/a', { has: ['secret'], value: '2' }], ['turn'], ['glitch'], ['toggleSealing'],
    ['turn'],
  ),
  'an aggregate is among the suspects': exactly(
    ['flux', 'verdicts', 'aggregates', 'unnamed failures'],
    ['put', 'shop/a', { has: ['pair'], value: '3' }], ['edit', 'shop/a', { value: '2' }], ['turn'], ['undo'],
    ['turn'], ['round', 0],
  ),
  'other changes keep coming with a suspect': exactly(
    ['argo-cd', 'verdicts', 'sealing', 'unnamed failures'],
    ['toggleSealing'], ['put', 'shop/a', { has: ['pair'], value: '3' }],
    ['put', 'bar/a', { has: ['secret'], value: '2' }], ['edit', 'shop/a', { value: '2' }], ['turn'], ['undo'],
    ['toggleSealing'],
  ),
  'a suspect has two appliers, which go with its files': exactly(
    ['flux', 'verdicts', 'units', 'buckets', 'target clusters', 'finalize', 'unnamed failures'],
    ['put', 'shop/a', { has: ['pair'], clusters: ['hub', 'eu'], value: '3' }],
    ['put', 'bar/a', { has: ['pair'], clusters: ['eu'], value: '2' }],
  ),
  'the guard holds a suspect that is sent again': exactly(
    ['flux', 'verdicts', 'target clusters', 'unnamed failures', 'tight guard'],
    ['put', 'shop/a', { has: ['pair', 'secret'], clusters: ['hub', 'eu'], value: '2' }], ['turn'],
    ['edit', 'shop/a', { value: '3' }],
  ),
  'a witness is marked during a roll-out': exactly(
    ['flux', 'verdicts', 'roll-outs', 'kept values', 'finalize', 'bugs'],
    ['rollOut', { bug: 'renames' }], ['put', 'bar/a', { has: ['secret'], value: '1' }],
  ),
  'a refusal comes with an edit that wants a retiring volume again': exactly(
    ['argo-cd', 'verdicts', 'volumes', 'policies'],
    ['put', 'shop/b', { has: ['volume'], value: '1' }], ['turn'], ['put', 'shop/b', { has: ['secret'], value: '3' }],
    ['hurry'], ['turn'], ['put', 'shop/b', { has: ['pair', 'volume'], value: '2' }], ['policy', 'config', 'hub'],
    ['turn'], ['turn'], ['put', 'shop/b', { has: [], value: '1' }],
  ),
  'the guard holds two suspects': exactly(
    ['argo-cd', 'verdicts', 'unnamed failures', 'namespaces', 'tight guard'],
    ['put', 'shop/a', { has: ['pair', 'tenant'], value: '3' }],
    ['put', 'shop/b', { has: ['map', 'secret', 'tenant'], value: '1' }],
    ['put', 'shop/a', { has: ['tenant'], value: '1' }], ['hurry'], ['undo'], ['edit', 'shop/b', { value: '3' }],
  ),
  'a source goes halfway through unsealing, while Secrets are unreadable': exactly(
    ['flux', 'verdicts', 'sealing', 'policies'],
    ['toggleSealing'], ['put', 'shop/a', { has: ['secret'], value: '2' }],
    ['put', 'shop/b', { has: ['map'], value: '2' }], ['policy', 'all', 'hub'], ['edit', 'shop/a', { value: '1' }],
    ['hurry'], ['toggleSealing'], ['turns', 2], ['deleteUnseen', 'shop/a', 'foreground'], ['forbid', 'Secret'],
    ['turn'],
  ),
  'a refusal comes with a rotation in a cluster that is not read': exactly(
    ['argo-cd', 'verdicts', 'target clusters', 'kept values', 'rotation', 'policies'],
    ['put', 'shop/a', { has: ['secret'], clusters: ['hub', 'eu'], value: '1' }], ['turn'], ['policy', 'user', 'all'],
    ['put', 'shop/a', { has: ['pair', 'secret'], clusters: ['hub', 'eu'], value: '2' }],
    ['edit', 'shop/a', { rotation: 1 }],
  ),
  'a failure that names nothing follows a sync that has made some objects': exactly(
    ['argo-cd', 'verdicts', 'target clusters', 'volumes', 'policies', 'unnamed failures'],
    ['put', 'shop/a', { has: ['volume'], clusters: ['eu'], value: '2' }],
    ['put', 'bar/c', { has: ['pair'], clusters: ['eu'], value: '2' }], ['policy', 'all', 'all'],
    ['edit', 'bar/c', { value: '1' }], ['turn', 'unmerged'],
    ['put', 'bar/c', { has: ['pair'], clusters: ['hub', 'eu'], value: '3' }],
  ),
  'one applier refuses a Secret while another names nothing': exactly(
    ['argo-cd', 'verdicts', 'target clusters', 'policies', 'unnamed failures'],
    ['put', 'bar/c', { has: ['secret'], clusters: ['eu'], value: '2' }], ['round', 1], ['policy', 'all', 'all'],
    ['put', 'bar/c', { has: ['pair'], value: '3' }],
  ),
  'a source of the second shard has a share in an aggregate': exactly(
    ['argo-cd', 'verdicts', 'shards', 'aggregates'],
    ['put', 'bar/c', { has: [], value: '1' }], ['turn', 'unmerged'], ['pin', 'generator/all', 1],
  ),
  'the suspects of two shards fail together': exactly(
    ['flux', 'verdicts', 'shards', 'aggregates', 'unnamed failures'],
    ['put', 'bar/c', { has: ['pair'], value: '3' }],
  ),
  'a second pin brings back a file of a pinned source': exactly(
    ['flux', 'no verdicts', 'patches', 'volumes'],
    ['put', 'shop/a', { has: ['map', 'volume'], value: '2' }], ['put', 'bar/a', { has: ['secret'], value: '2' }],
    ['toggle', 'shop/a', 'finalizer'], ['turn'], ['delete', 'shop/a', 'foreground', 1], ['turns', 2],
    ['edit', 'shop/a', { value: '2' }], ['pin', 'generator/keeper', 1], ['turn'], ['pin', 'Widget/shop/a', 3],
    ['turns', 3], ['pin', 'ConfigMap/shop/a', 20],
  ),
  'one object is paused, and the applier fails on the others': exactly(
    ['flux', 'verdicts', 'unnamed failures'],
    ['put', 'shop/a', { has: ['map'], value: '3' }], ['turn'], ['pause', 'ConfigMap/shop/a'],
    ['toggle', 'shop/a', 'pair'], ['settle'],
  ),
  'a policy is lifted while the revert of a volume waits for its review': exactly(
    ['argo-cd', 'verdicts', 'pull requests', 'volumes', 'policies', 'cascades'],
    ['policy', 'all', 'hub'], ['put', 'shop/a', { has: ['volume'], value: '2' }], ['turn'], ['policy', 'none', 'all'],
    ['turn', 'unmerged'], ['put', 'shop/a', { has: ['archive'], value: '3' }],
  ),
  'a pin goes back to when a source was waiting for its finalizer': exactly(
    ['argo-cd', 'no verdicts', 'finalize'],
    ['put', 'shop/b', { has: ['pair', 'secret'], value: '1' }], ['turns', 3], ['edit', 'shop/b', { value: '3' }],
    ['hurry'], ['pin', 'generator/first', 20],
  ),
  'a rotation is refused after a switch to sealing was': exactly(
    ['argo-cd', 'verdicts', 'sealing', 'kept values', 'rotation', 'policies'],
    ['put', 'bar/a', { has: ['secret'], value: '2' }], ['turn'], ['policy', 'all', 'all'], ['toggleSealing'], ['turn'],
    ['edit', 'bar/a', { rotation: 2 }],
  ),
};
