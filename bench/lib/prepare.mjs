// Runs before anything is installed, so it imports no package.
import { join } from 'node:path';
import { installDependencies } from '../../scripts/lib/install.mjs';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import { build } from './build.mjs';

export function prepare() {
  installDependencies();
  installDependencies(join(projectRoot, 'bench'));
  build('build', 'lib', 'dist/esm/index.js');
}
