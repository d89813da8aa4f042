import { execFileSync } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApiClient, type Json } from './api-client';
import { Daemon, freePort, isListening } from './daemon';
import { program, type ProgramName } from './programs';
import { tempDir } from './temp';
import { THRIFTY_GO } from './thrift';
import { generatorCrds } from './upstream';

/** What `ControlPlane` needs, for `describeWith`. */
export const CONTROL_PLANE: readonly ProgramName[] = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'];

export interface ControlPlaneOptions {
  /** Whether to run the garbage collector and the namespace controller. A list names more to run. @default true */
  readonly controllers?: boolean | readonly string[];
  /** Whether to install the CRDs of the built-in generators, or which: `['istio.io']` goes by the end of the name. @default true */
  readonly crds?: boolean | readonly string[];
  /** More CRDs. The garbage collector takes up to 30 s to notice those that are installed after the start. */
  readonly extraCrds?: readonly object[];
  /** Client certificates that this CA signed are accepted. */
  readonly clientCaFile?: string;
  /** Admission plugins beyond the default ones. */
  readonly admissionPlugins?: readonly string[];
  /** Users for `kubeconfigFor` with no rights until a test binds some. `admin` and `sidecar` always exist, with all rights. */
  readonly users?: readonly string[];
}

/** A request that changed something, or tried to. */
export interface Write {
  readonly verb: string;
  /** With the subresource, if any: `networkegresses/status`. */
  readonly resource: string;
  readonly namespace?: string;
  readonly name?: string;
  readonly status: number;
  readonly dryRun: boolean;
}

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    // Access reviews are questions, though they are sent as POSTs.
    { level: 'None', resources: [{ group: 'authorization.k8s.io' }, { group: 'authentication.k8s.io' }] },
    { level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] },
  ],
};

/** Real etcd, kube-apiserver, garbage collector and namespace controller on loopback. */
export class ControlPlane extends ApiClient {
  /** The path of a kubeconfig for `admin`. */
  readonly kubeconfig: string;
  private readonly kubectlCache = tempDir();

  private constructor(
    private readonly apiServer: ApiServer,
    /** etcd is the first. */
    private readonly daemons: Daemon[],
    private readonly etcd: { dir: string; port: number; start(dataDir: string): Daemon },
  ) {
    super(`https://127.0.0.1:${apiServer.port}`, apiServer.tokenOf('admin'), apiServer.certificate());
    this.kubeconfig = this.kubeconfigFor('admin');
  }

  static async start(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
    const [port, etcdPort, peerPort] = [await freePort(), await freePort(), await freePort()];
    const apiServer = new ApiServer(port, etcdPort, options);
    const etcdFrom = (dataDir: string): Daemon => startEtcd(etcdPort, peerPort, dataDir);
    const etcdData = { dir: tempDir(), port: etcdPort, start: etcdFrom };
    const etcd = etcdFrom(etcdData.dir);
    const daemons = [etcd];
    try {
      await etcd.until(() => isListening(etcdPort));
      await apiServer.start();
      const cluster = new ControlPlane(apiServer, daemons, etcdData);
      await cluster.untilReady();
      await Promise.all(chosenCrds(options).map((crd) => cluster.create(crd)));
      const { controllers = true } = options;
      if (controllers) daemons.push(startControllers(cluster.kubeconfig, controllers === true ? [] : controllers));
      return cluster;
    } catch (error) {
      await Promise.all([apiServer, ...daemons].map((each) => each.stop()));
      throw error;
    }
  }

  /** Runs kubectl as `admin` and returns its output. A failure throws with kubectl's message. */
  kubectl(args: readonly string[], stdin?: string): string {
    const flags = ['--kubeconfig', this.kubeconfig, '--cache-dir', this.kubectlCache];
    const options = { input: stdin, encoding: 'utf8', stdio: 'pipe', maxBuffer: Infinity } as const;
    return execFileSync(program('kubectl'), [...flags, ...args], options);
  }

  /** The path of a kubeconfig for `sidecar`, or for one of the `users`. */
  kubeconfigFor(user: string): string {
    return this.kubeconfigWith(this.apiServer.tokenOf(user));
  }

  /** A token for a ServiceAccount, which is made if need be. It is the user `system:serviceaccount:NAMESPACE:NAME`. */
  async serviceAccountToken(namespace: string, name: string): Promise<string> {
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name } };
    await this.apply(account);
    const path = `${await this.pathOf(account, namespace, name)}/token`;
    return (await this.demand('POST', path, { spec: { expirationSeconds: 86_400 } })).status.token;
  }

  async serviceAccountKubeconfig(namespace: string, name: string): Promise<string> {
    return this.kubeconfigWith(await this.serviceAccountToken(namespace, name));
  }

  /** Every write that a user has sent, refused ones included, oldest first, from the API server's audit log. */
  writesBy(user: string): Write[] {
    return this.apiServer
      .auditEvents()
      .filter((event) => event.user.username === user)
      .map(({ verb, objectRef = {}, responseStatus, requestURI }) => ({
        verb,
        resource: [objectRef.resource, objectRef.subresource].filter(Boolean).join('/'),
        namespace: objectRef.namespace,
        name: objectRef.name,
        status: responseStatus.code,
        dryRun: /[?&]dryRun=/.test(requestURI),
      }));
  }

  /** Kills the API server. Its data, address and certificate stay. */
  async stopApiServer(): Promise<void> {
    await this.apiServer.stop();
    this.agent.destroy();
  }

  async startApiServer(): Promise<void> {
    await this.apiServer.start();
    await this.untilReady();
  }

  async restartApiServer(): Promise<void> {
    await this.stopApiServer();
    await this.startApiServer();
  }

  /** Copies etcd's data. The result restarts etcd and the API server on that copy. */
  async backUpEtcd(): Promise<() => Promise<void>> {
    const copy = tempDir();
    cpSync(this.etcd.dir, copy, { recursive: true });
    return async () => {
      await Promise.all([this.stopApiServer(), this.daemons[0].stop()]);
      this.etcd.dir = copy;
      await (this.daemons[0] = this.etcd.start(copy)).until(() => isListening(this.etcd.port));
      await this.startApiServer();
    };
  }

  async stop(): Promise<void> {
    await Promise.all([this.stopApiServer(), ...this.daemons.map((daemon) => daemon.stop())]);
  }

  private async untilReady(): Promise<void> {
    for (const path of ['/readyz', '/api/v1/namespaces/default', '/api/v1/namespaces/default/services/kubernetes']) {
      await this.apiServer.daemon?.until(() => this.demand('GET', path));
    }
  }

  private kubeconfigWith(token: string): string {
    const cluster = { server: this.server, 'certificate-authority-data': Buffer.from(this.ca).toString('base64') };
    const kubeconfig = JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'local', cluster }],
      users: [{ name: 'local', user: { token } }],
      contexts: [{ name: 'local', context: { cluster: 'local', user: 'local' } }],
      'current-context': 'local',
    });
    return join(tempDir({ kubeconfig }), 'kubeconfig');
  }
}

/** The kube-apiserver process, and the files that outlive a restart of it. */
class ApiServer {
  daemon?: Daemon;
  private readonly tokens: Map<string, string>;
  private readonly dir: string;

  constructor(
    readonly port: number,
    private readonly etcdPort: number,
    private readonly options: ControlPlaneOptions,
  ) {
    const admins = ['admin', 'sidecar'];
    this.tokens = new Map([...admins, ...(options.users ?? [])].map((user) => [user, randomUUID()]));
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    this.dir = tempDir({
      'tokens.csv': [...this.tokens]
        .map(([user, token]) => `${token},${user},${user},${admins.includes(user) ? 'system:masters' : 'users'}\n`)
        .join(''),
      'accounts.key': privateKey.export({ type: 'sec1', format: 'pem' }).toString(),
      'audit.json': JSON.stringify(AUDIT_POLICY),
    });
  }

  async start(): Promise<void> {
    const { dir, port, options } = this;
    const args = [
      `--etcd-servers=http://127.0.0.1:${this.etcdPort}`,
      `--cert-dir=${dir}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      `--secure-port=${port}`,
      '--endpoint-reconciler-type=none',
      '--service-cluster-ip-range=127.64.0.0/16',
      `--token-auth-file=${dir}/tokens.csv`,
      '--authorization-mode=RBAC',
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-account-key-file=${dir}/accounts.key`,
      `--service-account-signing-key-file=${dir}/accounts.key`,
      '--disable-admission-plugins=ServiceAccount',
      `--audit-policy-file=${dir}/audit.json`,
      `--audit-log-path=${dir}/audit.log`,
      '--enable-priority-and-fairness=false',
      // Streaming lists need a newer etcd than conda-forge has.
      '--feature-gates=WatchList=false',
      ...(options.admissionPlugins ? [`--enable-admission-plugins=${options.admissionPlugins}`] : []),
      ...(options.clientCaFile ? [`--client-ca-file=${options.clientCaFile}`] : []),
    ];
    this.daemon = new Daemon(program('kube-apiserver'), args, THRIFTY_GO);
    await this.daemon.until(() => isListening(port).then((open) => open && this.certificate() !== ''));
  }

  async stop(): Promise<void> {
    await this.daemon?.stop();
  }

  tokenOf(user: string): string {
    const token = this.tokens.get(user);
    if (!token) throw new Error(`there is no user ${user}; name it in ControlPlane.start({ users })`);
    return token;
  }

  certificate(): string {
    return readFileSync(join(this.dir, 'apiserver.crt'), 'utf8');
  }

  auditEvents(): Json[] {
    const wholeLines = readFileSync(join(this.dir, 'audit.log'), 'utf8').split('\n').slice(0, -1);
    return wholeLines.map((line) => JSON.parse(line));
  }
}

function chosenCrds({ crds = true, extraCrds = [] }: ControlPlaneOptions): object[] {
  const wanted = (name: string) => crds === true || (crds && crds.some((end) => name.endsWith(end)));
  const known = crds === true || (crds && crds.length > 0) ? generatorCrds() : [];
  return [...known.filter((crd) => wanted(crd.metadata.name)), ...extraCrds];
}

function startEtcd(clientPort: number, peerPort: number, dataDir: string): Daemon {
  const [client, peer] = [clientPort, peerPort].map((port) => `http://127.0.0.1:${port}`);
  return new Daemon(program('etcd'), [
    `--data-dir=${dataDir}`,
    `--listen-client-urls=${client}`,
    `--advertise-client-urls=${client}`,
    `--listen-peer-urls=${peer}`,
    `--initial-advertise-peer-urls=${peer}`,
    `--initial-cluster=default=${peer}`,
    '--unsafe-no-fsync',
    // A lone member still waits out an election before it serves, and each heartbeat costs CPU.
    '--heartbeat-interval=100',
    '--election-timeout=500',
  ]);
}

function startControllers(kubeconfig: string, more: readonly string[]): Daemon {
  const args = [
    `--kubeconfig=${kubeconfig}`,
    `--controllers=${['garbagecollector', 'namespace', ...more]}`,
    '--leader-elect=false',
    '--secure-port=0',
    '--kube-api-qps=1000',
    '--kube-api-burst=2000',
  ];
  return new Daemon(program('kube-controller-manager'), args, THRIFTY_GO);
}
