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

export function testModule({ name, identifier }: Starter, suffix: string): string {
  return `import { expect, test } from '@jest/globals';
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

/** As jest would write it. Each version insists on its own link. */
export function snapshotFile(snapshot: string, jestMajor: number): string {
  const link = jestMajor < 30 ? 'https://goo.gl/fbAQLP' : 'https://jestjs.io/docs/snapshot-testing';
  const escaped = snapshot.replace(/[`\\]|\$\{/g, '\\$&');
  return `// Jest Snapshot v1, ${link}\n\nexports[\`${SNAPSHOT_TEST} 1\`] = \`\n"${escaped}"\n\`;\n`;
}

const FOLLOW_PATHS = `
const ts = require('typescript');
const { options } = ts.getParsedCommandLineOfConfigFile(\`\${__dirname}/tsconfig.json\`, {}, ts.sys);
const prefix = options.baseUrl ?? options.pathsBasePath;
Object.assign(module.exports.moduleNameMapper, require('ts-jest').pathsToModuleNameMapper(options.paths, { prefix }));
`;

export function jestModule(hasPaths: boolean): string {
  return JEST_CONFIG + (hasPaths ? FOLLOW_PATHS : '');
}

const JEST_CONFIG = `// Tests are compiled to CommonJS, whatever the package is, since jest needs a flag for anything else.
const tsconfig = { module: 'commonjs', isolatedModules: true, verbatimModuleSyntax: false };

module.exports = {
  roots: ['<rootDir>/generators'],
  testMatch: ['**/*.test.ts'],
  moduleFileExtensions: ['ts', 'js', 'mjs', 'cjs', 'json', 'node'],
  transform: { '\\\\.ts$': ['ts-jest', { tsconfig }] },
  moduleNameMapper: { '^(\\\\.{1,2}/.*)\\\\.js$': ['$1.js', '$1'] },
};
`;

export const TSCONFIG = `{
  "compilerOptions": {
    "target": "ES2022",
    "module": "Node16",
    "types": ["node"],
    "strict": true,
    "skipLibCheck": true,
    "noEmit": true
  },
  "include": ["cdk8s-derive.config.ts", "generators"]
}
`;

export const GITIGNORE = `node_modules/
*.key
*.kubeconfig
`;

export interface ImageInstall {
  /** A tarball or folder of the project that npm needs. */
  readonly copy?: string;
  readonly command: string;
}

export function dockerfile({ copy, command }: ImageInstall, appFiles: readonly string[]): string {
  return `# The sidecar with this project's generators. It takes the arguments of cdk8s-derive.
ARG BASE=node:24-trixie-slim
FROM \${BASE}
# ssh refuses a user id that has no name. libnss-unknown gives one to each, so that any id will do.
RUN apt-get update \\
  && apt-get install -y --no-install-recommends ca-certificates git gnupg libnss-unknown openssh-client tini \\
  && rm -rf /var/lib/apt/lists/*

WORKDIR /app
COPY package.json package-lock.json ./
${copy ? `COPY ${copy} ${copy}\n` : ''}RUN ${command}
# The config, and all that it imports.
${appFiles.map((path) => `COPY ${path} ${path}\n`).join('')}
USER 1000:1000
ENV PATH=/app/node_modules/.bin:$PATH
# This loads the config, so a file or package that is missing above fails the build and not the pod.
RUN cdk8s-derive manifests --image check --repo https://example.com/check.git > /dev/null
# As process 1, Node would not reap what a killed git leaves behind.
ENTRYPOINT ["tini", "--", "cdk8s-derive"]
CMD ["watch"]
`;
}
