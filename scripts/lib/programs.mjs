import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const projectRoot = fileURLToPath(new URL('../..', import.meta.url));

/** Where `npm test` puts the conda-forge build of a package. */
export const condaPrefix = (name) => join(projectRoot, '.cache', name);

/** The path of the program `name` on the PATH or in one of `otherDirs`, else `undefined`. */
export function findProgram(name, otherDirs = []) {
  const dirs = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), ...otherDirs];
  return dirs.map((dir) => join(dir, name)).find(isProgram);
}

export function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
