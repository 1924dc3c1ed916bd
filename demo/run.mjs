// Installs what is missing, builds, and runs the program in the folder that is named first. It imports no package.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { projectRoot } from '../scripts/lib/programs.mjs';
import { installDemoPackages } from './install.mjs';

/** Checking types would take most of the time, and needs the ORMs' packages. */
const TSC = [
  'node_modules/typescript/bin/tsc',
  '--noCheck',
  '--noResolve',
  '--types',
  'null',
  '--declaration',
  'false',
];
const compile = (project) => promisify(execFile)(process.execPath, [...TSC, '-p', project], { cwd: projectRoot });

const [program] = process.argv.splice(2, 1);

installDemoPackages();
console.log('Building the library and the sample app');
await Promise.all([compile('.'), compile('demo')]);
await import(`./${program}/main.mjs`);
