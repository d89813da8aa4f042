// A project that loads code and files in all the ways that a bundle has to keep.
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../support/temp';

export const GENERATOR = `import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Include } from 'cdk8s';
import { ConfigMap, defineGenerator, Manifest, ServiceAccount } from 'cdk8s-derive';
import { word } from 'words';
import { LIMIT } from '@app/limits';
import { team } from 'shared';
import settings from './settings.json';

export const notes = defineGenerator({
  name: 'notes',
  for: ServiceAccount,
  where: ({ metadata }) => metadata.namespace === 'shop',
  creates: [ConfigMap],
  async synth(scope, { metadata: { name } }) {
    if (name === 'broken') throw new Error('no notes for this one');
    const { late } = await import('./late');
    const text = readFileSync(join(__dirname, '../files/note.txt'), 'utf8');
    const data = { word, team, late, text, limit: LIMIT, colour: settings.colour };
    new Manifest(scope, 'note', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
    new Include(scope, 'more', { url: 'files/more.yaml' });
  },
});
`;

export const NOTE = { word: 'from a package', team: 'shop', late: 'yes', text: 'hello', limit: '3', colour: 'red' };

const WORDS = {
  'package.json': '{ "name": "words", "version": "1.0.0", "exports": { "import": "./index.mjs" } }',
  'index.mjs': `import { readFileSync } from 'node:fs';
    export const word = readFileSync(new URL('data/word.txt', import.meta.url), 'utf8');`,
  'data/word.txt': NOTE.word,
};

/** Returns the folder of the config, in a workspace. With `isLinked`, its package is installed as pnpm does it. */
export function aProject({ isLinked = false, lineEnd = '\n' } = {}): string {
  const home = isLinked ? 'node_modules/.pnpm/words@1.0.0/node_modules/words' : 'node_modules/words';
  const root = tempDir({
    'shared/package.json': '{ "name": "shared", "main": "index.ts" }',
    'shared/index.ts': "export const team: string = 'shop';",
    'tsconfig.base.json': '{ "compilerOptions": { "paths": { "@app/*": ["./app/lib/*"] } } }',
    'app/tsconfig.json': '{ "extends": "../tsconfig.base.json" }',
    'app/package.json': '{ "name": "app", "scripts": { "deploy": "TOKEN=s3cret deploy" } }',
    'app/.env': 'TOKEN=s3cret',
    'app/cdk8s-derive.config.ts':
      "import { notes } from './generators/notes';\nexport default { generators: [notes] };",
    'app/generators/notes.ts': GENERATOR.replaceAll('\n', lineEnd),
    'app/generators/late.ts': "export const late = 'yes';",
    'app/generators/settings.json': '{ "colour": "red" }',
    'app/generators/unused.json': '{ "token": "s3cret" }',
    'app/lib/limits.ts': "export const LIMIT = '3';",
    'app/files/note.txt': NOTE.text,
    'app/files/more.yaml': '{ apiVersion: v1, kind: ConfigMap, metadata: { name: more } }',
    ...Object.fromEntries(Object.entries(WORDS).map(([path, text]) => [`${home}/${path}`, text])),
  });
  mkdirSync(join(root, 'app/node_modules'));
  symlinkSync(join(root, 'shared'), join(root, 'app/node_modules/shared'));
  if (isLinked) symlinkSync(join(root, home), join(root, 'app/node_modules/words'));
  return join(root, 'app');
}
