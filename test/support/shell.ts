// Runs a user's commands, as from a terminal.
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { ROOT } from './cli';
import { tempDir } from './temp';
import { THRIFTY_NODE } from './thrift';

/** Resolves to all that a bash script printed, and rejects with that at the first command that fails. */
export function shell(cwd: string, script: string, env: NodeJS.ProcessEnv = {}): Promise<string> {
  // What `npm test` and jest have set would steer the npm and jest that run inside.
  const ours = /^(npm_(package|lifecycle|config_(omit|local_prefix))|CDK8S_|JEST_|NODE_ENV|FORCE_COLOR)/;
  const inherited = Object.entries(process.env).filter(([name]) => !ours.test(name));
  const PATH = process.env.PATH?.split(':').filter((folder) => !folder.includes('node_modules'));
  const npm = { npm_config_prefer_offline: 'true', npm_config_audit: 'false', npm_config_fund: 'false' };
  const child = spawn('bash', ['-ec', script], {
    cwd,
    env: {
      ...Object.fromEntries(inherited),
      ...npm,
      NODE_OPTIONS: THRIFTY_NODE,
      PATH: PATH?.join(':'),
      KUBECONFIG: join(tempDir(), 'none'),
      ...env,
    },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  return new Promise((resolve, reject) =>
    child.once('close', (status) => (status === 0 ? resolve(output) : reject(new Error(`${script}\n${output}`)))),
  );
}

/** Type-checks files under strict against the built package, as a user's project would see it. */
export function typeCheck(include: readonly string[]): Promise<string> {
  const paths = {
    'cdk8s-derive': ['lib/src/index.d.ts'],
    'cdk8s-derive/testing': ['lib/src/testing/index.d.ts'],
    '*': ['node_modules/*'],
  };
  const compilerOptions = {
    ...{ strict: true, noUncheckedIndexedAccess: true, noEmit: true, skipLibCheck: true },
    ...{ target: 'ES2022', module: 'Node16', baseUrl: ROOT, paths },
    ...{ typeRoots: [join(ROOT, 'node_modules/@types')], types: ['node', 'jest'] },
  };
  return shell(tempDir({ 'tsconfig.json': JSON.stringify({ compilerOptions, include }) }), '"$TSC"', {
    TSC: join(ROOT, 'node_modules/.bin/tsc'),
  });
}
