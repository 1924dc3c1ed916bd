import { execSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import { progress } from './terminal.mjs';

const changedAt = (...path) => statSync(join(projectRoot, ...path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Runs the npm script, unless its `output` is newer than everything in `sourceDir`. */
export function build(script, sourceDir, output) {
  const builtAt = changedAt(output);
  const sources = readdirSync(join(projectRoot, sourceDir), { recursive: true });
  if (sources.every((source) => changedAt(sourceDir, source) < builtAt)) return;
  progress(`npm run ${script}`);
  execSync(`npm run --silent ${script}`, { cwd: projectRoot, stdio: 'inherit' });
}
