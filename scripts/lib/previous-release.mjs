import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { projectRoot } from './programs.mjs';

/** Release 0.2.0. */
const COMMIT = 'ca9f0e00ad8037c6a35605f175914cdb01fb03b4';
const CACHE = join(projectRoot, '.cache');
const run = promisify(execFile);

let building;

/** The folder of the previous release's package, with its `dist/esm`. It is built from its commit when first asked for. */
export function previousRelease() {
  return (building ??= build(join(CACHE, `release-${COMMIT.slice(0, 7)}`)));
}

async function build(folder) {
  if (existsSync(folder)) return folder;
  mkdirSync(CACHE, { recursive: true });
  // Two of jest's workers may build at once, and neither must see the other's half.
  const scratch = mkdtempSync(`${folder}-`);
  try {
    const archive = [
      'archive',
      '--output',
      join(scratch, 'source.tar'),
      COMMIT,
      'lib',
      'package.json',
      'tsconfig.json',
    ];
    await run('git', archive, { cwd: projectRoot }).catch((cause) => {
      throw new Error(`Can't read the previous release, ${COMMIT}. A shallow clone needs "git fetch --unshallow".`, {
        cause,
      });
    });
    await run('tar', ['-xf', 'source.tar'], { cwd: scratch });
    const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
    await run(process.execPath, [tsc, '--noCheck', '--declaration', 'false'], { cwd: scratch });
    renameSync(scratch, folder);
  } catch (error) {
    rmSync(scratch, { recursive: true, force: true });
    if (!existsSync(folder)) throw error;
  }
  return folder;
}
