// A shard cannot write another's file. So a source that wants an object of another shard says so in git, and that shard
// passes the file on when its own source lets go. The object then keeps its uid, as it does with one sidecar.
import { isSecret, withAnnotations, withoutAnnotations, withoutKeys, type KubeObject } from '../../../kube/objects';
import type { Secret } from '../../../kube/core';
import { fileText, type GeneratedFile } from '../../../output/generated-files';
import { keptKeysIn } from '../../../output/kept-keys';
import { claimPath, claimsPrefixOf } from '../../../output/layout';
import { isRetiring } from '../../../output/leaving';
import { annotationsFor, type Provenance } from '../../../output/provenance';
import { homeOfSource, isInShard } from '../../../output/shards';
import type { PlanBuilder } from '../builder';
import type { Change } from '../plan';
import { removalOf } from '../transitions/exits';

/** Brings this shard's claims in line with what its sources have been denied in this round. */
export function recordShardClaims({ inputs: { inventory, previous, settings }, deniedPaths }: PlanBuilder): Change[] {
  const texts = new Map<string, string | undefined>();
  for (const path of inventory.shardClaims) {
    const file = previous.at(path);
    const home = file?.type === 'generated' && homeOfSource(file.provenance.source);
    if (home && (!settings.shard || isInShard(home, settings.shard))) texts.set(path, undefined);
  }
  for (const [path, provenance] of deniedPaths) texts.set(claimPath(path, provenance), claimText(path, provenance));
  return [...texts]
    .filter(([path, text]) => previous.files.get(path) !== text)
    .map(([path, text]) => ({ path, text, action: 'recorded', object: path }));
}

/** The change that gives an unwanted file to the one source of another shard that has claimed it. */
export async function passedOnToShard(file: GeneratedFile, { inputs }: PlanBuilder): Promise<Change | undefined> {
  const { inventory, previous, secretFiles, settings } = inputs;
  if (inventory.shardClaims.size === 0 || !settings.shard || isRetiring(file.object)) return undefined;
  const [path, ...rivals] = [...inventory.shardClaims].filter((each) => each.startsWith(claimsPrefixOf(file.path)));
  const claim = path !== undefined && rivals.length === 0 ? previous.at(path) : undefined;
  if (claim?.type !== 'generated' || isInShard(homeOfSource(claim.provenance.source), settings.shard)) return undefined;
  const edit = (object: KubeObject): KubeObject => {
    const bare = withoutAnnotations(object, Object.keys(annotationsFor(file.provenance)));
    const passed = withAnnotations(
      { ...bare, metadata: { ...bare.metadata, ownerReferences: undefined } },
      annotationsFor(claim.provenance),
    );
    // The next source must not find this one's kept values.
    const isKept = (key: string): boolean => keptKeysIn(file.text)?.includes(key) ?? true;
    return isSecret(object) ? ({ ...passed, data: withoutKeys((object as Secret).data, isKept) } as Secret) : passed;
  };
  const text = await secretFiles.rewritten(file, edit).catch(() => undefined);
  return text === undefined ? undefined : { ...removalOf(file), action: 'changed', text, provenance: undefined };
}

function claimText(path: string, provenance: Provenance): string {
  const metadata = { name: provenance.generator, annotations: annotationsFor(provenance) };
  return fileText({ apiVersion: 'cdk8s-derive/v1', kind: 'Claim', metadata, path } as KubeObject);
}
