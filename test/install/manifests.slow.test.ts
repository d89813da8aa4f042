import { Testing } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import { z } from 'zod';
import { defineCrd } from '../../src/api/crd';
import { defineGenerator } from '../../src/api/define';
import { fluxUrl } from '../../src/appliers/flux';
import { OPTIONS } from '../../src/config/options';
import { builtInGenerators, gatewayClass, networkEgress } from '../../src/generators';
import { DeriveInstall, DeriveSidecar } from '../../src/install';
import { LOCAL_OPTIONS } from '../../src/install/invocation';
import { describeTarget, permissionsFor } from '../../src/install/permissions';
import { Namespace, RoleBinding } from '../../src/kube/core';
import { cli } from '../support/cli';
import { tempDir } from '../support/temp';
import { parseObjects } from '../support/upstream';

const [image, repo] = ['example/derive:1', 'https://example.com/platform/derived.git'];

function install(config = {}, props = {}) {
  const chart = Testing.chart();
  new DeriveInstall(chart, 'derive', { image, config: { repo, ...config }, ...props });
  return Testing.synth(chart);
}
const all = (objects, kind) => objects.filter((object) => object.kind === kind);
const podOf = (objects) => all(objects, 'Deployment')[0].spec.template.spec;
const keysOf = (objects) => podOf(objects).volumes.flatMap(({ secret }) => secret?.items.map(({ key }) => key) ?? []);

describe('the rights', () => {
  const writes = (duties) =>
    permissionsFor(
      { generators: builtInGenerators(), patchDelivery: 'carrier', carrierNamespace: 'c', ...duties },
      'home',
    )
      .filter(({ verb }) => !['get', 'list', 'watch'].includes(verb))
      .map((each) => `${each.verb} ${describeTarget(each)}`);

  test('include no write with --read-only', () => expect(writes({ readOnly: true })).toEqual([]));

  test('include no patch of a source with manifest delivery', () => {
    expect(writes({ generators: [gatewayClass()], patchDelivery: 'manifest' })).toEqual([
      'create events in namespace default',
      'patch gatewayclasses.gateway.networking.k8s.io/status',
    ]);
  });

  test('confine writes to the namespaces in scope', () => {
    expect(writes({ generators: [networkEgress(), gatewayClass()], namespace: ['shop'] })).toEqual([
      'create events in namespace shop',
      'patch networkegresses.netbird.io/status in namespace shop',
    ]);
  });

  test('cover a server dry run', () => {
    const generators = [defineGenerator({ name: 'g', for: Namespace, creates: [RoleBinding], synth() {} })];
    expect(writes({ generators, readOnly: true, serverDryRun: true })).toEqual(
      ['bind clusterroles', 'create rolebindings', 'patch rolebindings', 'bind roles'].map(
        (each) => `${each}.rbac.authorization.k8s.io`,
      ),
    );
  });
});

describe('the install', () => {
  test.each([
    [{}, ['git-token', 'age-key']],
    [{ repo: 'git@example.com:a/b.git', plaintextSecrets: true }, ['git-ssh-key', 'git-known-hosts']],
    [
      { repo: 'git@example.com:a/b.git', pullRequest: true },
      ['git-token', 'git-ssh-key', 'git-known-hosts', 'age-key'],
    ],
    [{ githubAppId: '7', gitSigningKey: 'ABC' }, ['git-signing-key', 'github-app-key', 'age-key']],
  ])('mounts the credentials that %j needs', (config, keys) => {
    expect(keysOf(install(config)).sort()).toEqual(keys.sort());
  });

  test("keeps a Flux Receiver's address out of the manifests", () => {
    const objects = install({ notifyUrl: 'https://flux.example.com/hook/s3cret' });
    expect(JSON.stringify(objects)).not.toContain('s3cret');
    expect(podOf(objects).containers[0].env).toContainEqual({
      name: 'CDK8S_DERIVE_NOTIFY_URL',
      valueFrom: { secretKeyRef: { name: 'cdk8s-derive-git', key: 'notify-url' } },
    });
  });

  test('never runs two pods without a Lease', () => {
    const objects = install({ readOnly: true });
    expect(all(objects, 'Deployment')[0].spec).toMatchObject({ replicas: 1, strategy: { type: 'Recreate' } });
    expect(JSON.stringify(objects)).not.toMatch(/--lease|leases/);
  });

  test('decrypts through the plugin, and never prunes partial manifests', () => {
    expect(all(install({ patchDelivery: 'manifest' }), 'Application').map(({ spec }) => spec)).toMatchObject([
      { source: { path: 'dist', plugin: { name: 'cdk8s-derive' } }, syncPolicy: { automated: { prune: true } } },
      { source: { path: 'dist-patches', directory: { recurse: true } }, syncPolicy: { automated: { prune: false } } },
    ]);
  });

  test('gives no object the label that Argo CD may track by, and keeps the selector and the Application name', () => {
    const objects = install();
    expect(objects.filter(({ metadata }) => metadata.labels?.['app.kubernetes.io/instance'])).toEqual([]);
    expect(all(objects, 'Application')[0].metadata.name).toBe('cdk8s-derive');
    expect(all(objects, 'Deployment')[0].spec.selector.matchLabels).toEqual({
      'app.kubernetes.io/name': 'cdk8s-derive',
      'app.kubernetes.io/instance': 'cdk8s-derive',
    });
  });

  test('has Argo CD, Flux and Helm keep its Namespaces, its CRDs and their policy, and all else goes by its label', () => {
    const Shop = defineCrd({ apiVersion: 'example.com/v1', kind: 'Shop', spec: z.object({}) });
    const generators = [
      gatewayClass(),
      defineGenerator({ name: 'shops', for: Shop, creates: [RoleBinding], synth() {} }),
    ];
    const extras = ['receiver', 'pod-monitor', 'alerts', 'dashboard'];
    const props = { configFile: 'c.ts', namespace: 'home', applier: 'flux', extras };
    const objects = install({ generators, serverDryRun: true }, props);
    const kept = objects.filter(({ metadata }) => metadata.labels['app.kubernetes.io/name'] !== 'cdk8s-derive');
    expect(kept.map(({ kind, metadata }) => `${kind}/${metadata.name}`)).toEqual([
      'Namespace/home',
      'Namespace/cdk8s-derive',
      'CustomResourceDefinition/shops.example.com',
      'ValidatingAdmissionPolicy/home.cdk8s-derive.protection',
      'ValidatingAdmissionPolicyBinding/home.cdk8s-derive.protection',
    ]);
    for (const { metadata } of [...kept, Shop.crd]) {
      expect(metadata.annotations).toMatchObject({
        'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
        'kustomize.toolkit.fluxcd.io/prune': 'disabled',
        'helm.sh/resource-policy': 'keep',
      });
    }
  });

  test('gives Flux the long form of an SSH address', () => {
    expect(fluxUrl('git@example.com:a/b.git')).toBe('ssh://git@example.com/a/b.git');
  });

  test.each([
    [{ repo: undefined }, /needs a repository/],
    [{ repo: 'https://me:s3cret@example.com/a.git' }, /^(?!.*s3cret).*take it out/],
    [{ repo: '/srv/derived.git' }, /on this disk/],
    [{ listen: '127.0.0.1:80' }, /could not probe/],
    [{ lease: 'a/b/c' }, /--lease is not valid/],
    [{ maxWait: 'soon' }, /config.maxWait is not valid/],
    [{ generators: [networkEgress()] }, /set configFile/],
  ])('refuses bad config %#', (config, message) => expect(() => install(config)).toThrow(message));

  test("adds the sidecar to someone's pod", () => {
    const chart = Testing.chart();
    const serviceAccount = kplus.ServiceAccount.fromServiceAccountName(chart, 'account', 'mine');
    const props = {
      metadata: { namespace: 'ops' },
      containers: [{ image: 'mine' }],
      automountServiceAccountToken: true,
    };
    new DeriveSidecar(chart, 'a', {
      image,
      config: { repo },
      pod: new kplus.Deployment(chart, 'd', { ...props, serviceAccount }),
    });
    const objects = Testing.synth(chart);
    expect(podOf(objects).containers.map((each) => each.image)).toEqual(['mine', image]);
    expect(all(objects, 'ClusterRoleBinding')[0].subjects).toEqual([
      { kind: 'ServiceAccount', namespace: 'ops', name: 'mine' },
    ]);

    const pod = new kplus.Pod(chart, 'bare', props);
    expect(() => new DeriveSidecar(chart, 'b', { image, config: { repo }, pod })).toThrow(/give it a serviceAccount/);
  });
});

describe('manifests', () => {
  test('takes every option of a pod', async () => {
    const help = (await cli(['manifests', '--help'])).stdout.replace(/-(no-)?/g, '').toLowerCase();
    // Each pod's --shard follows from --shards, and its --target-kubeconfigs from the config.
    const names = Object.keys(OPTIONS).filter(
      (name) => ![...LOCAL_OPTIONS, 'shard', 'targetKubeconfigs'].includes(name),
    );
    expect(names.filter((name) => !help.includes(`  ${name.toLowerCase()} `))).toEqual([]);
  });

  test('with --sops-config, mounts that file and asks for no age key', async () => {
    const { stdout, stderr } = await cli(['manifests', '--image', image, '--repo', repo, '--sops-config=.sops.yaml']);
    expect(keysOf(parseObjects(stdout))).toEqual(['git-token', 'sops-config']);
    expect(stdout + stderr).toContain('The image must hold sops');
  });

  test('with a sealing certificate, the applier decrypts nothing, and the sidecar watches SealedSecrets', () => {
    const objects = install({ sealedSecretsCert: 'sealing.pem' });
    expect(keysOf(objects)).toEqual(['git-token', 'age-key', 'sealed-secrets-cert']);
    expect(all(objects, 'Application')[0].spec.source.plugin).toBeUndefined();
    expect(all(objects, 'ClusterRole')[0].rules).toContainEqual({
      apiGroups: ['bitnami.com'],
      resources: ['sealedsecrets'],
      verbs: ['list', 'watch'],
    });
    expect(() => install({ sealedSecretsCert: 'sealing.pem', plaintextSecrets: true })).toThrow('pass one of them');
  });

  test('carries flags, variables and the config file into the arguments', async () => {
    const cwd = tempDir({
      'cdk8s-derive.config.ts': `import { networkEgress } from 'cdk8s-derive';
        export default { generators: [networkEgress()], branch: 'next', path: 'derived', serverDryRun: true };`,
    });
    const flags = [
      '--repo',
      repo,
      '--branch=main',
      '--no-owner-references',
      '--pull-request',
      '--namespace=a',
      '--namespace=b',
    ];
    const env = { CDK8S_DERIVE_MAX_WAIT: '2m', CDK8S_DERIVE_GIT_TOKEN: 's3cret', CDK8S_DERIVE_SERVER_DRY_RUN: 'false' };
    const { stdout, stderr } = await cli(['manifests', '--image', image, ...flags], { cwd, env });
    expect(stderr).toBe('');
    const [container] = podOf(parseObjects(stdout)).containers;
    expect(container.args).toEqual([
      ...['watch', '--json', '--config=cdk8s-derive.config.ts', '--namespace=a', '--namespace=b', `--repo=${repo}`],
      ...[
        '--branch=main',
        '--path=derived',
        '--applier=argo-cd',
        '--no-owner-references',
        '--git-token-file=/etc/cdk8s-derive/git/git-token',
      ],
      ...['--pull-request', '--max-wait=120s', '--lease=cdk8s-derive/cdk8s-derive', '--listen=:9464'],
    ]);
    expect(container.env).toContainEqual({ name: 'CDK8S_DERIVE_SERVER_DRY_RUN', value: 'false' });
    expect(stdout).toContain('create secret generic cdk8s-derive-git --from-file=git-token=FILE');
    expect(stdout).not.toMatch(/s3cret|secrets/);
  });
});
