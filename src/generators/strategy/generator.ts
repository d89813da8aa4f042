import { defineGenerator, waiting, type Generator } from '../../api';
import { routedHosts } from './hosts';
import { Strategy, VirtualService } from './kinds';
import { StrategyVirtualService } from './virtual-service';

/**
 * Derives a VirtualService from each Strategy, as KubeSphere's first Strategy controller does.
 *
 * It is called `<name>-virtualservice`. Its spec is the whole of `spec.template.spec`, and its labels are
 * `spec.selector.matchLabels`. No KubeSphere release uses that name, so beside one it would add a second VirtualService
 * for the same host: use `kubesphereRouting` there.
 *
 * Unlike the original, at commit `4ac20ff`:
 * - `selector` may be absent, and an edit to it updates the labels.
 * - A Strategy with `paused: true` waits and keeps its output, so unpause it before a cut-over.
 * - An empty template, or a name of over 238 characters, fails its source.
 * - Fields of a newer Istio pass through.
 * - An unrelated VirtualService of that name is a clash, and is not overwritten.
 * - `governor`, `strategyPolicy`, and two Strategies for one host and gateway, get a warning.
 */
export function strategy(): Generator {
  return defineGenerator({
    name: 'strategy',
    for: Strategy,
    readsElsewhere: [],
    creates: [VirtualService],

    synth(scope, strategy, cluster) {
      // Sidecars follow only one VirtualService for a host: https://github.com/istio/istio/issues/36621
      for (const host of routedHosts(strategy.metadata.namespace, strategy.spec?.template?.spec)) cluster.claim(host);
      if (strategy.spec?.paused === true) return waiting('Paused', 'spec.paused is true; the last output is kept');

      for (const field of ['governor', 'strategyPolicy'] as const) {
        if (!strategy.spec?.[field]) continue;
        cluster.warn(`spec.${field} belongs to later KubeSphere releases and is ignored; the template is copied whole`);
      }
      new StrategyVirtualService(scope, 'virtual-service', { strategy });
    },
  });
}
