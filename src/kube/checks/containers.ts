import type { Field } from './field';
import { dnsLabelProblem, portNameProblem } from '../names';

export function checkContainers(podSpec: Field): void {
  const containers = podSpec.at('containers').items();
  if (containers.length === 0) podSpec.at('containers').report('is empty; add a container');
  const names = new Map<string, Field>();
  for (const container of [...containers, ...podSpec.at('initContainers').items()]) {
    const name = container.at('name');
    const text = name.requiredText(dnsLabelProblem);
    if (text) name.unique(names, text);
    container.at('image').requiredText();
    checkPorts(container.at('ports').items());
  }
}

function checkPorts(ports: readonly Field[]): void {
  const names = new Map<string, Field>();
  for (const port of ports) {
    const name = port.at('name');
    if (name.isSet) name.unique(names, name.text(portNameProblem));
    port.at('containerPort').port();
    if (port.at('hostPort').isSet) port.at('hostPort').port();
    port.at('protocol').choice('TCP', 'UDP', 'SCTP');
  }
}
