import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

const above = (...folders) => folders.map((folder) => `**/${folder}/**`);
const entryPoints = [...above('testing', 'opentelemetry'), '**/index.js'];
const nest = [...entryPoints, ...above('nest'), '@nestjs/*'];
const stores = [...nest, ...above('stores'), 'ioredis'];
const engine = [...stores, ...above('engine'), 'rxjs'];

/** Imports point down the layers in CONTRIBUTING.md. */
const layer = (files, group) => ({
  files,
  rules: { 'no-restricted-imports': ['error', { patterns: [{ group, message: 'Imports point down the layers.' }] }] },
});

export default defineConfig(
  globalIgnores(['**/dist/', 'coverage/', '.cache/']),
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['lib/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      // A loader's own error reaches its callers untouched, whatever its type.
      '@typescript-eslint/only-throw-error': 'off',
      '@typescript-eslint/prefer-promise-reject-errors': 'off',
    },
  },
  { files: ['sample-app/lab/public/**'], languageOptions: { globals: globals.browser } },
  { files: ['test/**'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
  layer(['lib/nest/**'], [...entryPoints, 'ioredis']),
  layer(['lib/stores/redis/**'], [...nest, ...above('memory')]),
  layer(['lib/stores/memory/**'], [...nest, ...above('redis'), 'ioredis']),
  layer(['lib/engine/**'], stores),
  layer(['lib/policy/**', 'lib/values/**'], engine),
  layer(['lib/errors.ts'], ['*', './*']),
);
