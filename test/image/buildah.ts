// Builds images with no container engine and no image registry.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, realpathSync, renameSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../support/cli';
import { install, program } from '../support/programs';
import { tempDir } from '../support/temp';

export interface Image {
  readonly name: string;
  /** Its files, unpacked. */
  readonly root: string;
  readonly config: { User?: string; Env: string[]; Entrypoint: string[]; Cmd: string[]; WorkingDir: string };
}

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'cdk8s-derive');

async function run(command: string, args: string[]): Promise<string> {
  const env = { ...process.env, BUILDAH_ISOLATION: 'chroot' };
  return (await promisify(execFile)(command, args, { env, maxBuffer: Infinity })).stdout.trim();
}

/** A store of images, which is removed when this process ends. It holds plain copies, so it leaves no mounts behind. */
export class Buildah {
  private readonly store = tempDir();

  /** Stands in for the `node` image that the Dockerfile names: the same Debian release and major version of Node. */
  async base(): Promise<string> {
    const [, node, release] = /BASE=node:(\d+)-(\w+)/.exec(readFileSync(join(ROOT, 'Dockerfile'), 'utf8'));
    const files = join(CACHE, `base-node-${node}-${release}`);
    if (!existsSync(files)) await makeBase(files, node, release);
    const container = await this.buildah('from', 'scratch');
    await run('cp', ['--archive', `${files}/.`, await this.buildah('mount', container)]);
    // A network that inspects TLS does so for npm inside the build too.
    const { NODE_EXTRA_CA_CERTS } = process.env;
    if (NODE_EXTRA_CA_CERTS) {
      await this.buildah('copy', container, realpathSync(NODE_EXTRA_CA_CERTS), '/etc/extra-ca.crt');
      await this.buildah('config', '--env=NODE_EXTRA_CA_CERTS=/etc/extra-ca.crt', container);
    }
    await this.buildah('config', '--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin', container);
    await this.buildah('commit', '--rm', container, 'localhost/base');
    return 'localhost/base';
  }

  async build(tag: string, context: string, base: string): Promise<Image> {
    const name = `localhost/${tag}`;
    await this.buildah('bud', '--pull-never', `--build-arg=BASE=${base}`, `--tag=${name}`, context);
    const { config } = JSON.parse(await this.buildah('inspect', '--type=image', name)).OCIv1;
    return { name, config, root: await this.buildah('mount', await this.buildah('from', '--pull-never', name)) };
  }

  private buildah(...args: string[]): Promise<string> {
    return run(program('buildah'), [
      '--storage-driver=vfs',
      `--root=${this.store}/root`,
      `--runroot=${this.store}/run`,
      ...args,
    ]);
  }
}

async function makeBase(destination: string, node: string, release: string): Promise<void> {
  const [root, prefix] = [`${destination}.${process.pid}`, join(tempDir(), 'node')];
  install(`nodejs=${node}`, prefix);
  if (!existsSync(prefix))
    throw new Error(`nodejs=${node} could not be installed from conda-forge; is micromamba there?`);
  mkdirSync(root, { recursive: true });
  await run(program('debootstrap'), ['--variant=minbase', release, root]);
  cpSync(prefix, join(root, 'opt/node'), { recursive: true, verbatimSymlinks: true });
  for (const name of ['node', 'npm', 'npx']) symlinkSync(`/opt/node/bin/${name}`, join(root, 'usr/local/bin', name));
  await run('chroot', [root, 'useradd', '--uid=1000', '--create-home', 'node']);
  renameSync(root, destination);
}
