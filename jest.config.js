const { availableParallelism } = require('node:os');

/** The tests that may start a process. All others are quick, and fail if they try. */
const SLOW = ['test/{cli,e2e,git}/**/*.test.ts', '**/*.slow.test.ts', 'examples/helm-release/*.test.ts'];

const shared = {
  roots: ['<rootDir>/src', '<rootDir>/test', '<rootDir>/examples'],
  testEnvironment: '<rootDir>/test/support/jest/environment.cjs',
  runtime: require.resolve('./test/support/jest/runtime.cjs'),
  transform: { '\\.ts$': ['ts-jest', { diagnostics: false }] },
  moduleNameMapper: {
    '^cdk8s-derive$': '<rootDir>/src/index.ts',
    '^cdk8s-derive/(generators|testing)$': '<rootDir>/src/$1/index.ts',
    // A lazy import() names the compiled file.
    '^(\\.{1,2}/.*)\\.js$': ['$1.js', '$1'],
  },
};

/** @type {import('jest').Config} */
module.exports = {
  // A slow machine is no failure, and a long run of the property tests takes as long as it was asked to.
  testTimeout: process.env.CDK8S_DERIVE_RUNS ? 86_400_000 : 900_000,
  // Slow tests spend much of their time waiting for servers, which take a gigabyte or two for each file.
  maxWorkers: process.env.CDK8S_DERIVE_QUICK ? '100%' : Math.min(availableParallelism() + 2, 6),
  // A scenario that waits for a core still polls, and so do its sidecar and its applier.
  maxConcurrency: Math.min(availableParallelism() + 1, 5),
  // A large worker takes longer to end than the half second after which jest kills it and warns of a leak.
  workerIdleMemoryLimit: '500MB',
  testSequencer: '<rootDir>/test/support/jest/sequencer.cjs',
  globalSetup: '<rootDir>/test/support/jest/set-up-run.ts',
  projects: [
    {
      ...shared,
      displayName: 'quick',
      testMatch: ['**/*.test.ts', ...SLOW.map((glob) => `!**/${glob}`)],
      testPathIgnorePatterns: ['/node_modules/', '/test/fixtures/'],
      setupFilesAfterEnv: ['<rootDir>/test/support/jest/no-child-processes.ts'],
    },
    {
      ...shared,
      displayName: 'slow',
      testMatch: SLOW.map((glob) => `<rootDir>/${glob}`),
      globalSetup: '<rootDir>/test/support/jest/install-programs.ts',
    },
  ],
};
