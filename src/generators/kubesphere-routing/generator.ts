import { defineGenerator, failed, Manifest, Service, toYaml, waiting, type Context, type Generator } from '../../api';
import { routedHosts } from '../strategy/hosts';
import { DestinationRule, Strategy, VirtualService } from '../strategy/kinds';
import { defaultRouting, strategyRouting, type Routing } from './routes';
import { readTemplate, subsetsIn, type Route } from './template';

const MESH_ENABLED = 'servicemesh.kubesphere.io/enabled';
const APP = 'app';
const MESH_LABELS = [APP, 'app.kubernetes.io/name', 'app.kubernetes.io/version'];

/**
 * Derives a VirtualService from each Service in the mesh, and from the Strategy with the same `app` label, as
 * KubeSphere 3 does. Use it in place of `strategy`. It runs only if the config names it.
 *
 * A Service is in the mesh if it has a port, the annotation `servicemesh.kubesphere.io/enabled: "true"`, and the labels
 * `app`, `app.kubernetes.io/name` and `app.kubernetes.io/version`. It waits until the DestinationRule of its name has a
 * subset, so KubeSphere's `destinationrule` controller must keep running. A mistake in a Strategy is an Event on its
 * Service. The VirtualService is named after `app`, has no owner, and has these routes:
 * - With no Strategy, or a `Paused` one, each TCP port goes to the first subset. So it does with
 *   `WaitForWorkloadReady`, until the template's subsets exist.
 * - With a `governor`, each port that the template has routes for goes to that subset.
 * - Otherwise the template's `http` routes are repeated for each port named `http`, `http2` or `grpc`, with or without
 *   a suffix, and its `tcp` routes for the others. `gateways`, `tls` and `exportTo` are left out, with a warning.
 *
 * Unlike KubeSphere 3.3:
 * - A `governor` keeps each HTTP port on its own port, and does not send all to the first.
 * - An edit to a route's `timeout` or the like is applied. If at the cut-over only the live route has such a setting,
 *   the Service waits with `LiveSettings` until a Strategy has it too.
 * - The VirtualService goes when its Service leaves the mesh, and the Strategy stays when the Service is deleted.
 * - Several Strategies or Services with one `app` label, or an unrelated VirtualService of that name, are reported.
 */
export function kubesphereRouting(): Generator {
  return defineGenerator({
    name: 'kubesphere-routing',
    for: Service,
    where: (service) =>
      service.metadata.annotations?.[MESH_ENABLED] === 'true' &&
      hasMeshLabels(service) &&
      !!service.spec?.ports?.length,
    reads: [Strategy, DestinationRule],
    readsElsewhere: [],
    creates: [VirtualService],
    // KubeSphere gives it no owner, so its labels are all that tell it from one that somebody wrote by hand.
    ownsOutput: false,
    adopt: (live, { metadata }) => isRoutingFor(metadata.name, live),
    recognizes: (live) => isRoutingFor(live.metadata.name, live),

    async synth(scope, service, cluster) {
      const { name, namespace, labels } = service.metadata;
      const app = labels?.[APP];
      if (!app)
        return failed('InvalidSource', 'metadata.labels.app is empty; it names the VirtualService, so give it a value');

      const rule = await cluster.get(DestinationRule, { name });
      const subsets = rule?.spec?.subsets?.map((subset) => subset.name) ?? [];
      const [firstSubset] = subsets;
      if (firstSubset === undefined) {
        return waiting('Dependency', `DestinationRule "${name}" ${rule ? 'has no subsets yet' : 'is not found'}`);
      }
      const [strategy, ...others] = await cluster.list(Strategy, {
        namespace,
        selector: { matchLabels: { [APP]: app } },
      });
      if (strategy && others.length > 0) {
        const names = [strategy, ...others].map(({ metadata }) => metadata.name).join(', ');
        return failed('Conflict', `the Strategies ${names} all have the label app=${app}; delete all but one`);
      }

      const spec = (strategy && routingBy(strategy, service, subsets, cluster)) ?? defaultRouting(service, firstSubset);
      if (!spec.http && !spec.tcp) {
        const remedy =
          'use a TCP port, and a name such as "http" or "grpc-api" for one that a Strategy\'s http routes are for';
        return failed('InvalidSource', `no port in spec.ports gets a route; ${remedy}`);
      }
      for (const host of routedHosts(namespace, spec)) cluster.claim(host);
      const lost = await lostSettings(app, spec, cluster);
      if (lost.length > 0) {
        const problem = `the http routes of the live VirtualService "${app}" would lose ${lost.join(', ')}`;
        return waiting('LiveSettings', `${problem}; set that in a Strategy, or remove it from the VirtualService`);
      }
      const { apiVersion, kind } = VirtualService;
      new Manifest(scope, 'virtual-service', { apiVersion, kind, metadata: { name: app, labels }, spec });
    },
  });
}

function isRoutingFor(app: string, live: Pick<Service, 'metadata'>): boolean {
  return hasMeshLabels(live) && live.metadata.labels?.[APP] === app;
}

function hasMeshLabels({ metadata }: Pick<Service, 'metadata'>): boolean {
  return MESH_LABELS.every((key) => metadata.labels?.[key] !== undefined);
}

/** Undefined while the Strategy's policy asks for the default routes. */
function routingBy(
  strategy: Strategy,
  service: Service,
  subsets: readonly string[],
  cluster: Context,
): Routing | undefined {
  const { strategyPolicy, governor } = strategy.spec ?? {};
  if (strategyPolicy === 'Paused') return undefined;
  const template = readTemplate(strategy);
  const about = `Strategy "${strategy.metadata.name}"`;
  const missing = subsetsIn(template).find((subset) => !subsets.includes(subset));
  if (strategyPolicy === 'WaitForWorkloadReady' && missing !== undefined) {
    const why = missing ? `the DestinationRule has the subset "${missing}"` : 'each of its destinations names a subset';
    cluster.warn(`${about} takes effect once ${why}`);
    return undefined;
  }
  for (const field of ['gateways', 'tls', 'exportTo'] as const) {
    if (template[field]?.length) cluster.warn(`${about}: spec.template.spec.${field} is left out, as KubeSphere does`);
  }
  return strategyRouting(service, template, governor);
}

/**
 * The settings, such as timeouts and retries, that taking over the live VirtualService would drop. KubeSphere carries
 * them from one version of a route to the next, so they may be nowhere else.
 */
async function lostSettings(name: string, spec: Routing, cluster: Context): Promise<string[]> {
  const live = await cluster.get(VirtualService, { name });
  const before: unknown = live?.spec?.http;
  if (!live || !isRoutingFor(name, live) || !Array.isArray(before)) return [];
  if (await cluster.previous(VirtualService, { name })) return [];
  const routes = spec.http ?? [];
  const lost = (before as Route[]).flatMap((old) => {
    const alike = routes.filter(({ match }) => toYaml(match ?? []) === toYaml(old.match ?? []));
    const successors = alike.length > 0 ? alike : routes;
    const kept = ['name', 'match', 'route', ...successors.flatMap((route) => Object.keys(route))];
    return Object.keys(old).filter((key) => !kept.includes(key));
  });
  return [...new Set(lost)].sort();
}
