// Builds the package twice: as ES modules for NestJS 12, and as CommonJS for NestJS 10 and 11 under jest.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const tscPath = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const tsc = (...flags) => execFileSync(process.execPath, [tscPath, ...flags], { stdio: 'inherit' });

tsc();
mkdirSync('dist/cjs', { recursive: true });
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
tsc('--noCheck', '--module', 'commonjs', '--moduleResolution', 'bundler', '--outDir', 'dist/cjs');
