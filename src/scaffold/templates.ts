// The files of a project around its generator.
import type { Starter } from './starters';

export function configModule({ name, identifier }: Starter, suffix: string): string {
  return `import { defineConfig } from 'cdk8s-derive';
import { ${identifier} } from './generators/${name}${suffix}';

export default defineConfig({ generators: [${identifier}] });
`;
}

const SNAPSHOT_TEST = 'derives the expected objects';
/** The applier of the test, and so of its snapshot. */
export const TEST_APPLIER = 'argo-cd';

export function testModule({ name, identifier }: Starter, suffix: string, runner: string): string {
  return `import { expect, test } from '${runner}';
import { checkDeterministic, derive } from 'cdk8s-derive/testing';
import { ${identifier} } from './${name}${suffix}';

const fixture = 'fixtures/${name}.yaml';

test('${SNAPSHOT_TEST}', async () => {
  // Or 'flux'. With an applier named, the deletion guard and the garbage collector act as on a cluster.
  const derived = await derive(${identifier}, fixture, { applier: '${TEST_APPLIER}' });
  expect(derived.snapshot).toMatchSnapshot();
});

test('gives the same output for the same input', () => checkDeterministic(${identifier}, fixture));
`;
}

/** As jest and vitest would write it. */
export function snapshotFile(header: string, snapshot: string): string {
  const escaped = snapshot.replace(/[`\\]|\$\{/g, '\\$&');
  return `${header}\n\nexports[\`${SNAPSHOT_TEST} 1\`] = \`\n"${escaped}"\n\`;\n`;
}

const FOLLOW_PATHS = `
// Follows "paths" in tsconfig.json.
const { createPathsMatcher, getTsconfig } = require('get-tsconfig');
const tsconfig = getTsconfig(__dirname);
for (const alias of Object.keys(tsconfig.config.compilerOptions.paths ?? {})) {
  const pattern = alias.replace(/[$.+]/g, '\\\\$&').replace('*', '(.*?)(?:\\\\.js)?');
  module.exports.moduleNameMapper[\`^\${pattern}$\`] = createPathsMatcher(tsconfig)(alias.replace('*', '$1'));
}
`;

export function jestModule(hasPaths: boolean): string {
  return JEST_CONFIG + (hasPaths ? FOLLOW_PATHS : '');
}

const JEST_CONFIG = `// Tests are compiled to CommonJS, whatever the package is, since jest needs a flag for anything else.
const babel = {
  configFile: false,
  babelrc: false,
  presets: [['@babel/preset-typescript', { allowDeclareFields: true }]],
  plugins: ['@babel/plugin-transform-modules-commonjs'],
};

module.exports = {
  roots: ['<rootDir>/generators'],
  testMatch: ['**/*.{test,check}.ts'],
  moduleFileExtensions: ['ts', 'js', 'mjs', 'cjs', 'json', 'node'],
  transform: { '\\\\.(ts|m?js)$': ['babel-jest', babel] },
  moduleNameMapper: { '^(\\\\.{1,2}/.*)\\\\.js$': ['$1.js', '$1'] },
};
`;

export const VITEST_CONFIG = `export default {
  resolve: { tsconfigPaths: true },
  test: { include: ['generators/**/*.{test,check}.ts'] },
};
`;

export const TSCONFIG = `{
  "compilerOptions": {
    "target": "ES2022",
    "module": "NodeNext",
    "types": ["node"],
    "strict": true,
    "skipLibCheck": true,
    "allowImportingTsExtensions": true,
    "noEmit": true
  },
  "include": ["cdk8s-derive.config.ts", "generators"]
}
`;

export const GITIGNORE = `node_modules/
.pnp.*
.yarn/install-state.gz
.yarn/unplugged/
*.key
*.kubeconfig
`;

export const KEEP_TARBALLS = `# No registry has these packages, so they are committed, whatever else ignores tarballs.
!*.tgz
`;

export const NPMRC = `# The lockfile names no registry, so it works on machines that use another one.
omit-lockfile-registry-resolved=true
`;

export interface ImageInstall {
  /** The files and folders that the command reads. */
  readonly files: readonly string[];
  readonly command: string;
}

export function dockerfile({ files, command }: ImageInstall, appFiles: readonly string[]): string {
  const copy = (paths: readonly string[]): string => paths.map((path) => `COPY ${path} ${path}\n`).join('');
  return `# The sidecar with this project's generators. It takes the arguments of cdk8s-derive.
# You need it only for "manifests --image", when generators use a program such as helm, or a native module.
ARG BASE=node:24-trixie-slim
FROM \${BASE}
# ssh refuses a user id that has no name. libnss-unknown gives one to each, so that any id will do.
RUN apt-get update \\
  && apt-get install -y --no-install-recommends ca-certificates git gnupg libnss-unknown openssh-client tini \\
  && rm -rf /var/lib/apt/lists/*

WORKDIR /app
${copy(files)}RUN ${command}
# The config, and all that it imports.
${copy(appFiles)}
USER 1000:1000
ENV PATH=/app/node_modules/.bin:$PATH
# This loads the config, so a file or package that is missing above fails the build and not the pod.
RUN cdk8s-derive manifests --image check --repo https://example.com/check.git > /dev/null
# As process 1, Node would not reap what a killed git leaves behind.
ENTRYPOINT ["tini", "--", "cdk8s-derive"]
CMD ["watch"]
`;
}
