// A user's generator that misbehaves as its source's `data.mood` says. Otherwise it derives a Service from a ConfigMap.
import { THRIFTY_NODE } from './thrift';

/** The value of the Secret `key`, which the generator quotes in its errors. */
export const PLANTED = 'planted-hunter2-value';

/** The reason with which each mood fails its source. `loops-in-adopt` does so only beside a Service named `taken`. */
export const MOODS = {
  loops: 'TimedOut',
  'loops-on-promises': 'TimedOut',
  'loops-in-lazy': 'TimedOut',
  'loops-in-where': 'TimedOut',
  'loops-in-a-validation': 'TimedOut',
  'exits-in-to-json': 'Crashed',
  'waits-for-a-program': 'TimedOut',
  backtracks: 'TimedOut',
  hangs: 'TimedOut',
  exits: 'Crashed',
  'awaits-late': 'Crashed',
  'throws-in-timer': 'Crashed',
  'fails-a-stream': 'Crashed',
  'fills-the-heap': 'Crashed',
  'fills-buffers': 'Crashed',
};

/** Makes the memory that can be filled small. */
export const SMALL_HEAP = { NODE_OPTIONS: `${THRIFTY_NODE} --max-old-space-size=200` };

/** Defines `unruly(name)`, for the ConfigMaps that have the label `generator: name`. */
export const UNRULY = `
import { ConfigMap, defineConfig, defineGenerator, Secret, Service } from 'cdk8s-derive';
import { ApiObject, Lazy } from 'cdk8s';
import { execFileSync } from 'node:child_process';
import { createReadStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const spin = (ms = Infinity) => { for (const end = performance.now() + ms; performance.now() < end; ); };
// To the supervisor this is as much a hang as a loop is, and it leaves the CPU to other tests.
const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
const MOODS = {
  loops: () => spin(),
  'loops-on-promises': async () => { for (;;) await 0; },
  'waits-for-a-program': () => execFileSync('sh', ['-c', 'echo $$ > program.pid; exec sleep 600']),
  backtracks: () => /^(a+)+$/.test('a'.repeat(64) + '!'),
  hangs: () => new Promise(() => {}),
  exits: () => process.exit(0),
  'awaits-late': async (secret) => { const late = Promise.reject(secret); await sleep(50); await late; },
  'throws-in-timer': (secret) => new Promise(() => setTimeout(() => { throw new Error(secret); })),
  'throws-afterwards': (secret) => { setTimeout(() => { throw new Error(secret); }, 200); },
  'fails-a-stream': (secret) => new Promise((done) => createReadStream('/absent/' + secret).on('end', done)),
  'fills-the-heap': () => { for (const all = []; ; ) all.push(new Array(1e6).fill(0.5)); },
  'fills-buffers': () => { for (const all = []; ; spin(10)) all.push(Buffer.alloc(1e7, 1)); },
  prints: (secret) => {
    console.error('said', secret, { secret });
    try { execFileSync('ls', ['/absent/' + secret]); } catch {}
  },
  'loops-on-a-lookup': async (_secret, cluster) => {
    const [setting] = await cluster.list(ConfigMap, { selector: { matchLabels: { setting: 'yes' } } });
    if (setting.data.step === '0') block();
  },
  works: () => { for (const start = process.cpuUsage(); process.cpuUsage(start).user < 100_000; ) spin(5); },
};

const unruly = (name) => defineGenerator({
  name, for: ConfigMap, selector: { matchLabels: { generator: name } }, reads: [Secret], creates: [Service],
  where: ({ data }) => data.mood !== 'loops-in-where' || block(),
  adopt: ({ metadata }) => metadata.name !== 'taken' || block(),
  async synth(scope, { metadata, data }, cluster) {
    const secret = data.mood && (await cluster.get(Secret, { name: 'key' }));
    await MOODS[data.mood]?.(atob(secret?.data.key ?? ''), cluster);
    const port = Lazy.any({ produce: () => (data.mood === 'loops-in-lazy' ? block() : Number(data.port)) });
    const spec = { clusterIP: 'None', ports: [{ name: 'web', port }] };
    const name = data.mood === 'loops-in-adopt' ? 'taken' : metadata.name;
    const service = new ApiObject(scope, 'service', { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec });
    if (data.mood === 'loops-in-a-validation') service.node.addValidation({ validate: () => block() });
    if (data.mood === 'exits-in-to-json') service.toJson = () => process.exit(0);
  },
});
`;

export const UNRULY_CONFIG = `${UNRULY}export default defineConfig({ generators: [unruly('unruly'), unruly('other')] });`;

export function moody(namespace: string, name: string, data: object = {}, labels: object = {}) {
  const metadata = { namespace, name, labels: { generator: 'unruly', scene: namespace, ...labels } };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { port: '80', mood: '', ...data } };
}

export function plantedSecret(namespace: string) {
  return { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'key' }, data: { key: btoa(PLANTED) } };
}
