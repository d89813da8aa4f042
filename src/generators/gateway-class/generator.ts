import { defineGenerator, FinalizerPatch, type Generator } from '../../api';
import { acceptedCondition } from './accepted';
import { configKindIn, Gateway, GatewayClass, GatewayClassConfig } from './kinds';

const CONSUL_CONTROLLER = 'hashicorp.com/consul-api-gateway-controller';
const LEGACY_FINALIZER = 'gateway-exists-finalizer.networking.x-k8s.io';

/** The options of `gatewayClass`. */
export interface GatewayClassOptions {
  /**
   * Only classes with this `spec.controllerName` are touched.
   * @default 'hashicorp.com/consul-api-gateway-controller'
   */
  readonly controllerName?: string;
  /**
   * The finalizer to add. The default one is released as well, since classes may still bear it.
   * @default 'gateway-exists-finalizer.networking.x-k8s.io'
   */
  readonly finalizer?: string;
  /**
   * The API group of the GatewayClassConfig that `spec.parametersRef` may name. It is `consul.hashicorp.com` in consul-k8s.
   * @default 'api-gateway.consul.hashicorp.com'
   */
  readonly parametersGroup?: string;
}

/**
 * Keeps a GatewayClass from being deleted while a Gateway uses it, as Consul API Gateway's controller does.
 *
 * Every class gets the finalizer, since one that waited for the first Gateway would arrive too late through git. It
 * comes off a deleted class once no Gateway names it. `Accepted` is false if `spec.parametersRef` names anything but an
 * existing GatewayClassConfig. During a cut-over keep Consul's finalizer, and to go back pass it to `release
 * --keep-finalizer`.
 *
 * Unlike the original:
 * - A new class has no finalizer until the commit is applied.
 * - `Accepted` follows the config when that comes or goes, and other people's conditions stay.
 * - A wrong group in `spec.parametersRef` is not accepted, where consul-k8s does not check it.
 *
 * @example
 * // For consul-k8s:
 * gatewayClass({
 *   controllerName: 'consul.hashicorp.com/gateway-controller',
 *   finalizer: 'gateway-exists-finalizer.consul.hashicorp.com',
 *   parametersGroup: 'consul.hashicorp.com',
 * });
 */
export function gatewayClass(options: GatewayClassOptions = {}): Generator {
  const { controllerName = CONSUL_CONTROLLER, finalizer = LEGACY_FINALIZER, parametersGroup } = options;
  const parameters = parametersGroup === undefined ? GatewayClassConfig : configKindIn(parametersGroup);
  return defineGenerator({
    name: 'gateway-class',
    for: GatewayClass,
    where: (source) => source.spec.controllerName === controllerName,
    reads: [Gateway, parameters],
    finalizers: [...new Set([finalizer, LEGACY_FINALIZER])],
    whileTerminating: 'keep',

    synth(scope, source) {
      // In use or not: a finalizer that waited for the first Gateway would arrive too late through git.
      new FinalizerPatch(scope, 'finalizer', { target: source, finalizer });
    },

    async canRelease(source, cluster) {
      const gateways = await cluster.list(Gateway);
      return !gateways.some(({ spec }) => spec.gatewayClassName === source.metadata.name);
    },

    async status(source, _result, cluster) {
      if (source.metadata.deletionTimestamp) return undefined;
      return { conditions: [await acceptedCondition(source, parameters, cluster)] };
    },
  });
}
