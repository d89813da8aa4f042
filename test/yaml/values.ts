// JSON values that are hard to write as YAML.
import fc from 'fast-check';
import { toYaml } from '../../src/yaml/stringify';
import { runs } from '../support/property';

export const TRICKY = [
  ...'y N yes oFF true null ~ 0o17 0X1F 0B11 0b-1 017 089 1_000 _1 0_x1 +1 -1 .5 .5_0 ._5 1. 1e3 1E+3 1e999'.split(' '),
  ...'1:30 190:20:30.15 2024-01-02 2024-1-2T03:04:05Z 1.2.3 0x 0xFFFFFFFFFFFFFFFFF 1e6 0.00001 1.10 ='.split(' '),
];
const SYNTAX = [...'\n\n\n  \t\r"\'\\#:-?,[]{}&*!|>%@`$(/\0\x1b\x7f\x85\xa0\u2028\u2029\ufeff\uffffaé😀', '---', '...'];
export const NUMBER_PARTS = [...'0011789_.+-exXoObE:'];

const text = fc.oneof(
  fc.constantFrom(...TRICKY, '.inf', '-.Inf', '.NaN', '__proto__', 'constructor', '2024-01-02 03:04:05', ''),
  fc.string({ unit: fc.constantFrom(...SYNTAX), maxLength: 6 }),
  fc.string({ unit: fc.constantFrom('a', 'b', '\n', '\n', ' ', '\t', '#', '---', ': '), maxLength: 8 }),
  fc.string({ unit: fc.constantFrom(...NUMBER_PARTS), maxLength: 6 }),
  fc.string({ unit: 'binary' }),
  fc.constantFrom('k'.repeat(330), '日'.repeat(330), 'k'.repeat(1100), 'a b\n'.repeat(300)),
);
const number = fc.oneof(fc.integer(), fc.double({ noNaN: true, noDefaultInfinity: true }));
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.oneof({ arbitrary: text, weight: 4 }, number, fc.constantFrom(null, true, false)),
    fc.array(tie('json'), { maxLength: 4 }),
    fc.dictionary(text, tie('json'), { maxKeys: 4 }),
  ),
}));

const objectOf = (value, i) => ({
  apiVersion: 'a.example/v1',
  kind: 'A',
  metadata: { name: `n${1e6 + i}` },
  spec: { value },
});
export const streamOf = (values) => values.map((value, i) => toYaml(objectOf(value, i))).join('---\n');

/** Compares one by one, so that a failure shows one small value. */
export function expectSame(specs, values) {
  expect(specs).toHaveLength(values.length);
  values.forEach((value, i) => expect(toYaml(specs[i])).toBe(toYaml({ value })));
  expect(JSON.parse(JSON.stringify(specs))).toEqual(JSON.parse(JSON.stringify(values.map((value) => ({ value })))));
}

// One process reads a whole sample, since a process for each value would take minutes.
export const values = [...fc.sample(json, runs(600)), ...TRICKY.map((each) => ({ [each]: each })), '<<'];
