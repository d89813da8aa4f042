// One history of changes to an output of any size, with the work that each of them takes until all is at rest.
import { ConfigMap, Secret } from '../../src/index';
import { decryptFile } from '../../src/output/encryption';
import { generatedFiles } from '../../src/output/generated-files';
import { NO_WORK, sumOf, WorkCounter, type Work } from '../support/work';
import { emit, namespace, newEncryption, widget, widgets, World } from './world';

/** Where the output is kept. */
export interface Output {
  /** Plans against the output, writes the changes, and returns the plan. */
  deliver(plan: (files) => Promise<{ changes }>): Promise<{ changes }>;
  /** Deletes a file, as somebody else. */
  remove(path: string): void;
  /** Forgets what a new process would not know. */
  restart?(): Promise<void>;
}

/** One source in this many has a Secret, from the first on. */
const SECRET_EVERY = 4;

/** Each source looks up a ConfigMap of its own, and emits another. */
const generator = widgets({
  reads: [ConfigMap],
  creates: [ConfigMap, Secret],
  async synth(scope, { metadata: { name }, spec }, cluster) {
    if (spec.value === 'broken') throw new Error('broken on purpose');
    const settings = await cluster.get(ConfigMap, { name: `${name}-settings` });
    emit(scope, ConfigMap, name, { data: { value: spec.value, ...settings?.data } });
    if (!spec.hasSecret) return;
    const password = await cluster.keepSecret({ name, key: 'password' });
    emit(scope, Secret, name, { stringData: { password, user: `user-of-${spec.value}` } });
  },
  status: (_source, { applied }) => ({ applied }),
});

const source = (i, value = 'first') => widget(`w${i}`, { value, hasSecret: i % SECRET_EVERY === 0 });
const settings = (name) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: 'shop' },
  data: { mode: 'fast' },
});

/** The steps that bring a new process, and so take work for every source. */
const STARTS = ['first start', 'restart'];
/** For the other steps, how many manifests each must write. */
const WRITES = {
  'no change': 0,
  edit: 1,
  'edit with a Secret': 2,
  'edit of a lookup': 1,
  'unrelated object': 0,
  'new source': 2,
  deletion: 2,
  'new namespace': 0,
  'deletion of a namespace': 0,
  'file deleted by hand': 1,
  'source that fails': 0,
  'source that recovers': 1,
  'no change after a restart': 0,
  'edit after a restart': 2,
};
const [SMALL, LARGE] = [20, 400];

/** Defines the tests that hold wherever the output is kept. One change may start `gitProcesses`. */
export function testWork(newOutput: () => Promise<Output>, gitProcesses: number): void {
  let small, large;
  const histories = async () => {
    small ??= await workHistory(SMALL, await newOutput());
    large ??= await workHistory(LARGE, await newOutput());
  };

  test.each(Object.entries(WRITES))(
    `%s: the same little work among ${SMALL} and ${LARGE} sources`,
    async (step, written) => {
      await histories();
      expect(large[step]).toEqual({ ...small[step], written });
      // Somebody else's commit has to be fetched and read first.
      const git = step === 'file deleted by hand' ? 2 * gitProcesses : gitProcesses;
      expectAtMost(large[step], { ran: 2, statuses: 2, parsed: 3, encrypted: 1, decrypted: 1, git });
    },
  );

  test('a round with no change runs, parses and decrypts nothing', async () => {
    await histories();
    for (const step of ['no change', 'unrelated object', 'no change after a restart']) {
      expectAtMost(large[step], { ...NO_WORK, git: Math.min(gitProcesses, 2) });
    }
  });

  test.each(STARTS)('%s: work in proportion to the sources, and no more git processes', async (step) => {
    await histories();
    const { git, ...perSource } = small[step];
    const scaled = Object.entries<number>(perSource).map(([what, count]) => [what, (count * LARGE) / SMALL]);
    expectAtMost(large[step], { ...Object.fromEntries(scaled), git });
    expect(large[step].encrypted).toBe(step === 'restart' ? 0 : LARGE / SECRET_EVERY);
  });

  test('the counts are not blind', async () => {
    await histories();
    const { ran, statuses, parsed, decrypted, git } = large.restart;
    expect([ran, statuses, decrypted]).toEqual([LARGE, LARGE, LARGE / SECRET_EVERY]);
    expect(parsed).toBeGreaterThanOrEqual(decrypted);
    expect(git > 0).toBe(gitProcesses > 0);
  });
}

function expectAtMost(work: Work, limits: Work): void {
  const over = Object.keys(NO_WORK).filter((what) => work[what] > limits[what]);
  expect(over.map((what) => `${what}: ${work[what]}, above ${limits[what]}`)).toEqual([]);
}

/** For each step, the work and how many manifests it changed. */
async function workHistory(size: number, output: Output): Promise<Record<string, Work & { written: number }>> {
  const counter = new WorkCounter();
  const encryption = await newEncryption();
  const world = new World(counter.generator(generator), { encryption: counter.encryption(encryption) });
  const live = new Map();

  /** Touches only what has changed, as an applier does. Its work is not counted. */
  async function apply({ path, text }) {
    if (text === undefined) return world.delete(live.get(path));
    const [file] = generatedFiles(new Map([[path, text]]));
    live.set(path, (await decryptFile(file, encryption)).secret);
    world.put(live.get(path));
  }

  async function untilAtRest() {
    const rounds: Work[] = [];
    for (let written = 0; rounds.length < 10;) {
      let plan;
      const round = async () => {
        plan = await output.deliver((files) => Object.assign(world, { files }).plan());
        await world.states(plan);
      };
      rounds.push(await counter.during(round));
      if (plan.changes.length === 0) return { ...sumOf(rounds), written };
      const manifests = plan.changes.filter(({ path }) => path.startsWith('shop/'));
      for (const change of manifests) await apply(change);
      written += manifests.length;
    }
    throw new Error('it does not come to rest');
  }

  const steps = {
    'first start': () => world.put(...Array.from({ length: size }, (_, i) => source(i))),
    'no change': () => undefined,
    edit: () => world.put(source(1, 'second')),
    'edit with a Secret': () => world.put(source(0, 'second')),
    'edit of a lookup': () => world.put(settings('w2-settings')),
    'unrelated object': () => world.put(settings('unrelated')),
    'new source': () => world.put(source(size * SECRET_EVERY)),
    deletion: () => world.delete(source(SECRET_EVERY)),
    'new namespace': () => world.put(namespace('other')),
    'deletion of a namespace': () => world.delete(namespace('other')),
    'file deleted by hand': () => output.remove('shop/configmap.w3.yaml'),
    'source that fails': () => world.put(source(5, 'broken')),
    'source that recovers': () => world.put(source(5, 'second')),
    restart: () => (world.restart(), output.restart?.()),
    'no change after a restart': () => undefined,
    'edit after a restart': () => world.put(source(0, 'third')),
  };
  const history = {};
  for (const [name, change] of Object.entries(steps)) {
    await change();
    history[name] = await untilAtRest();
  }
  return history;
}
