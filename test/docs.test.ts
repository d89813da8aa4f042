import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { ROOT } from './support/cli';

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const manual = readdirSync(join(ROOT, 'docs'), { recursive: true }).map((path) => `docs/${path}`);
const pages = ['README.md', 'CHANGELOG.md', ...manual]
  .filter((path) => path.endsWith('.md'))
  .map((path) => join(ROOT, path));

test('every link within the manual leads to a file of the package, and to a heading where it names one', () => {
  const shipped = ['README.md', 'LICENSE', ...JSON.parse(read(ROOT, 'package.json')).files];
  const isShipped = (path) => shipped.some((entry) => `${relative(ROOT, path)}/`.startsWith(`${entry}/`));
  const anchors = (page) =>
    [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)/g)].map(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return {
        page,
        link,
        works: existsSync(target) && isShipped(target) && (!anchor || anchors(target).includes(anchor)),
      };
    }),
  );
  expect(links.length).toBeGreaterThan(50);
  expect(links.filter(({ works }) => !works)).toEqual([]);
});

test('the manual names every property of a generator', () => {
  const [declared] = read(ROOT, 'src/api/generator.ts').match(
    /export interface CommonProps.*?(?=export interface DeclaredKinds)/s,
  );
  const props = declared.replace(/export interface Share<.*?^}/ms, '');
  const names = [...props.matchAll(/^ {2}(?:readonly )?(\w+)\??[:(]/gm)].map(([, name]) => name);
  const page = read(ROOT, 'docs/writing-generators.md');
  expect(names).toEqual(expect.arrayContaining(['applierKeys', 'canRelease', 'share']));
  expect(names.filter((name) => !new RegExp(`\`${name}\`|\\b${name}[:(]`).test(page))).toEqual([]);
});

test('every excerpt in the manual is in the example that it names', () => {
  const unindented = (text) => text.replace(/^ +/gm, '');
  const excerpts = pages.flatMap((page) => [...read(page).matchAll(/^```ts\n\/\/ From (\S+)\n(.*?)^```$/gms)]);
  expect(excerpts.length).toBeGreaterThan(5);
  for (const [, file, code] of excerpts)
    for (const piece of unindented(code).split('// ...\n')) expect(unindented(read(ROOT, file))).toContain(piece);
});
