// Which features a history has really exercised, by what was seen to happen and not by what was drawn.
import { keptVersionOf } from '../../src/output/kept-versions';
import { isHandedOver, isRetiring } from '../../src/output/leaving';
import { provenanceOf } from '../../src/output/provenance';
import { contentOf } from './checks/ledger';
import type { Feature, Features } from './features';
import { FINALIZER, Widget } from './generators';
import type { World } from './world';
import type { Writer } from './writer';

/** The events that the promises are about, with the features that each needs. Histories without them would prove nothing. */
export const EVENTS: Record<string, Features> = {
  pruned: [],
  collected: [],
  retired: [],
  'handed over': [],
  held: [],
  'data deleted': ['volumes'],
  reverted: ['verdicts', 'policies'],
  'deletion refused': ['verdicts', 'refused deletions'],
  'culprit found by halving': ['unnamed failures'],
  'live object refused': ['flux', 'verdicts', 'policies'],
  'finalizer added': ['patches'],
  'finalizer released': ['patches'],
  'label patched': ['patches'],
  finalized: ['finalize'],
  rotated: ['rotation'],
  'data held for its source': ['volumes'],
  'switch begun': ['sealing'],
  'sealed in place': ['sealing'],
  'unsealed in place': ['sealing'],
  'roll-out complete': ['roll-outs'],
  'roll-out stopped': ['roll-outs'],
  'roll-out with a gap': ['roll-outs', 'scopes'],
  'merged in part': ['pull requests'],
  declined: ['pull requests'],
  'held for leaving the selector': [],
  'object pinned': [],
  'source pinned': [],
  'generator pinned': [],
  'retired by a pin': [],
  'pinned around a kept value': ['kept values'],
};

export class Coverage {
  readonly seen = new Set<string>();
  private readonly shards = new Set<number>();

  constructor(private readonly world: World) {
    for (const [name, cluster] of world.clusters)
      cluster.watchers.push((before, after) => this.noteChange(name, before, after));
  }

  noteStart({ view }: Writer): void {
    this.note({ 'roll-out with a gap': this.world.versions.length > 1 && view.store.gapsOf(Widget.id).size > 0 });
  }

  noteRound({ plan, view, shard, requests }: Writer): void {
    const { world } = this;
    const { changes, held, rollouts: [rollout] = [] } = plan;
    const verdicts = world.delivery.feedback?.verdicts ?? [];
    const hasOutput = world.repository.head.entries.size > 0;
    if (changes.some(({ provenance }) => provenance)) this.shards.add(shard?.index);
    this.note({
      verdicts: verdicts.some(({ applied }) => applied),
      'no verdicts': hasOutput,
      units: verdicts.some(({ applied, root, cluster }) => applied && root && !cluster),
      scopes: hasOutput && view.hasGaps && world.server.forbiddenNamespaces.size > 0,
      buckets: verdicts.some(({ applied, name }) => applied && name.includes('bucket')),
      'read targets': changes.some(({ path }) => path.startsWith('_clusters/eu/')),
      finalize: changes.some(({ text }) => text?.includes('cdk8s-derive/first')),
      finalized: changes.some(({ path }) => path.startsWith('_ending/')),
      'data held for its source': held.some(({ why }) => why.includes('its source is deleted')),
      'held for leaving the selector': held.some(({ why }) => why.includes('--selector')),
      shards: this.shards.size > 1,
      policies:
        [...world.repository.head.entries.values()].some(
          ({ key, manifest }) => !key.includes(':') && world.hub.objectionTo(manifest)?.cause === 'policy',
        ) || verdicts.some(({ refusals }) => refusals.length > 0),
      'refused deletions': world.hub.deletionPolicy && changes.some(({ action }) => action === 'removed'),
      'unnamed failures': verdicts.some(({ isUnexplained }) => isUnexplained),
      'deletion refused': changes.some(({ text }) => text?.includes('is: removal')),
      'culprit found by halving': changes.some(({ text }) => text?.includes('is: unnamed') && !text.includes('among:')),
      'pull requests': hasOutput,
      'auto-merge': requests?.reports.some(({ state }) => state === 'merged'),
      'roll-outs': rollout?.wave > 0,
      'tight guard': held.length > 0,
      bugs: world.versions.some(({ bug }) => bug) && changes.length + held.length > 0,
      held: held.length > 0,
      reverted: changes.some(({ reverts }) => reverts),
      'switch begun': changes.some(({ text }) =>
        /^ {4}sealedsecrets\S+managed:|skip-set-owner-references/m.test(text ?? ''),
      ),
      'roll-out complete': rollout?.state === 'complete',
      'roll-out stopped': rollout?.state === 'stopped',
      'live object refused': changes.some(({ text }) => text?.includes('IfNotPresent')),
      'merged in part': world.host
        .open()
        .some(({ number }) => world.host.requests.slice(number).some(({ state }) => state === 'merged')),
      declined: requests?.reports.some(({ state }) => state === 'declined'),
    });
  }

  notePin(target: string, changes): void {
    const isRestored = changes.some(({ provenance }) => provenance);
    this.note({
      'object pinned': isRestored && target.startsWith('ConfigMap/'),
      'source pinned': isRestored && target.startsWith('Widget/'),
      'generator pinned': isRestored && target.startsWith('generator/'),
      'retired by a pin': changes.some(({ action }) => action === 'retiring'),
      'pinned around a kept value': changes.some(
        ({ action, text }) => action === 'changed' && /Kept keys: pass/.test(text),
      ),
    });
  }

  private noteChange(cluster: string | undefined, before, after): void {
    const { actor } = this.world;
    const from = provenanceOf(after ?? before);
    if (actor === 'sidecar') {
      const [had, has] = [before, after].map((each) => each?.metadata.finalizers?.includes(FINALIZER));
      const isLabel = before.kind === 'Service';
      return this.note({
        patches: isLabel || has,
        'label patched': isLabel,
        'finalizer added': has && !had,
        'finalizer released': had && !has,
      });
    }
    if (actor === 'user' || !from) return;
    const { kind, data, metadata } = after ?? before;
    const isSealed = (object) => object.metadata.ownerReferences?.[0].kind === 'SealedSecret';
    const isUpdate = before && after;
    this.note({
      'argo-cd': true,
      flux: true,
      'restored owners': metadata.ownerReferences ?? this.world.has('verdicts'),
      cascades: true,
      'no owners': !metadata.ownerReferences,
      'target clusters': cluster,
      sealing: kind === 'Secret' && actor === 'controller',
      parts: from.part,
      aggregates: from.generator === 'all' && isUpdate,
      'kept values':
        isUpdate && data?.password && before.data.password === data.password && contentOf(before) !== contentOf(after),
      rotation: keptVersionOf(after ?? before, 'password') !== undefined,
      rotated: isUpdate && data?.password && before.data.password && before.data.password !== data.password,
      volumes: kind === 'PersistentVolumeClaim',
      namespaces: kind === 'Namespace',
      // Every source begins with the first.
      moves: from.generator === 'second',
      pruned: !after && actor === 'applier',
      collected: !after && actor === 'collector',
      'data deleted': !after && kind === 'PersistentVolumeClaim',
      retired: after && isRetiring(after),
      'handed over': after && isHandedOver(after),
      'sealed in place': isUpdate && isSealed(after) && !isSealed(before),
      'unsealed in place': isUpdate && isSealed(before) && !isSealed(after),
    });
  }

  private note(signs: Record<string, unknown>): void {
    for (const name in signs)
      if (signs[name] && (name in EVENTS || this.world.has(name as Feature))) this.seen.add(name);
  }
}
