import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Helm, Include } from 'cdk8s';
import { ConfigMap, Deployment, Pod, Secret, Service } from '../../src/index';
import { cli, ROOT } from '../support/cli';
import { describeWith, program } from '../support/programs';
import { tempDir } from '../support/temp';
import { newEncryption, widget, widgets, World } from './world';

const example = join(ROOT, 'examples/helm-release');

describeWith(['helm'], 'a Helm chart', () => {
  async function worldOf(helm, props = {}) {
    const synth = async (scope, { metadata }, cluster) => {
      const own = { helmFlags: ['--no-hooks'], ...(await helm(cluster)) };
      new Helm(scope, 'chart', { chart: join(example, 'chart'), releaseName: metadata.name, ...own });
    };
    const generator = widgets({ creates: [Secret, Deployment, Service, Pod], synth, ...props });
    return new World(generator, { encryption: await newEncryption() }).put(widget('a'));
  }
  const outcomeOf = async (...args) => (await (await worldOf(...args)).round()).outcomes['Widget/shop/a'];
  const values = { password: 'always-the-same' };

  test('that makes up a password fails with the field and the remedy', async () => {
    expect(await outcomeOf(() => ({}))).toMatchObject({
      reason: 'Unsettled',
      message: expect.stringMatching(
        /^the chart renders data\.password of Secret\/shop\/a differently each time; .*keepSecret/,
      ),
    });
  });

  test('may get a random value that the generator keeps with previous', async () => {
    const kept = async (cluster) => {
      const before = await cluster.previous(Secret, { name: 'a' });
      return { values: { password: before ? atob(before.data.password) : `p${Math.random()}` } };
    };
    expect(await outcomeOf(kept)).toMatchObject({ outcome: 'generated' });
  });

  test('with a test or a hook fails, and says how to leave those out', async () => {
    expect((await outcomeOf(() => ({ values, helmFlags: [] }))).message).toMatch(
      /Pod\/shop\/a-test is a hook.*--no-hooks/,
    );
  });

  test('with undeclared kinds has all of them named at once', async () => {
    const { message } = await outcomeOf(() => ({ values }), { creates: [Service] });
    expect(message).toBe(
      'generator widgets emits Deployment.apps, Secret without declaring them; add them to "creates"',
    );
  });

  test('is rendered twice for the first source, and once for another or after a restart', async () => {
    const dir = tempDir({ calls: '' });
    const helmExecutable = join(dir, 'helm');
    writeFileSync(helmExecutable, `#!/bin/sh\nprintf x >>${dir}/calls\nexec ${program('helm')} "$@"\n`, {
      mode: 0o755,
    });
    const world = await worldOf(() => ({ values, helmExecutable }));
    await world.round();
    await world.put(widget('a', {}, { namespace: 'shop' })).round();
    expect(readFileSync(join(dir, 'calls'), 'utf8')).toBe('xx');
    await world.put(widget('b')).round();
    await world.restart().round();
    expect(readFileSync(join(dir, 'calls'), 'utf8')).toBe('xxxxx');
  });

  test('that makes up a password only for a later source never replaces it', async () => {
    let given = values;
    const world = await worldOf(() => ({ values: given }));
    await world.round();
    given = undefined;
    await world.put(widget('b')).round();
    const { outcomes, changes } = await world.put(widget('b', { edited: true })).round();
    expect([outcomes['Widget/shop/b'].reason, changes]).toEqual(['Unsettled', []]);
  });

  test('leaves no values and no Secrets in the temporary folder', async () => {
    const TMPDIR = tempDir();
    const args = ['--config', join(example, 'cdk8s-derive.config.ts'), '--from', join(example, 'fixtures')];
    expect(await cli(['synth', ...args, '--plaintext-secrets'], { env: { TMPDIR } })).toMatchObject({ status: 0 });
    expect(readdirSync(TMPDIR)).toEqual([]);
  });
});

test("Include puts a file's objects in the source's namespace", async () => {
  const url = join(tempDir({ 'a.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: included }\n' }), 'a.yaml');
  const world = new World(
    widgets({ creates: [ConfigMap], synth: (scope) => void new Include(scope, 'file', { url }) }),
  );
  expect((await world.put(widget('a')).round()).changes).toEqual(['added ConfigMap/shop/included']);
});
