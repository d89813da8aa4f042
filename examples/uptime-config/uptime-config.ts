import { ConfigMap, defineAggregate, failed, Ingress, Service, toYaml } from 'cdk8s-derive';
import { k8s } from 'cdk8s-plus-27';

const PATH = 'uptime.example.com/path';

function hostsOf(source: Ingress | Service): string[] {
  if (source.kind === 'Ingress') return source.spec?.rules?.flatMap(({ host }) => host ?? []) ?? [];
  const { name, namespace } = source.metadata;
  return source.spec?.ports?.slice(0, 1).map(({ port }) => `${name}.${namespace}.svc:${port}`) ?? [];
}

/** Lists every annotated Ingress and Service in the one file that an uptime monitor reads. */
export const uptimeConfig = defineAggregate({
  name: 'uptime-config',
  for: [Ingress, Service],
  where: ({ metadata }) => metadata.annotations?.[PATH] !== undefined,
  creates: [ConfigMap],

  share(source) {
    const path = source.metadata.annotations?.[PATH];
    if (!path?.startsWith('/')) return failed('BadPath', `${PATH} must start with a slash, as in /healthz`);
    return hostsOf(source).map((host) => `http://${host}${path}`);
  },

  synth(scope, shares) {
    const endpoints = shares.flatMap(({ source, value }) => value.map((url) => ({ name: source, url })));
    new k8s.KubeConfigMap(scope, 'config', {
      metadata: { name: 'uptime', namespace: 'monitoring' },
      data: { 'config.yaml': toYaml({ endpoints }) },
    });
  },
});
