import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

const addOns = [
  'http',
  'cache-manager',
  'postgres',
  'integrations/typeorm',
  'integrations/mikro-orm',
  'integrations/mongoose',
  'integrations/prisma',
];
/** The stateless helpers that add-ons share with the core. They cache through index.ts alone. */
const helpers = ['policy/checks.ts', 'support'];
const pure = ['policy', 'values', 'support', 'errors.ts'];
const backends = ['backends/redis', 'backends/generic'];
const core = ['nest', 'engine', ...backends, 'protocol', ...pure];
const libraries = ['@nestjs', '@opentelemetry', 'ioredis', 'rxjs'];

/** Each part of lib/, with the other parts and the `libraries` that it may import. .oxlintrc.json forbids cycles. */
const layers = [
  ['cli', ['index.ts', ...addOns, 'sql', ...core, 'ioredis', 'rxjs']],
  ...addOns.map((addOn) => [addOn, ['index.ts', ...helpers, 'reads', 'sql', 'integrations/shared', '@nestjs', 'rxjs']]),
  ['sql', ['index.ts', ...helpers, 'integrations/shared']],
  ['integrations/shared', helpers],
  ['reads', ['@nestjs']],
  ['index.ts', core],
  ['testing', [...core, '@nestjs', 'rxjs']],
  ['opentelemetry', [...core, '@nestjs', '@opentelemetry', 'rxjs']],
  ['nest', [...core, '@nestjs', 'rxjs']],
  ['engine', ['protocol', ...pure, 'rxjs']],
  ['backends/redis', ['protocol', ...pure, 'ioredis']],
  ['backends/generic', ['protocol', ...pure]],
  ['protocol', pure],
  ['policy', pure],
  ['values', pure],
  ['support', ['rxjs']],
  ['errors.ts', []],
];

/** The folders of lib/engine, lowest first. Each imports only from those before it, and none from the files beside them. */
const engineFolders = ['scope', 'common', 'fleet', 'admission', 'lookup', 'write', 'load', 'verify'];

function engineRules(folder, index) {
  const { rules } = layerRules(layers.find(([part]) => part === 'engine'));
  const [, { patterns }] = rules['no-restricted-imports'];
  const above = engineFolders.slice(index + 1).map((name) => `${name}/`);
  const upward = {
    regex: `^\\.\\./(${[...above, '[^/]+$'].join('|')})`,
    message: `lib/engine/${folder} may import only the folders below it: ${engineFolders.slice(0, index).join(', ')}.`,
  };
  return {
    files: [`lib/engine/${folder}/**`],
    rules: { 'no-restricted-imports': ['error', { patterns: [...patterns, upward] }] },
  };
}

function layerRules([part, allowed]) {
  const isFile = (name) => name.endsWith('.ts');
  const isForbidden = (name) => name !== part && !allowed.includes(name);
  const toRoot = isFile(part) ? '\\./' : '(\\.\\./)+';
  // A neighbour in backends/ or integrations/ is reached without that folder's name.
  const pathOf = (name) => (isFile(name) ? name.replace('.ts', '\\.js$') : `${name.replace(/^.+\//, '($&)?')}/`);
  const exceptAllowedFiles = allowed
    .filter(isFile)
    .map((name) => `(?!${pathOf(name)})`)
    .join('');
  const patterns = [
    ...layers
      .map(([name]) => name)
      .filter(isForbidden)
      .map((name) => `^${toRoot}${exceptAllowedFiles}${pathOf(name)}`),
    ...['nestjs-stampede', ...libraries].filter(isForbidden).map((name) => `^${name}(/|$)`),
  ].map((regex) => ({ regex, message: `lib/${part} may import only: ${allowed.join(', ') || 'nothing'}.` }));
  return {
    files: [isFile(part) ? `lib/${part}` : `lib/${part}/**`],
    rules: { 'no-restricted-imports': ['error', { patterns }] },
  };
}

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
      'no-restricted-syntax': [
        'error',
        {
          selector: 'TSImportType, ImportExpression[source.value=/^\\./]',
          message: 'Use an import declaration, which the checks of layers and cycles can see.',
        },
      ],
    },
  },
  // It loads an ORM's integration only for an app that has that ORM. See there, and peers.cts, for why in these ways.
  { files: ['lib/nest/known-orms.ts'], rules: { 'no-restricted-syntax': 'off' } },
  { files: ['lib/**/peers.cts'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  { files: ['demo/lab/public/**'], languageOptions: { globals: globals.browser } },
  { files: ['test/**'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
  layers.map(layerRules),
  engineFolders.map(engineRules),
);
