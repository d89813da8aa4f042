// Runs one container of a pod's spec as a kubelet and its runtime would, but on the host's network and with no cgroup.
import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { chmodSync, chownSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from '../support/api-client';
import { eventually } from '../support/eventually';
import { tempDir } from '../support/temp';
import type { Image } from './buildah';

type Files = Record<string, string | Buffer>;

export interface ContainerProps {
  readonly image: Image;
  /** A pod's spec. Its first container is run. */
  readonly pod: Json;
  readonly podName?: string;
  /** The keys of each Secret and ConfigMap, by its name. */
  readonly data: Record<string, Files>;
  /** Folders for the volumes that other containers share, by the volume's name. */
  readonly shared?: Record<string, string>;
  readonly account?: { readonly server: string; readonly files: Files };
}

export class Container {
  output = '';
  readonly ended: Promise<number | null>;
  private readonly child: ChildProcess;

  /** `command` replaces the entry point and the arguments, as in `kubectl exec`. */
  constructor(props: ContainerProps, command?: readonly string[]) {
    const { image, pod, account } = props;
    const { root, config } = image;
    const [spec] = pod.containers;
    const security = { ...pod.securityContext, ...spec.securityContext };
    const [imageUser, imageGroup] = (config.User ?? '0:0').split(':');
    const user = security.runAsUser ?? imageUser;
    // A user that the pod names without a group is in group 0.
    const group = security.runAsGroup ?? (security.runAsUser === undefined ? imageGroup : 0);
    const inImage = (...args: string[]): string => execFileSync('chroot', [root, ...args], { encoding: 'utf8' }).trim();

    const mounts = spec.volumeMounts.map(({ name, mountPath, readOnly, subPath = '' }) => {
      const { secret, configMap } = pod.volumes.find((volume) => volume.name === name) ?? {};
      const source = secret ?? configMap;
      const folder = source && projected(props.data[source.secretName ?? source.name], source, security.fsGroup);
      return [join(folder ?? props.shared?.[name] ?? emptyDir(), subPath), mountPath, readOnly || source];
    });
    if (account) mounts.push([projected(account.files, {}), '/var/run/secrets/kubernetes.io/serviceaccount', true]);
    const script = [
      `mount --bind ${root} ${root}`,
      `mount -t proc proc ${root}/proc`,
      ...['null', 'zero', 'random', 'urandom'].map(
        (name) => `touch ${root}/dev/${name} && mount --bind /dev/${name} ${root}/dev/${name}`,
      ),
      ...mounts.map(([folder, path, readOnly]) => {
        const target = inImage('sh', '-c', 'test -e "$0" || mkdir -p "$0" && realpath "$0"', path);
        return `mount --bind -o ${readOnly ? 'ro' : 'rw'} ${folder} ${root}${target}`;
      }),
      ...(security.readOnlyRootFilesystem ? [`mount -o remount,bind,ro ${root}`] : []),
      `exec chroot ${root} "$@"`,
    ];

    const { hostname, port } = account ? new URL(account.server) : ({} as URL);
    const env = [
      `HOME=${String(user) === imageUser ? '/home/node' : '/'}`,
      ...config.Env,
      ...(account ? [`KUBERNETES_SERVICE_HOST=${hostname}`, `KUBERNETES_SERVICE_PORT=${port}`] : []),
      ...(spec.env ?? []).map(({ name, value, valueFrom: { secretKeyRef: from } = {} }) => {
        return `${name}=${value ?? (from ? props.data[from.name][from.key] : props.podName)}`;
      }),
    ];
    const args = [
      ...['--mount', '--pid', '--fork', '--kill-child', 'sh', '-ec', script.join('\n'), 'sh'],
      ...[
        'setpriv',
        `--reuid=${user}`,
        `--regid=${group}`,
        '--no-new-privs',
        '--bounding-set=-all',
        '--pdeathsig=KILL',
      ],
      security.fsGroup ? `--groups=${security.fsGroup}` : '--clear-groups',
      ...['env', '--ignore-environment', `--chdir=${spec.workingDir ?? (config.WorkingDir || '/')}`, ...env],
      ...(command ?? [...(spec.command ?? config.Entrypoint), ...(spec.args ?? [])]),
    ];
    this.child = spawn('setpriv', ['--pdeathsig=KILL', 'unshare', ...args], { stdio: ['ignore', 'pipe', 'pipe'] });
    for (const stream of [this.child.stdout, this.child.stderr]) stream.on('data', (text) => (this.output += text));
    this.ended = new Promise((resolve) => this.child.once('close', resolve));
  }

  /** Waits as `eventually` does, but gives up as soon as the container ends, and shows its output. */
  async until(ready: () => unknown): Promise<void> {
    const hasEnded = (): boolean => this.child.exitCode !== null;
    await eventually(() => hasEnded() || ready(), { timeoutMs: 300_000, intervalMs: 250 }).catch((cause) => {
      throw new Error(`the container did not get there:\n${this.output}`, { cause });
    });
    if (hasEnded()) throw new Error(`the container ended:\n${this.output}`);
  }

  /** Sends SIGTERM to its process 1, and returns the exit status. */
  terminate(): Promise<number | null> {
    process.kill(this.pid, 'SIGTERM');
    return this.ended;
  }

  /** That of its process 1, on the host. */
  get pid(): number {
    return Number(execFileSync('ps', ['--ppid', String(this.child.pid), '-o', 'pid=']));
  }

  kill(): Promise<unknown> {
    this.child.kill('SIGKILL');
    return this.ended;
  }
}

export function emptyDir(): string {
  const folder = tempDir();
  chmodSync(folder, 0o777);
  return folder;
}

/** The kubelet's layout: files that belong to root, behind two symbolic links. An fsGroup owns them and may read them. */
function projected(data: Files, { items, defaultMode = 0o644 }: Json, fsGroup?: number): string {
  const folder = tempDir();
  chmodSync(folder, 0o755);
  mkdirSync(join(folder, '..current'));
  symlinkSync('..current', join(folder, '..data'));
  for (const { key, path, mode = defaultMode } of items ?? Object.keys(data).map((key) => ({ key, path: key }))) {
    const file = join(folder, '..current', path);
    writeFileSync(file, data[key]);
    chmodSync(file, fsGroup ? mode | 0o440 : mode);
    chownSync(file, 0, fsGroup ?? 0);
    symlinkSync(`..data/${path}`, join(folder, path));
  }
  return folder;
}
