import { schemaProblems } from '../../src/kube/schema/schema';

const string = { type: 'string' };
const objectWith = (properties, more = {}) => ({ type: 'object', properties, ...more });
const refuse = { unknownFields: 'refuse' };

test('names the field, its value and the remedy, for every problem at once', () => {
  const port = objectWith({ port: { type: 'integer', maximum: 65535 }, name: string }, { required: ['name'] });
  const schema = objectWith({ spec: objectWith({ ports: { type: 'array', items: port } }) });
  expect(schemaProblems({ spec: { ports: [{ port: 70000 }, { name: 1 }] } }, schema)).toEqual([
    'spec.ports[0].port is 70000; set it to at most 65535',
    'spec.ports[0].name is missing; set it',
    'spec.ports[1].name is 1; set it to a string',
  ]);
});

test.each([
  [{ type: 'string', enum: ['a', 'b'] }, 'c', 'x is "c"; set it to one of "a", "b"'],
  [{ type: 'string', maxLength: 1 }, '😀😀', 'x has 2 characters; give it at most 1'],
  [{ type: 'string', pattern: '^a\\_$' }, 'b', 'x is "b"; make it match ^a\\_$'],
  [{ 'x-kubernetes-int-or-string': true }, 1.5, 'x is 1.5; set it to a whole number or a string'],
  [{ oneOf: [string, { type: 'number' }] }, '1GB', 'x is "1GB"; set it to a quantity, such as 500m or 2Gi'],
  [{ type: 'number' }, NaN, 'x is NaN; set it to a number'],
  [{ type: 'array', items: string }, [null], 'x[0] is null; set it to a string'],
  [
    { type: 'array', items: string, 'x-kubernetes-list-type': 'set' },
    ['a', 'a'],
    'x[1] repeats item 0; remove one of them',
  ],
  [{ type: 'object', additionalProperties: string }, { 'a.b/c': [] }, 'x["a.b/c"] is a list; set it to a string'],
  [
    objectWith({ a: string, b: string }, { oneOf: [{ required: ['a'] }, { required: ['b'] }] }),
    { a: '', b: '' },
    'x has more than one of the forms that its schema allows; set only one of a, b',
  ],
])('holds %j against %j', (schema, x, problem) => {
  expect(schemaProblems({ x }, objectWith({ x: schema }))).toEqual([problem]);
});

test.each([[{ value: 'x' }], [{ name: null }], [null]])(
  '%j lacks the key by which a built-in list is merged',
  (item) => {
    const items = objectWith({ name: { ...string, default: '' }, value: string }, { required: ['name'] });
    const env = { type: 'array', items, 'x-kubernetes-patch-merge-key': 'name' };
    expect(schemaProblems({ env: [{ name: 'A' }, item] }, objectWith({ metadata: { default: {} }, env }))).toEqual([
      'env[1] has no name; give it one, or remove the item',
    ]);
  },
);

test('lets unknown fields through unless told to refuse them, and then suggests the spelling', () => {
  const schema = objectWith({ spec: objectWith({ hostNames: string }) });
  const object = { apiVersion: 'v1', kind: 'A', metadata: { name: 'a' }, spec: { hostname: '', constructor: 1 } };
  expect(schemaProblems(object, schema)).toEqual([]);
  expect(schemaProblems(object, schema, refuse)).toEqual([
    'spec.hostname is not a known field; did you mean hostNames?',
    'spec.constructor is not a known field; remove it, or correct its name',
  ]);
});

test("does not take a CRD's rule for the name as the whole of metadata", () => {
  const schema = objectWith({ metadata: objectWith({ name: { type: 'string', maxLength: 1 } }) });
  expect(schemaProblems({ metadata: { name: 'ab', labels: {} } }, schema, refuse)).toEqual([
    'metadata.name has 2 characters; give it at most 1',
  ]);
});

test("checks a source's status, but not that of output, which the server discards", () => {
  const schema = objectWith({ status: objectWith({ phase: string }) });
  expect(schemaProblems({ status: { phase: 1 } }, schema)).toHaveLength(1);
  expect(schemaProblems({ status: { phase: 1 } }, schema, refuse)).toEqual([]);
});

test.each([
  ['(?i)^a$', 'A'],
  ['^a\\z', 'a'],
  ['^[[:alpha:]]+$', 'abc'],
  ['^\\pL+$', 'é'],
  ['^\\S+$', 'a\u00a0b'],
  ['^.+$', 'a\rb'],
])('passes what Go matches with %s and JavaScript would not', (pattern, x) => {
  expect(schemaProblems({ x }, objectWith({ x: { type: 'string', pattern } }))).toEqual([]);
});

test('follows a cyclic schema through allOf wrappers', () => {
  const node = objectWith({ name: string });
  node.properties.child = { allOf: [node], description: 'the next one' };
  expect(schemaProblems({ child: { child: { name: 1, nome: '' } } }, node, refuse)).toEqual([
    'child.child.name is 1; set it to a string',
    'child.child.nome is not a known field; remove it, or correct its name',
  ]);
});

test('quotes no value of a Secret, on its own or embedded', () => {
  const data = { type: 'object', additionalProperties: { type: 'string', pattern: '^x$' } };
  const schema = objectWith({ stringData: data });
  const secret = { apiVersion: 'v1', kind: 'Secret', stringData: { pin: 1234, word: 'hunter2' } };
  const problems = ['stringData.pin is a number; set it to a string', 'stringData.word is a string; make it match ^x$'];
  expect(schemaProblems(secret, schema)).toEqual(problems);
  expect(schemaProblems({ inner: secret }, objectWith({ inner: schema }))).toEqual(problems.map((p) => `inner.${p}`));
});

test('a pattern on which backtracking would never end is checked', () => {
  const schema = objectWith({ x: { type: 'string', pattern: '^([a-z0-9]+-?)+$' } });
  expect(schemaProblems({ x: `${'a'.repeat(200)}!` }, schema)).toEqual([expect.stringContaining('make it match')]);
});
