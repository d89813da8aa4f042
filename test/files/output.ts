// An output directory before and after some changes.
import fs from 'node:fs';
import { DirectoryDestination } from '../../src/files/directory';

export const changesOf = (files) => Object.entries(files).map(([path, text]) => ({ path, text }));

/** Every file with its text, and every empty folder. */
export function tree(dir) {
  const entries = fs.readdirSync(dir, { recursive: true }).flatMap((path) => {
    if (!fs.statSync(`${dir}/${path}`).isDirectory()) return [[path, fs.readFileSync(`${dir}/${path}`, 'utf8')]];
    return fs.readdirSync(`${dir}/${path}`).length === 0 ? [[`${path}/`, '']] : [];
  });
  return Object.fromEntries(entries);
}

export async function open(dir) {
  const destination = new DirectoryDestination(`${dir}/dist`);
  await destination.refresh();
  return destination;
}

export const OLD = { 'dist/README.md': 'hello', 'dist/a/one.yaml': 'old', 'dist/b/two.yaml': 'old' };
export const CHANGES = {
  'a/one.yaml': 'new',
  'b/two.yaml': undefined,
  'c/three.yaml': 'new',
  '_patches/a/p.yaml': 'new',
};
export const NEW = {
  'dist/README.md': 'hello',
  'dist/a/one.yaml': 'new',
  'dist/c/three.yaml': 'new',
  'dist-patches/a/p.yaml': 'new',
};

export const STARTS = [
  ['old output', OLD],
  ['no output', {}],
];
