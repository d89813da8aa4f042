import js from '@eslint/js';
import imports from 'eslint-plugin-import';
import ts from 'typescript-eslint';

/** The folders of src from input to plan, and then the others. Each may import only from those before it. */
const CORE = ['yaml', 'kube', 'appliers', 'output', 'constructs', 'api', 'helm', 'engine', 'generators', 'report'];
/** `helm` does the I/O that cdk8s's own constructs would do within a hook. */
const PURE = CORE.filter((folder) => folder !== 'helm');
const LAYERS = [
  ...CORE,
  ...[
    'http',
    'files',
    'secrets',
    'cluster',
    'app',
    'git',
    'config',
    'containment',
    'run',
    'review',
    'control',
    'maintenance',
  ],
  ...['writeback', 'sidecar', 'bundle', 'install', 'doctor', 'testing', 'scaffold', 'cli'],
];
/** The folders of the engine, in the same order. */
const STEPS = ['scope', 'inventory', 'observe', 'hooks', 'synth', 'plan', 'status', 'rollout'];

const NO_IO = {
  regex: '^(node:)?(fs|child_process|https?|http2|tls|dgram|dns|worker_threads)(/|$)',
  message: 'This folder does no I/O. Ask for it through Input, Destination or Encryption.',
};
const ENGINE_SURFACE = { regex: '^(\\.\\./)+engine/', message: 'Use what src/engine/index.ts exports.' };

const HOOK_CALL = {
  selector:
    'CallExpression[callee.property.name=/^(where|parts|synth|share|status|finalize|canRelease|adopt)$/][callee.object.name!="hooks"][callee.object.property.name!="hooks"][callee.object.type!="ThisExpression"]',
  message: "Call a generator's hooks through HookRunner.",
};
const APPLIER_KEY = {
  selector: 'Literal[value=/argoproj\\.io|fluxcd\\.io/]',
  message: 'What is known of Argo CD and Flux belongs in src/appliers.',
};

const notFrom = (folders) => ({
  regex: `^(\\.\\./)+(${folders.join('|')})(/|$)`,
  message: 'Data flows one way; see docs/contributing/architecture.md.',
});

/** `folder` is a layer, or a folder inside one. */
function importsOf(folder, ...more) {
  const [layer] = folder.split('/');
  const later = notFrom([...LAYERS.slice(LAYERS.indexOf(layer) + 1), 'index']);
  const patterns = [later, ENGINE_SURFACE, ...(PURE.includes(layer) ? [NO_IO] : []), ...more];
  return { files: [`src/${folder}/**/*.ts`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
}

export default ts.config(
  { ignores: ['lib', 'imports'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    rules: {
      eqeqeq: ['error', 'always', { null: 'ignore' }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
    },
  },
  {
    files: ['**/*.js', '**/*.mjs'],
    languageOptions: { globals: { process: 'readonly', console: 'readonly', module: 'writable', URL: 'readonly' } },
  },
  {
    files: ['**/*.cjs', 'jest.config.js'],
    languageOptions: { sourceType: 'commonjs', globals: { process: 'readonly', __dirname: 'readonly' } },
    rules: { '@typescript-eslint/no-require-imports': 'off' },
  },
  {
    files: ['src/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { import: imports },
    settings: {
      'import/extensions': ['.ts'],
      'import/parsers': { '@typescript-eslint/parser': ['.ts'] },
      'import/resolver': { node: { extensions: ['.ts'] } },
    },
    rules: {
      'import/no-cycle': ['error', { ignoreExternal: true }],
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-non-null-assertion': 'error',
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
    },
  },
  LAYERS.map((layer) => importsOf(layer)),
  STEPS.map((step, i) => importsOf(`engine/${step}`, notFrom([...STEPS.slice(i + 1), 'engine']))),
  { files: ['src/**/*.ts'], rules: { 'no-restricted-syntax': ['error', HOOK_CALL, APPLIER_KEY] } },
  { files: ['src/engine/hooks/runner.ts'], rules: { 'no-restricted-syntax': ['error', APPLIER_KEY] } },
  { files: ['src/appliers/**/*.ts'], rules: { 'no-restricted-syntax': ['error', HOOK_CALL] } },
  importsOf('generators', {
    regex: '^\\.\\./\\.\\./(?!api$|\\.\\./imports/)',
    message: 'Built-ins use the public API alone.',
  }),
  {
    files: PURE.map((folder) => `src/${folder}/**/*.ts`),
    rules: { 'no-restricted-globals': ['error', 'process', 'fetch', 'console'] },
  },
);
