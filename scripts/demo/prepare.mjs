// Runs before anything is installed, so it imports no package.
import { execSync } from 'node:child_process';
import { installDependencies } from '../lib/install.mjs';
import { projectRoot } from '../lib/programs.mjs';

/** Installs what is missing, and builds the library and the sample app. */
export function prepareSampleApp() {
  installDependencies();
  console.log('Building the library and the sample app');
  execSync('npm run --silent build && npm run --silent build:app', { cwd: projectRoot, stdio: 'inherit' });
}
