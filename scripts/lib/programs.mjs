import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const projectRoot = fileURLToPath(new URL('../..', import.meta.url));

/** Where `npm test` puts the conda-forge build of a package. */
export const condaPrefix = (name) => join(projectRoot, '.cache', name);

/** The path of the program `name` on the PATH or in one of `otherDirs`, else `undefined`. */
export function findProgram(name, otherDirs = []) {
  const dirs = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), ...otherDirs];
  return dirs.map((dir) => join(dir, name)).find(isProgram);
}

/** The program that the environment variable `setting` names, by path or by name; `undefined` if it is not set. */
export function chosenProgram(setting) {
  const chosen = process.env[setting];
  if (!chosen) return undefined;
  const path = isProgram(chosen) ? resolve(chosen) : findProgram(chosen);
  if (!path) throw new Error(`${setting} is "${chosen}", which is not a program. Give its path, or unset it.`);
  return path;
}

/** The browser that CHROMIUM names, else the one on the PATH or in macOS's applications, else `undefined`. */
export function findChromium() {
  return (
    chosenProgram('CHROMIUM') ??
    findProgram('chromium') ??
    ['/Applications/Chromium.app/Contents/MacOS/Chromium'].find(isProgram)
  );
}

function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
