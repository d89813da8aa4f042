import { redact, redactOnly, rememberSecret } from '../../src/kube/secrets/redact';

const remember = (stringData) =>
  rememberSecret({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login', namespace: 'team-a' }, stringData });

const PASSWORD = 'p@ss "w0rd"/é';
const KEY_LINE = 'MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7';

beforeAll(() =>
  remember({
    password: PASSWORD,
    key: `kind: Key\n${KEY_LINE}\n`,
    url: 'postgres://app:in-the-url@db/app',
    config: '{"token":"Zq81hTn4Lw0pXc5vB7"}',
    quoted: String.raw`it's "a\b"`,
    user: 'postgres',
    host: 'orders-db',
    namespace: 'team-a',
  }),
);

test.each([
  ['as it is', PASSWORD],
  ['in base64', Buffer.from(PASSWORD).toString('base64')],
  ['in hex', Buffer.from(PASSWORD).toString('hex')],
  ['escaped as JSON', JSON.stringify(PASSWORD).slice(1, -1)],
  ['escaped by console.log', String.raw`it's "a\\b"`],
  ['escaped for a URL', encodeURIComponent(PASSWORD)],
  ['by one of its lines', KEY_LINE],
  ['by its beginning', KEY_LINE.slice(0, 40)],
  ['by the password in its URL', 'in-the-url'],
  ['by a key inside it', 'Zq81hTn4Lw0pXc5vB7'],
])('a remembered value is masked in any message that spells it %s', (_how, spelling) => {
  expect(redact(`refused <${spelling}>`)).toBe('refused <***>');
});

test.each(['a', 'ab', 'abc'])('a value is masked inside the base64 of a basic authorization for %s', (user) => {
  expect(redact(Buffer.from(`${user}:${PASSWORD}`).toString('base64'))).toMatch(/^.{0,7}\*\*\*.{0,4}$/);
});

test("a parser's quotation is dropped only when it is from a Secret", () => {
  const error = (piece) => `Unexpected token 'k', "${piece}"... is not valid JSON`;
  expect([redact(error('kind: Key\n')), redact(error('known text'))]).toEqual(['invalid JSON', error('known text')]);
});

test("ordinary words and the names of objects stay readable in other sources' messages", () => {
  const message = 'Service/team-a/orders-db of kind: Key needs postgres in team-a';
  expect(redact(message)).toBe(message);
  expect(redact(message, ['postgres'])).toContain('needs *** in');
});

test('values that overlap leave no piece of either', () => {
  expect(redactOnly('<abcdefghij>', ['abcdefg', 'defghij'])).toBe('<***>');
});
