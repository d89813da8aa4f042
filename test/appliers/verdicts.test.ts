// fixtures/flux/statuses.json holds what kustomize-controller 1.9.4 and source-controller 1.9.1 wrote against
// kube-apiserver 1.34.3, each after a commit with one fault in it. The repository's path is shortened.
import { applicationVerdict } from '../../src/appliers/argo-cd-verdict';
import { kustomizationVerdict } from '../../src/appliers/flux-verdict';
import { isOutage } from '../../src/appliers/outages';
import { shortReason } from '../../src/appliers/verdict';
import { ObjectStore } from '../../src/kube/store';
import { withMemory } from '../../src/run/verdict-memory';
import recorded from '../fixtures/flux/statuses.json';
import { heardIn } from '../support/verdicts';

const OUTPUT = { repository: 'derived', branch: 'main', path: 'clusters/prod', sidePaths: ['clusters/prod-patches'] };

describe('Flux', () => {
  const verdictOf = (status, spec = {}, repository = {}) => {
    const source = {
      spec: { url: 'ssh://git@example.com/platform/derived.git', ref: { branch: 'main' } },
      ...repository,
    };
    const sourceRef = { kind: 'GitRepository', name: 'git' };
    const metadata = { name: 'derived', namespace: 'flux-system' };
    const kustomization = {
      kind: 'Kustomization',
      metadata,
      spec: { path: './clusters/prod/', sourceRef, ...spec },
      status,
    };
    return kustomizationVerdict(kustomization, new Map([['flux-system/git', source]]), OUTPUT);
  };

  test('a kind that it may not write comes with the remedy', () => {
    const message =
      'Role/shop/a dry-run failed (Forbidden): roles "a" is forbidden: User "applier" cannot patch resource "roles"';
    const { warnings } = verdictOf({ conditions: [{ type: 'Ready', status: 'False', message }] });
    expect(warnings).toEqual([expect.stringMatching(/may not write Role; .*"creates".*--allow-kinds/)]);
  });

  test.each([
    ['git repository is empty', true],
    [
      `failed to checkout and determine revision: unable to clone 'URL': couldn't find remote ref "refs/heads/main"`,
      true,
    ],
    ["failed to checkout and determine revision: unable to clone 'URL': authentication required", undefined],
  ])('before the first apply, "%s" is excused: %s', (message, awaitsFolder) => {
    const status = { conditions: [{ type: 'FetchFailed', status: 'True', message }] };
    expect(verdictOf({}, {}, { status }).awaitsFolder).toBe(awaitsFolder);
  });

  test.each([
    ['policyCreate', 'Service shop telnet', 'telnet is not allowed'],
    ['policyUpdate', 'Service shop old', 'telnet is not allowed'],
    [
      'quota',
      'ConfigMap shop q',
      'exceeded quota: q, requested: configmaps=1, used: configmaps=0, limited: configmaps=0',
    ],
    ['immutable', 'Job shop migrate', 'is invalid: spec.template: Invalid value: field is immutable'],
    ['rule', 'Job shop bad', 'restartPolicy: Required value: valid values: "OnFailure", "Never"'],
    ['webhookDenies', 'ServiceAccount shop d', 'not on a Friday ask the platform team'],
    ['secret', 'Secret shop s', 'field is immutable when `immutable` is set'],
    ['secretRule', 'Secret shop tls', 'data[.dockerconfigjson]'],
    ['wrongType', 'Service shop t', 'expected numeric'],
    ['duplicatePort', 'Service shop dup', 'duplicate entries for key'],
    ['custom', 'NetworkEgress shop e', 'spec.ports: Required value'],
    ['clusterScoped', 'ClusterRole  system:odd', 'verbs must contain at least one value'],
  ])('%s is a refusal of %s', (name, object, words) => {
    const { refusals, outage, tried, applied } = verdictOf(recorded[name]);
    expect(refusals.map(({ kind, namespace = '', name }) => `${kind} ${namespace} ${name}`)).toEqual([object]);
    expect(shortReason(refusals[0].reason)).toContain(words);
    expect(shortReason(refusals[0].reason).length).toBeLessThan(400);
    expect([outage, tried.length, applied.length, tried === applied]).toEqual([undefined, 40, 40, false]);
  });

  test.each([
    ['webhookDown', 'failed calling webhook'],
    ['unknownKind', 'no matches for kind'],
    ['noNamespace', 'namespaces "nowhere" not found'],
  ])('%s is an outage', (name, words) => {
    expect(verdictOf(recorded[name])).toMatchObject({ refusals: [], outage: expect.stringContaining(words) });
  });

  const failing = (reason, message) => verdictOf({ conditions: [{ type: 'Ready', status: 'False', reason, message }] });

  test('each deletion that fails is a refusal', () => {
    const message =
      'delete failed, errors: ConfigMap/shop/a delete failed: it must stay; really;Secret/shop/b delete failed: no;';
    expect(failing('PruneFailed', message).refusals).toEqual([
      { kind: 'ConfigMap', namespace: 'shop', name: 'a', reason: 'it must stay; really' },
      { kind: 'Secret', namespace: 'shop', name: 'b', reason: 'no' },
    ]);
  });

  test.each([
    ['BuildFailed', 'words that name nothing', { isUnexplained: true }],
    ['ArtifactFailed', 'words that name nothing', { isUnexplained: false }],
    ['ReconciliationFailed', 'Get "https://10.0.0.1/api": connection refused', { isUnexplained: false }],
    [
      'ReconciliationFailed',
      "timeout waiting for: [GatewayClass/edge status: 'InProgress']",
      {
        isUnexplained: false,
        outage: expect.stringMatching(/^applies nothing until GatewayClass\/edge is ready; ask/),
      },
    ],
    [
      'DependencyNotReady',
      "dependency 'flux-system/crds' is not ready",
      { outage: undefined, wait: { why: expect.stringContaining('depends on') } },
    ],
  ])('%s with "%s" is told apart', (reason, message, fields) => {
    expect(failing(reason, message)).toMatchObject({ refusals: [], ...fields });
  });

  test('a Job that was recreated is a success', () => {
    const { tried, applied, ...rest } = verdictOf(recorded.forceJob);
    expect(rest).toMatchObject({ refusals: [], outage: undefined, busy: false, suspended: false });
    expect(recorded.forceJob.lastAppliedRevision).toBe(`main@sha1:${applied}`);
    expect(tried).toBe(applied);
  });

  test('a source that cannot be fetched, and a suspension, are told apart', () => {
    expect(verdictOf(recorded.forceJob, {}, { status: recorded.gitDown }).outage).toMatch(
      /^cannot fetch the repository: .*503/,
    );
    expect(verdictOf(recorded.forceJob, { suspend: true })).toMatchObject({ suspended: true, outage: undefined });
  });

  test('a Kustomization of another folder, branch or repository has no say', () => {
    expect(verdictOf(recorded.quota, { path: './clusters/production' })).toBeUndefined();
    expect(
      verdictOf(recorded.quota, {}, { spec: { url: 'https://example.com/platform/derived', ref: { branch: 'next' } } }),
    ).toBeUndefined();
    expect(verdictOf(recorded.quota, {}, { spec: { url: 'https://example.com/platform/apps' } })).toBeUndefined();
  });
});

describe('Argo CD', () => {
  const source = (path) => ({ repoURL: 'git@example.com:platform/Derived.git', targetRevision: 'HEAD', path });
  const application = (name, spec, status = {}) => ({
    kind: 'Application',
    metadata: { name, namespace: 'argocd' },
    spec,
    status,
  });
  const failure = {
    kind: 'Job',
    name: 'a',
    status: 'SyncFailed',
    message: 'error when patching "/dev/shm/1": Job.batch "a" is invalid: no',
  };

  test('the failure of a sync that has given up counts only while the Application still differs from that commit', () => {
    const operationState = {
      phase: 'Failed',
      finishedAt: 'then',
      syncResult: { revision: 'bad', resources: [failure] },
    };
    const refusalsAt = (sync) =>
      applicationVerdict(application('a', { source: source('clusters/prod') }, { operationState, sync }), OUTPUT)
        .refusals;
    expect(refusalsAt({ status: 'OutOfSync', revision: 'bad' })).toMatchObject([
      { reason: 'Job.batch "a" is invalid: no' },
    ]);
    expect(refusalsAt({ status: 'Synced', revision: 'reverted' })).toEqual([]);
  });

  test('a folder that is missing before the first sync is told from a repository that cannot be read', () => {
    const awaits = (cause) => {
      const message = `Failed to load target state: failed to generate manifest for source 1 of 1: rpc error: ${cause}`;
      const status = { conditions: [{ type: 'ComparisonError', message }] };
      return applicationVerdict(application('a', { source: source('clusters/prod') }, status), OUTPUT).awaitsFolder;
    };
    expect(awaits('code = Unknown desc = clusters/prod: app path does not exist')).toBe(true);
    expect(awaits('code = Unknown desc = failed to list refs: remote repository is empty')).toBe(true);
    expect(awaits("code = Unknown desc = unable to resolve 'main' to a commit SHA")).toBe(true);
    expect(awaits('code = Unknown desc = authentication required')).toBeUndefined();
  });

  const verdictFor = (status, more = {}) =>
    applicationVerdict(
      { ...application('a', { project: 'p', source: source('clusters/prod') }, status), ...more },
      OUTPUT,
    );

  test('a commit for which it starts no sync points to the sync windows', () => {
    const status = {
      sync: { status: 'OutOfSync', revision: 'new' },
      operationState: { phase: 'Succeeded', syncResult: { revision: 'old' } },
    };
    expect(verdictFor(status).wait).toMatchObject({
      why: expect.stringContaining('sync windows of its project p'),
      isMeant: true,
    });
    expect(verdictFor(status, { operation: {} }).wait).toBeUndefined();
  });

  test('retries that never take the revert are told, with the cure', () => {
    const operationState = { phase: 'Running', retryCount: 2, syncResult: { revision: 'refused' } };
    const status = { operationState, sync: { status: 'OutOfSync', revision: 'reverted' } };
    expect(verdictFor(status).wait.why).toMatch(/keeps retrying an earlier commit; .*terminate-op a.*retry.refresh/);
    const spec = { source: source('clusters/prod'), syncPolicy: { retry: { refresh: true } } };
    expect(verdictFor(status, { spec }).wait).toBeUndefined();
  });

  test('a sync that waits for an unready object of an earlier wave names it and the cure', () => {
    const syncResult = { resources: [{ kind: 'Deployment', namespace: 'shop', name: 'web' }] };
    const message = 'waiting for healthy state of apps/Deployment/web and 2 more resources';
    expect(verdictFor({ operationState: { phase: 'Running', message, startedAt: 'then', syncResult } }).wait).toEqual({
      why: expect.stringMatching(/Deployment\/shop\/web to be ready; .*"argocd app terminate-op a"/),
      since: 'then',
    });
  });

  test('a comparison that has failed still counts when Argo CD next calls the same commit synced', () => {
    const bad = 'b'.repeat(40);
    const history = [{ revision: 'good' }];
    const conditions = [
      { type: 'ComparisonError', message: 'Failed to compare desired state to live state: code = Unavailable' },
    ];
    const failed = verdictFor({ history, conditions, sync: { status: 'Unknown', revision: bad } });
    const next = (revision) => withMemory(verdictFor({ history, sync: { status: 'Synced', revision } }), failed);
    expect(next(bad)).toMatchObject({ applied: 'good', tried: bad, isUnexplained: true });
    expect(next('reverted')).toMatchObject({ applied: 'reverted', outage: undefined });
  });

  test('only a last sync that has succeeded shows that it has made nothing since', () => {
    const conditions = [{ type: 'ComparisonError', message: 'Failed to compare desired state to live state' }];
    const after = (phase, revision) =>
      verdictFor({ conditions, history: [{ revision: 'good' }], operationState: { phase, syncResult: { revision } } })
        .isUntouched;
    expect([after('Succeeded', 'good'), after('Failed', 'later'), verdictFor({ conditions }).isUntouched]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test('a commit that cannot be rendered may be any, since Argo CD then gives only the branch', () => {
    const conditions = [
      { type: 'ComparisonError', message: 'Failed to load target state: failed to unmarshal manifests' },
    ];
    expect(verdictFor({ conditions, sync: { status: 'Unknown', revision: 'main' } })).toMatchObject({
      tried: undefined,
      isUnexplained: true,
    });
  });

  test('of several sources, the revision of ours is read', () => {
    const spec = { sources: [{ repoURL: 'https://example.com/charts', chart: 'x' }, source('clusters/prod')] };
    expect(
      applicationVerdict(application('a', spec, { sync: { status: 'Synced', revisions: ['1.0', 'ours'] } }), OUTPUT)
        .applied,
    ).toBe('ours');
  });

  test('an Application for a folder above counts only when none is for the output or its parts', () => {
    const store = new ObjectStore();
    const namesAfter = (name, path) => {
      store.put(
        'Application.argoproj.io',
        application(name, { source: { ...source(path), directory: { recurse: true } } }),
      );
      return heardIn(store, 'argo-cd', OUTPUT).verdicts.map(({ name }) => name.split('/')[2]);
    };
    expect(namesAfter('root', '.')).toEqual(['root']);
    expect(namesAfter('shop', 'clusters/prod/shop')).toEqual(['shop']);
    expect(namesAfter('patches', 'clusters/prod-patches')).toEqual(['patches', 'shop']);
  });
});

test.each([
  ['services "a" is forbidden: status unknown for quota: q, resources: services', false],
  ['Operation cannot be fulfilled on resourcequotas "q": the object has been modified', false],
  ['roles.rbac.authorization.k8s.io "a" is forbidden: user "flux" is attempting to grant RBAC permissions', true],
  ['Patch "https://10.0.0.1/api/v1/namespaces/shop/services/a": dial tcp 10.0.0.1:443: connection refused', false],
  ['json: cannot unmarshal number into Go struct field EnvVar.value of type string', true],
  ['words that no version of anything has said yet, and a value: "context deadline exceeded"', true],
  ['rolebindings.rbac.authorization.k8s.io "a" not found', true],
  ['configmaps "a" not found', false],
  ['Timeout: request did not complete within requested timeout', false],
  ['Internal error occurred: failed calling webhook "w": Service "x" is invalid', false],
  ['ConfigMap "a" is invalid: metadata.labels: Invalid value: "failed calling webhook": no', true],
  ['Role.rbac.authorization.k8s.io "my \\"role\\": x" is invalid: rules[0].apiGroups: Required value', true],
  ['pods "a" is forbidden: error looking up service account shop/typo: serviceaccount "typo" not found', true],
  ['pods "a" is forbidden: error looking up service account shop/default: serviceaccount "default" not found', false],
  ['pods "a" is forbidden: error looking up service account shop/web: context deadline exceeded', false],
  [`pods "a" is forbidden: ValidatingAdmissionPolicy 'p' denied request: failed to configure policy: no params`, false],
])('%s: refusal is %s', (message, expected) => expect(!isOutage(message)).toBe(expected));

describe('the health of a target cluster', () => {
  const metadata = { name: 'eu', namespace: 'n' };
  const web = { kind: 'Deployment', namespace: 'shop', name: 'web' };

  test("is in Argo CD's verdict once it is synced", () => {
    const spec = { source: { repoURL: 'derived.git', path: 'clusters/prod' } };
    const unhealthy = (sync, status, resources = []) =>
      applicationVerdict({ metadata, spec, status: { sync: { status: sync }, health: { status }, resources } }, OUTPUT)
        .unhealthy;
    expect(unhealthy('Synced', 'Healthy')).toEqual([]);
    expect(unhealthy('OutOfSync', 'Healthy')).toBeUndefined();
    expect(unhealthy('Synced', 'Progressing', [web])).toBeUndefined();
    const persisted = [
      { ...web, health: { status: 'Degraded' } },
      { ...web, name: 'db', health: { status: 'Healthy' } },
    ];
    expect(unhealthy('Synced', 'Degraded', persisted)).toEqual([web]);
  });

  test("is in Flux's verdict if it waits, and a refusal comes with what it would prune", () => {
    const repositories = new Map([['n/git', { spec: { url: 'derived.git', ref: { branch: 'main' } } }]]);
    const verdictOf = (status, wait = true) => {
      const spec = { path: 'clusters/prod', sourceRef: { kind: 'GitRepository', name: 'git' }, wait };
      return kustomizationVerdict({ metadata, spec, status }, repositories, OUTPUT);
    };
    const ready = (status, reason?, message?) => ({ conditions: [{ type: 'Ready', status, reason, message }] });
    const failing = (how) => ready('False', 'HealthCheckFailed', `health check failed after 1m0s: ${how}`);
    expect([verdictOf(ready('True')).unhealthy, verdictOf(ready('True'), false).unhealthy]).toEqual([[], undefined]);
    const named = "[Deployment/shop/web status: 'InProgress', Thing/a status: 'NotFound']";
    expect(verdictOf(failing(`timeout waiting for: ${named}`)).unhealthy).toEqual([web, { kind: 'Thing', name: 'a' }]);
    expect(verdictOf(failing(`failed early due to stalled resources: ${named}`)).unhealthy).toBeUndefined();

    const entries = [{ id: 'shop_web_apps_Deployment' }, { id: '_system__odd_rbac.authorization.k8s.io_ClusterRole' }];
    expect(verdictOf({ ...recorded.quota, inventory: { entries } }).tracked).toEqual([
      web,
      { kind: 'ClusterRole', namespace: '', name: 'system:odd' },
    ]);
  });
});

test('a missing namespace or kind is a refusal in a target cluster, and a webhook that is down is not', () => {
  const repositories = new Map([['n/git', { spec: { url: 'derived.git', ref: { branch: 'main' } } }]]);
  const spec = { path: 'dist-clusters/eu', sourceRef: { kind: 'GitRepository', name: 'git' } };
  const output = { ...OUTPUT, path: 'dist-clusters', clustersPath: 'dist-clusters' };
  const refused = (status) =>
    kustomizationVerdict({ metadata: { namespace: 'n' }, spec, status }, repositories, output).refusals;
  expect([recorded.noNamespace, recorded.unknownKind, recorded.webhookDown].map(refused)).toMatchObject([
    [{ kind: 'ServiceAccount', namespace: 'nowhere', name: 'x' }],
    [{ kind: 'Nope', namespace: 'shop', name: 'n' }],
    [],
  ]);
});
