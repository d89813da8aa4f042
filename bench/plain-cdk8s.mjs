// The baseline: what one would write with cdk8s alone. `node plain-cdk8s.mjs DUMP OUTDIR`
import { readFileSync } from 'node:fs';
import { ApiObject, App, Chart, YamlOutputType } from 'cdk8s';
import { parseAllDocuments, stringify } from 'yaml';

const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [
  { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true },
];

const derive = {
  NetworkEgress: (source, { name, namespace }, { networkRouterRef: router, ports }) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: {
      name,
      namespace,
      labels: { 'netbird.io/egress-router-name': router.name, 'netbird.io/egress-router-namespace': router.namespace },
      ownerReferences: ownedBy(source),
    },
    spec: { ports },
  }),
  Strategy: (source, { name, namespace }, { selector, template }) => ({
    apiVersion: 'networking.istio.io/v1alpha3',
    kind: 'VirtualService',
    metadata: {
      name: `${name}-virtualservice`,
      namespace,
      labels: selector.matchLabels,
      ownerReferences: ownedBy(source),
    },
    spec: template.spec,
  }),
  KubevipCPIConfig: (_source, { namespace, ownerReferences }, spec) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: `${ownerReferences[0].name}-kube-vip-cloud-provider-data-values`, namespace, ownerReferences },
    stringData: { 'values.yaml': stringify({ kubevipCloudProvider: spec }) },
  }),
  GatewayClass: ({ apiVersion, kind }, { name, uid }) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, namespace: 'cdk8s-derive' },
    data: {
      'patch.yaml': stringify({ apiVersion, kind, metadata: { name, uid, finalizers: ['example.com/in-use'] } }),
    },
  }),
};

const [input, outdir] = process.argv.slice(2);
const app = new App({ outdir, yamlOutputType: YamlOutputType.FILE_PER_RESOURCE });
const chart = new Chart(app, 'derived');
const documents = parseAllDocuments(readFileSync(input, 'utf8')).map((document) => document.toJS());
for (const source of documents.flatMap((document) => document.items ?? document)) {
  const object = derive[source.kind]?.(source, source.metadata, source.spec);
  if (object) new ApiObject(chart, source.metadata.name, object);
}
app.synth();
