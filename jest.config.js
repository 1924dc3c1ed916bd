export default {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.spec.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1', '^(.*/peers)\\.cjs$': ['$1.cts', '$1.cjs'] },
  moduleFileExtensions: ['js', 'mjs', 'cjs', 'ts', 'cts', 'json', 'node'],
  // The source gets its class fields as the build gives them, and the tests' classes as a new app does.
  transform: {
    '/test/.+\\.ts$': ['ts-jest', { useESM: true, tsconfig: 'test/tsconfig.json' }],
    '\\.ts$': ['ts-jest', { useESM: true, tsconfig: 'tsconfig.json' }],
    '\\.cts$': ['ts-jest', { tsconfig: { module: 'commonjs', moduleResolution: 'bundler', isolatedModules: true } }],
  },
  testTimeout: 60_000,
  // Most of the time goes to waiting on other processes, so three workers suit even two cores.
  maxWorkers: 3,
  // A worker keeps the modules of every file that it has run, and slows down as they pile up.
  workerIdleMemoryLimit: '1GB',
};
