// Says when a source has one of our finalizers, and this sidecar cannot get to take it off.
import { ownFinalizers } from '../../api/define';
import type { SourceGenerator } from '../../api/generator';
import { Namespace } from '../../kube/core';
import { isTerminating, refKey } from '../../kube/objects';
import { listed } from '../../listing';
import { sourceRefOf } from '../../output/provenance';
import type { PlanBuilder } from './builder';
import type { Removal } from './prune/prune';

export function reportStrandedFinalizers(builder: PlanBuilder, removals: readonly Removal[]): void {
  const { sourceSets, settings, live } = builder.inputs;
  for (const { generator } of sourceSets) {
    if (generator.type !== 'generator' || !generator.finalizers?.length) continue;
    const left = removals.filter((each) => each.outOfScope && each.generator === generator.name);
    reportLeavers(builder, generator, new Set(left.flatMap(({ change }) => change.provenance?.source ?? [])));

    for (const name of settings.namespaces) {
      const namespace = live.object(Namespace.id, name);
      if (typeof namespace === 'string' || !isTerminating(namespace)) continue;
      const { store } = live.input;
      if (!store.gapsOf(generator.for.id).has(name)) continue;
      builder.problems.add(
        `the namespace ${name} is being deleted and has taken the sidecar's Role along, so ${generator.finalizers.join(', ')} ` +
          `cannot be released there; if it hangs, run "cdk8s-derive sync" with the sidecar's options and your own rights`,
      );
    }
  }
}

/** Another sidecar may serve a source that has left the scope, so its finalizer is not ours to release. */
function reportLeavers(builder: PlanBuilder, generator: SourceGenerator, sources: ReadonlySet<string>): void {
  const holding = [...sources].sort().flatMap((name) => {
    const source = builder.inputs.live.object(generator.for.id, refKey(sourceRefOf(name)));
    if (source === 'absent') return [];
    const finalizers = source === 'unknown' ? (generator.finalizers ?? []) : ownFinalizers(generator, source);
    return finalizers.length > 0 ? { name, finalizers, isStuck: source !== 'unknown' && isTerminating(source) } : [];
  });
  const first = holding.find(({ isStuck }) => isStuck) ?? holding[0];
  if (!first) return;
  const which = listed([first.name], 1, holding.length);
  (first.isStuck ? builder.problems : builder.warnings).add(
    `${which} ${holding.length > 1 ? 'are' : 'is'} outside --namespace or --selector, so this sidecar does not release ${first.finalizers.join(', ')}, ` +
      `and its deletion ${first.isStuck ? 'waits' : 'will wait'}; unless another sidecar serves it, ` +
      'bring it back into the scope or remove the finalizer by hand',
  );
}
