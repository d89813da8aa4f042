import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { parseJsonStream } from '../../src/yaml/json-stream';
import { parseYaml } from '../../src/yaml/parse';
import { toYaml } from '../../src/yaml/stringify';
import { describeWith, program } from '../support/programs';
import { runs } from '../support/property';
import { tempDir } from '../support/temp';
import { expectSame, NUMBER_PARTS, streamOf, TRICKY, values } from './values';

const kubectl = (args, input?) =>
  execFileSync(program('kubectl'), args, { input, encoding: 'utf8', maxBuffer: 2 ** 30 });

function readByKubectl(yaml) {
  const json = kubectl(['annotate', '--local', '-f', '-', '-o', 'json', 'read=yes'], yaml);
  return parseJsonStream(json, 'kubectl').map(({ value }) => value.spec);
}

describeWith(['kubectl'], 'the real kubectl', () => {
  test('any JSON value that we write is the same value when kubectl reads it', () => {
    const all = [...values, { '<<': { a: 1 } }];
    expectSame(readByKubectl(streamOf(all)), all);
  });

  test('and when it has been through kustomize', () => {
    // kustomize prints by reading its own JSON as YAML, which fails on these however they are spelled in its input.
    const unprintable = /[\x7f-\x9f\ufffe\uffff]|"[^"]{1000,}":/;
    const printable = values.filter((value) => !unprintable.test(JSON.stringify(value)));
    for (let start = 0; start < printable.length; start += 1000) {
      // One object holds them all, since kustomize compares every object with every other.
      const batch = printable.slice(start, start + 1000);
      const dir = tempDir({ 'all.yaml': streamOf([batch]), 'kustomization.yaml': 'resources: [all.yaml]\n' });
      const [spec] = readByKubectl(kubectl(['kustomize', dir]));
      expectSame(
        spec.value.map((value) => ({ value })),
        batch,
      );
    }
  });

  test('we read unquoted values and keys as kubectl does', () => {
    const random = fc.sample(
      fc.string({ unit: fc.constantFrom(...NUMBER_PARTS), minLength: 1, maxLength: 6 }),
      runs(1500),
    );
    const scalars = [...TRICKY, ...random].filter((each) => !/^-$|:$|^---|^\.\.\./.test(each));
    const lines = [
      ...scalars.map((each) => `- ${each}`),
      ...scalars.filter((each) => !/^(null|~)$/.test(each)).map((each) => `- ${each}: key`),
      ...['!!str 1', '!!int "0x10"', '!!float 1', '!!bool yes', '!!binary aGk=', '!!null ""'].map(
        (each) => `- ${each}`,
      ),
      '- [&a {p: 1, q: 1}, &b {q: 2, r: 2}, {<<: [*a, *b], p: 3}, {s: 1, <<: *a}]',
    ];
    const yaml = `apiVersion: a.example/v1\nkind: A\nmetadata: {name: a}\nspec:\n${lines.join('\n')}\n`;
    const show = (spec) => spec.map((value, i) => `${lines[i]} is ${toYaml(value)}`);
    expect(show(parseYaml(yaml, 'f')[0].value.spec)).toEqual(show(readByKubectl(yaml)[0]));
  });
});
