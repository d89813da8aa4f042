import type { Field } from './field';
import { checkLabels } from './metadata';
import { dnsLabelProblem, dnsSubdomainProblem, labelKeyProblem, portNameProblem } from '../names';

export function checkService(spec: Field): void {
  const type = spec.at('type').choice('ClusterIP', 'NodePort', 'LoadBalancer', 'ExternalName');
  const clusterIP = spec.at('clusterIP');
  const isHeadless = clusterIP.value === 'None';
  if (type === 'ExternalName') {
    spec.at('externalName').requiredText((name) => dnsSubdomainProblem(name.replace(/(?<=.)\.$/, '')));
    if (clusterIP.isSet) clusterIP.wrong('remove it, since the type is ExternalName');
  } else if (isHeadless && type !== 'ClusterIP') {
    clusterIP.wrong(`remove it, since a ${type} Service cannot be headless`);
  }

  const ports = spec.at('ports').items();
  if (ports.length === 0 && !isHeadless && type !== 'ExternalName') {
    spec.at('ports').report('is empty; add a port, or set spec.clusterIP to None');
  }
  checkPorts(ports, type);
  checkLabels(spec.at('selector'));
  spec.at('sessionAffinity').choice('None', 'ClientIP');

  const policy = spec.at('externalTrafficPolicy');
  const hasExternalIPs = type === 'ClusterIP' && spec.at('externalIPs').items().length > 0;
  if (type === 'NodePort' || type === 'LoadBalancer' || hasExternalIPs) policy.choice('Cluster', 'Local');
  else if (policy.isSet) policy.wrong('remove it, or set spec.type to NodePort or LoadBalancer');
}

function checkPorts(ports: readonly Field[], type: string): void {
  const seen = new Map<string, Field>();
  for (const entry of ports) {
    const [name, port, nodePort, targetPort] = [
      entry.at('name'),
      entry.at('port'),
      entry.at('nodePort'),
      entry.at('targetPort'),
    ];
    if (name.isSet) name.unique(seen, `name ${name.text(dnsLabelProblem)}`);
    else if (ports.length > 1) name.report('is missing; name each port when there are several');

    const protocol = entry.at('protocol').choice('TCP', 'UDP', 'SCTP');
    port.port();
    entry.unique(seen, `port ${JSON.stringify(port.value)} ${protocol}`, 'port and protocol');

    if (typeof targetPort.value === 'string') targetPort.text(portNameProblem);
    else if (targetPort.isSet) targetPort.port();

    const appProtocol = entry.at('appProtocol');
    if (appProtocol.value != null) appProtocol.requiredText(labelKeyProblem);

    if (nodePort.isSet && type === 'ClusterIP') {
      nodePort.wrong('remove it, or set spec.type to NodePort or LoadBalancer');
    } else if (nodePort.isSet) {
      // Which node ports are allowed is a setting of the cluster.
      nodePort.port();
      entry.unique(seen, `node ${JSON.stringify(nodePort.value)} ${protocol}`, 'nodePort and protocol');
    }
  }
}
