// Runs the containers of a pod as processes of this machine. Each mount is a folder, and takes the place of its path.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Json } from './api-client';
import { cleanEnv } from './cli';
import type { ControlPlane } from './control-plane';
import { tempDir } from './temp';

export interface Process {
  readonly child: ChildProcess;
  output: string;
  readonly ended: Promise<number | null>;
}

/** The files of a ConfigMap's or a Secret's volume, as the API server has them. */
export async function filesOf(cluster: ControlPlane, namespace: string, { configMap, secret }: Json) {
  if (!configMap && !secret) return {};
  const kind = { apiVersion: 'v1', kind: configMap ? 'ConfigMap' : 'Secret' };
  const { data = {}, binaryData = {} } = await cluster.get(
    kind,
    `${namespace}/${configMap?.name ?? secret.secretName}`,
  );
  const decoded = (from: object, encoding: BufferEncoding) =>
    Object.entries(from).map(([key, value]): [string, Buffer] => [key, Buffer.from(value, encoding)]);
  return Object.fromEntries([...decoded(data, secret ? 'base64' : 'utf8'), ...decoded(binaryData, 'base64')]);
}

export class LocalPod {
  private constructor(
    private readonly pod: Json,
    private readonly folders: Record<string, string>,
    private readonly kubeconfig: string,
  ) {}

  /** Mounts the volumes, and runs the init containers, which must print nothing. */
  static async prepare(cluster: ControlPlane, pod: Json): Promise<LocalPod> {
    const { namespace } = pod.metadata;
    const folders = {};
    for (const volume of pod.spec.volumes) {
      const folder = (folders[volume.name] = tempDir());
      for (const [key, bytes] of Object.entries(await filesOf(cluster, namespace, volume)))
        writeFileSync(join(folder, key), bytes);
    }
    const local = new LocalPod(
      pod,
      folders,
      await cluster.serviceAccountKubeconfig(namespace, pod.spec.serviceAccountName),
    );
    for (const container of pod.spec.initContainers) {
      const init = local.start(container);
      if ((await init.ended) !== 0 || init.output) throw new Error(`${container.name} said: ${init.output}`);
    }
    return local;
  }

  start(container: Json, words: string[] = [...container.command, ...(container.args ?? [])]): Process {
    const paths = new RegExp(container.volumeMounts.map(({ mountPath }) => `(?<!\\w)${mountPath}\\b`).join('|'), 'g');
    const local = (text: string): string =>
      text.replace(paths, (path) => this.folders[container.volumeMounts.find((each) => each.mountPath === path).name]);
    const variables = container.env.map(({ name, value }) => [name, local(value ?? this.pod.metadata.name)]);
    const env = cleanEnv({ ...Object.fromEntries(variables), KUBECONFIG: this.kubeconfig, no_proxy: '127.0.0.1' });
    env.PATH = [env.PATH.split(':')[0], dirname(process.execPath), process.env.PATH].join(':');
    const [command, ...args] = words.map((word) => local(word.replace('--listen=', '$&127.0.0.1')));
    const child = spawn(command, args, { env, cwd: container.workingDir ? local(container.workingDir) : tempDir() });
    const started = { child, output: '', ended: once(child, 'close').then(([status]) => status) };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (started.output += text));
    return started;
  }
}
