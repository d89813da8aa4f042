import { diffMarkdown, fieldLines } from '../../src/report/diff-text';
import { alone, grouped } from '../../src/report/differences';
import { diffFields } from '../../src/report/fields';
import { aCluster, aCpiConfig, aStrategy } from '../generators/objects';
import { call } from '../support/call';
import { egress, Project } from '../support/project';

const shown = (before, after) => diffFields(before, after).flatMap(fieldLines);

describe('fields', () => {
  const [a, b, c] = ['a', 'b', 'c'].map((name) => ({ name, port: 80 }));

  test('named items are matched by name', () => {
    expect(shown({ ports: [a, b] }, { ports: [{ ...b, port: 81 }, c] })).toEqual([
      '- ports[name=a]:',
      '-   name: a',
      '-   port: 80',
      '- ports[name=b].port: 80',
      '+ ports[name=b].port: 81',
      '+ ports[name=c]:',
      '+   name: c',
      '+   port: 80',
    ]);
  });

  test('a new order is a difference', () => {
    expect(diffFields([a, b], [b, a], 'routes')).toEqual([{ field: 'routes (order)', before: 'a, b', after: 'b, a' }]);
  });

  test('an item put in front of unnamed ones is one change', () => {
    expect(shown({ args: ['p', 'q', 'r'] }, { args: ['o', 'p', 'q', 's'] })).toEqual([
      '+ args[0]: o',
      '- args[3]: r',
      '+ args[3]: s',
    ]);
  });

  test('text is compared by line, and a type shows', () => {
    const text = (fifth) => `1\n2\n3\n4\n${fifth}\n6\n`;
    expect(shown({ size: 1, text: text('five') }, { size: '1', text: text('5') })).toEqual([
      '- size: 1',
      '+ size: "1"',
      '  text: |',
      '    ...',
      '    3',
      '    4',
      '-   five',
      '+   5',
      '    6',
    ]);
  });
});

describe('groups', () => {
  const changed = (name, after) => ({
    action: 'changed',
    object: `Service/shop/${name}`,
    fields: [{ field: 'spec.externalName', before: 'old', after }],
  });
  const sizes = (differences) =>
    grouped(differences).map(({ members, shown }) => [members.length, shown.fields[0].after]);

  test("changes that differ only by the object's name are one, and an outlier stays in view", () => {
    const alike = ['a', 'b', 'c'].map((name) => changed(name, `${name}.shop.svc`));
    expect(sizes([...alike, changed('d', 'elsewhere')])).toEqual([
      [3, '<name>.shop.svc'],
      [1, 'elsewhere'],
    ]);
  });

  test("a value that is one object's name by chance is not taken for it", () => {
    expect(sizes(['web', 'api', 'db'].map((name) => changed(name, 'web')))).toEqual([[3, 'web']]);
  });

  test('many values of one field are shown by an example that says it is one', () => {
    const groups = grouped([1, 2, 3, 4, 5, 6].map((i) => changed(`s${i}`, `host-${i * 7}`)));
    expect(groups).toMatchObject([{ isExample: true, members: { length: 6 } }]);
  });

  test('a few odd values do not hide what most objects share', () => {
    const odd = [1, 2, 3, 4, 5].map((i) => changed(`s${i}`, `host-${i * 7}`));
    const groups = grouped([...odd, ...[...'abcdefgh'].map((name) => changed(name, 'new'))]);
    expect(groups.map(({ members, isExample }) => [members.length, isExample])).toEqual([
      [8, false],
      [5, true],
    ]);
  });

  test('markdown stays within a comment, and says what it leaves out', () => {
    const groups = Array.from({ length: 300 }, (_, i) => alone(changed(`s${i}`, 'é'.repeat(5000))));
    const report = { sources: [], paused: [], held: [], warnings: [], problems: [] };
    const markdown = diffMarkdown({ groups, report, verdict: '' });
    expect(Buffer.byteLength(markdown)).toBeLessThan(65_536);
    expect(markdown).toContain(`no room for ${300 - markdown.match(/\*\*changed/g).length} more objects`);
  });
});

test.concurrent('diff shows a change, exits with 1 and writes nothing', async () => {
  const project = new Project(call).sources(egress('db'));
  await project.publish();
  expect(await project.run('diff')).toEqual({ status: 0, stdout: 'Files: no change.\n', stderr: '' });
  expect(await project.sources(egress('db', 6432)).run('diff')).toMatchObject({
    status: 1,
    stdout: `changed   Service/shop/db from NetworkEgress/shop/db
        - spec.ports[name=sql].port: 5432
        + spec.ports[name=sql].port: 6432

Files: 1 changed.
`,
  });
  expect(project.dirty).toBe('');
});

test.concurrent('1,000 additions, changes or held removals fit on a screen', async () => {
  const thousand = (port) => Array.from({ length: 1000 }, (_, i) => egress(`db-${i}`, port(i)));
  const project = new Project(call).sources(...thousand((i) => 1000 + i));
  const added = (await project.run('diff')).stdout;
  await project.run('synth');
  const changed = (await project.run('diff', '--no-owner-references')).stdout;
  const removed = await project.sources().run('diff');

  expect(added).toContain('added     1000 × Service by network-egress');
  expect(changed).toContain('changed   1000 × Service by network-egress');
  expect(changed).toContain('-     name: "<name>"');
  expect(removed.stdout).toMatch(
    /^removed +1000 × Service by network-egress \(held\)[^]*cdk8s-derive approve network-/,
  );
  expect(removed.status).toBe(1);
  for (const text of [added, changed, removed.stdout]) expect(text.split('\n').length).toBeLessThan(40);
});

test.concurrent(
  'a Secret shows its changed keys and no value, and with no key its values are not compared',
  async () => {
    const project = new Project().sources(aCluster(), aCpiConfig());
    const key = await project.key();
    const added = await project.run('diff', ...key);
    expect(added.stdout).toMatch(/values\.yaml: "\*\*\*"/);
    await project.publish(...key);
    project.sources(aCluster(), aCpiConfig({ spec: { loadbalancerCIDRs: '192.0.2.0/28' } }));

    const { changes } = JSON.parse((await project.run('diff', '--json', ...key)).stdout);
    expect(changes).toMatchObject([
      { fields: [{ field: 'data["values.yaml"]', before: '***', after: '*** (changed)' }] },
    ]);
    expect(await project.run('diff')).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(
        /^no key +Secret\/shop\/\S+ not compared: its values[^]*only the values of Secrets/,
      ),
    });
  },
);

test.concurrent("users' text stays text, and failures are shown", async () => {
  const strategy = (prefix) =>
    aStrategy({ spec: { template: { spec: { http: [{ match: [{ uri: { prefix } }] }] } } } });
  const project = new Project(call).sources(strategy('/'));
  await project.publish();
  project.sources(strategy('/\n```\n@everyone <img src=x>\u001b[2J'), egress('db', 70_000));

  const markdown = (await project.run('diff', '--format', 'markdown')).stdout;
  expect(markdown).toMatch(/````diff\n[^]*@everyone[^]*\n````/);
  expect(markdown.replace(/^(`{3,})\w+\n[^]*?\n\1$/gm, '')).not.toMatch(/[@<]/);
  expect(markdown).toMatch(/failed +NetworkEgress\/shop\/db[^]*\*\*changed\*\*/);
  expect((await project.run('diff')).stdout).not.toContain('\u001b');
});
