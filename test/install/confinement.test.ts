import { Testing } from 'cdk8s';
import { gatewayClass } from '../../src/generators';
import { Deployment, Namespace, Role, RoleBinding, Secret } from '../../src/index';
import { DeriveInstall } from '../../src/install';
import { targetManifestsFor } from '../../src/install/target-role';
import { checkPluginAccess } from '../../src/secrets/plugin-access';
import { widgets } from '../engine/world';

const repo = 'https://example.com/platform/derived.git';
const HUB = 'https://kubernetes.default.svc';

function install(config = {}, props = {}) {
  const chart = Testing.chart();
  const all = { repo, generators: [widgets()], ...config };
  new DeriveInstall(chart, 'derive', { image: 'i', configFile: 'c.ts', config: all, ...props });
  return Testing.synth(chart);
}
const named = (objects, kind, name) => objects.find((each) => each.kind === kind && each.metadata.name === name);
const project = (config, props = {}) => named(install(config, props), 'AppProject', 'cdk8s-derive-applier').spec;
const kindsIn = (list = []) => list.map(({ kind }) => kind).sort();

/** What is bound to an account, as `verb resource`, with the namespace if a Role grants it. */
function rightsOf(objects, account) {
  return objects
    .filter(({ subjects }) => subjects?.[0].name === account)
    .flatMap(({ roleRef, metadata: { namespace } }) =>
      named(
        objects.filter(({ metadata }) => metadata.namespace === namespace),
        roleRef.kind,
        roleRef.name,
      ).rules.flatMap(({ resources, verbs }) => verbs.map((verb) => `${verb} ${resources} ${namespace ?? ''}`.trim())),
    );
}
const fluxRights = (config, props = {}) =>
  rightsOf(install(config, { applier: 'flux', ...props }), 'cdk8s-derive-applier');
const having = (verb, rights) => rights.filter((each) => each.startsWith(`${verb} `)).sort();

describe('the AppProject', () => {
  test('allows our repository, the hub and what is created, and comes before the Applications in it', () => {
    const objects = install({ generators: [widgets({ creates: [Secret, Namespace], reads: [Role] })] });
    const [first, second] = objects.filter(({ apiVersion }) => apiVersion.startsWith('argoproj.io/'));
    expect(first.spec).toEqual({
      sourceRepos: [repo],
      destinations: [{ server: HUB, namespace: '*' }],
      clusterResourceWhitelist: [{ group: '', kind: 'Namespace' }],
      namespaceResourceWhitelist: [
        { group: '', kind: 'Secret' },
        { group: 'bitnami.com', kind: 'SealedSecret' },
      ],
    });
    expect(second.spec.project).toBe(first.metadata.name);
  });

  test.each([
    ['carriers', { generators: [gatewayClass()] }, ['ConfigMap']],
    ['witnesses', { generators: [widgets({ creates: [Role], whileTerminating: 'keep' })] }, ['ConfigMap', 'Role']],
    ['partial manifests', { generators: [gatewayClass()], patchDelivery: 'manifest' }, ['GatewayClass']],
  ])('allows %s', (_, config, kinds) => {
    const { clusterResourceWhitelist = [], namespaceResourceWhitelist = [] } = project(config);
    expect(kindsIn([...clusterResourceWhitelist, ...namespaceResourceWhitelist])).toEqual(kinds);
  });

  test('denies every namespaced kind if none is created', () => {
    expect(project({ generators: [widgets({ creates: [Namespace] })] }).namespaceResourceBlacklist).toEqual([
      { group: '*', kind: '*' },
    ]);
  });

  test.each([
    [{}, ['', 'shop']],
    [{ finalizers: ['example.com/hold'] }, ['', 'shop', 'cdk8s-derive']],
    [{ crossNamespace: true }, ['*']],
  ])('keeps to the namespaces of the install where a generator with %j does', (props, namespaces) => {
    const { destinations } = project({ generators: [widgets(props)], namespace: ['shop'] });
    expect(destinations.map(({ namespace }) => namespace)).toEqual(namespaces);
  });

  test.each([
    [{ targetClusters: ['eu', 'us'] }, { targetClusters: { us: { pull: true } } }, ['eu']],
    [{ targetClusters: ['eu'] }, { unitPatch: () => undefined }, ['*']],
    [{ crossNamespace: true }, { targetClusters: { eu: { unchecked: true } } }, ['*']],
    [{ crossNamespace: true }, {}, []],
  ])('allows the clusters that units can go to (%#)', (props, config, clusters) => {
    const { destinations } = project({ generators: [widgets(props)], ...config });
    expect(destinations.flatMap(({ name }) => name ?? [])).toEqual(clusters);
  });
});

describe("Flux's account", () => {
  test('is that of each Kustomization, and writes only what is created', () => {
    const objects = install({}, { applier: 'flux' });
    const { spec, metadata } = named(objects, 'Kustomization', 'cdk8s-derive');
    expect(named(objects, 'ServiceAccount', spec.serviceAccountName).metadata.namespace).toBe(metadata.namespace);
    expect(rightsOf(objects, spec.serviceAccountName)).toEqual([
      ...['create', 'delete', 'get', 'list', 'patch'].map((verb) => `${verb} configmaps`),
      ...['update configmaps/finalizers', 'update widgets/finalizers'],
    ]);
  });

  test('writes only in the namespaces of the install, and can see that an object has gone with its namespace', () => {
    const rights = fluxRights({ namespace: ['shop', 'cart'] });
    expect(having('patch', rights)).toEqual(['patch configmaps cart', 'patch configmaps shop']);
    expect(having('get', rights)).toEqual(['get configmaps']);
  });

  test('may hand out rights that it lacks only if roles or bindings are created', () => {
    const granting = (...creates) =>
      fluxRights({ generators: [widgets({ creates })] }).filter((each) => /^(bind|escalate)/.test(each));
    expect(granting(Secret)).toEqual([]);
    expect(granting(Role)).toEqual(['escalate roles']);
    expect(granting(RoleBinding)).toEqual(['bind clusterroles', 'bind roles']);
  });

  test('for a target cluster is printed on its own, and can read the health of a workload', () => {
    const generators = [widgets({ creates: [Deployment], targetClusters: ['eu'] }), widgets({ name: 'at-home' })];
    const { objects, steps } = targetManifestsFor(generators, 'eu', { applier: 'flux' });
    const rights = rightsOf(objects, 'cdk8s-derive-applier');
    expect(having('patch', rights)).toEqual(['patch deployments']);
    expect(having('list', rights)).toEqual(['list deployments', 'list pods', 'list replicasets']);
    expect(steps.at(-1)).toContain('-n flux-system create secret generic eu-kubeconfig');
    expect(rightsOf(targetManifestsFor(generators, 'eu', {}).objects, 'cdk8s-derive-applier')).toEqual([]);
  });
});

describe.each(['argo-cd', 'flux'])('with %s, and no generator that makes Secrets', (applier) => {
  const ageRecipient = ['age1example'];
  test.each([
    ['nothing', {}, [], false, false],
    ['a recipient', { ageRecipient }, [], true, true],
    ["a target cluster's recipient", { targetClusters: { eu: { ageRecipient, pull: true } } }, [], true, true],
    ['a key', { ageKeyFile: 'age.key' }, [], true, true],
    ['a sops config', { sopsConfig: '.sops.yaml' }, [], false, true],
    ['allowed Secrets', {}, ['Secret'], true, true],
    ['allowed Secrets in clear', { plaintextSecrets: true }, ['Secret'], false, false],
    ['a recipient and Secrets in clear', { ageRecipient, plaintextSecrets: true }, [], true, false],
  ])('%s decides whether the pod has a key and the applier decrypts', (_, config, allowKinds, hasKey, decrypts) => {
    const objects = install(config, { applier, allowKinds });
    const [{ args }] = named(objects, 'Deployment', 'cdk8s-derive').spec.template.spec.containers;
    const { spec } = named(objects, applier === 'flux' ? 'Kustomization' : 'Application', 'cdk8s-derive');
    expect(args.includes('--age-key-file=/etc/cdk8s-derive/age/age-key')).toBe(hasKey);
    expect(Boolean(spec.decryption ?? spec.source?.plugin)).toBe(decrypts);
  });
});

describe('allowKinds', () => {
  const allowKinds = ['Deployment.apps', 'Service', 'ClusterIssuer.cert-manager.io'];

  test('adds kinds, with either scope if that is unknown', () => {
    const { clusterResourceWhitelist, namespaceResourceWhitelist } = project({}, { allowKinds });
    expect(clusterResourceWhitelist).toEqual([{ group: 'cert-manager.io', kind: 'ClusterIssuer' }]);
    expect(kindsIn(namespaceResourceWhitelist)).toEqual(['ClusterIssuer', 'ConfigMap', 'Deployment', 'Service']);
    expect(having('create', fluxRights({ namespace: ['shop'] }, { allowKinds }))).toEqual([
      'create clusterissuers',
      ...['configmaps', 'deployments', 'services'].map((each) => `create ${each} shop`),
    ]);
  });

  test.each(['Certificate', 'deployments.apps', 'apps/v1/Deployment', '*', ''])('refuses %j', (kind) => {
    expect(() => install({}, { allowKinds: [kind] })).toThrow('write it with its group');
  });
});

test('allowNamespaces lets the applier, and not the sidecar, write in a namespace outside the scope', () => {
  const [config, props] = [{ namespace: ['shop'] }, { allowNamespaces: ['cart'] }];
  expect(project(config, props).destinations.map(({ namespace }) => namespace)).toEqual(['', 'shop', 'cart']);
  expect(having('delete', fluxRights(config, props))).toEqual(['delete configmaps cart', 'delete configmaps shop']);
  expect(rightsOf(install(config, props), 'cdk8s-derive')).toEqual(rightsOf(install(config), 'cdk8s-derive'));
  expect(() => install(config, { allowNamespaces: ['*'] })).toThrow('the namespace "*"');
});

test('the root writes only units, and names what confines those', () => {
  const [argo, flux] = ['argo-cd', 'flux'].map((applier) => install({ split: 'namespace' }, { applier }));
  const roots = [named(argo, 'Application', 'cdk8s-derive-units'), named(flux, 'Kustomization', 'cdk8s-derive-units')];
  for (const { metadata } of roots)
    expect(metadata.annotations).toEqual({ 'cdk8s-derive/units-apply-as': 'cdk8s-derive-applier' });
  const { destinations, namespaceResourceWhitelist } = named(argo, 'AppProject', roots[0].spec.project).spec;
  expect(destinations.map(({ namespace }) => namespace)).toEqual(['', 'argocd']);
  expect(kindsIn(namespaceResourceWhitelist)).toEqual(['Application']);
  expect(having('patch', rightsOf(flux, roots[1].spec.serviceAccountName))).toEqual([
    'patch gitrepositories flux-system',
    'patch kustomizations flux-system',
  ]);
});

test.each([
  [{}, {}, ['--applier=argo-cd'], ['applications argocd']],
  [
    {},
    { applier: 'flux', applierNamespace: 'cd' },
    ['--applier=flux', '--applier-namespace=cd'],
    ['gitrepositories cd', 'kustomizations cd'],
  ],
  [{ applier: 'argo-cd' }, { applier: 'none' }, ['--applier=argo-cd'], ['applications argocd']],
  [{}, { applier: 'none' }, [], ['applications', 'gitrepositories', 'kustomizations']],
  [{ applier: 'none' }, {}, ['--applier=none'], []],
])('with %j in the config and %j, the sidecar gets %j and may watch %j', (config, props, flags, watched) => {
  const objects = install(config, props);
  const [{ args }] = named(objects, 'Deployment', 'cdk8s-derive').spec.template.spec.containers;
  expect(args.filter((arg) => arg.startsWith('--applier'))).toEqual(flags);
  const rights = having('watch', rightsOf(objects, 'cdk8s-derive')).map((each) => each.replace('watch ', ''));
  expect(rights.filter((each) => /^(applications|gitrepositories|kustomizations)/.test(each))).toEqual(watched);
});

describe('the plugin', () => {
  const ask = (project, more = {}) =>
    checkPluginAccess({ ARGOCD_APP_NAME: 'a', ARGOCD_APP_PROJECT_NAME: project, ...more });

  test('serves the project of the default install, and no other', () => {
    expect(() => ask(named(install(), 'Application', 'cdk8s-derive').spec.project)).not.toThrow();
    expect(() => ask('default')).toThrow(/Application a, which is in the project "default".*CDK8S_DERIVE_PROJECTS/);
  });

  test('serves the projects that its container lists, and never one that is unknown', () => {
    const listed = { CDK8S_DERIVE_PROJECTS: 'shop, tenant-*,' };
    for (const each of ['shop', 'tenant-a']) expect(() => ask(each, listed)).not.toThrow();
    for (const each of ['shop-2', 'cdk8s-derive-applier', '', undefined])
      expect(() => ask(each, listed)).toThrow('does not decrypt');
  });
});
