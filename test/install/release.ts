import { cpSync, existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import { run } from './run.js';

/** The two ways to get the package, as `npm install` takes them. */
export interface Release {
  tarball: string;
  git: string;
}

/** Commits and packs a copy of the working tree, since packing builds, and other tests are reading `dist`. */
export async function release(directory: string): Promise<Release> {
  const files = await run(projectRoot, ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of files.split('\0')) {
    if (file && existsSync(join(projectRoot, file))) cpSync(join(projectRoot, file), join(directory, file));
  }
  await run(directory, ['git', 'init']);
  await run(directory, ['git', 'add', '.']);
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgSign=false'];
  await run(directory, ['git', ...settings.flatMap((setting) => ['-c', setting]), 'commit', '--message', 'Release']);

  symlinkSync(join(projectRoot, 'node_modules'), join(directory, 'node_modules'));
  await run(directory, ['npm', 'pack']);
  const tarball = readdirSync(directory).find((file) => file.endsWith('.tgz'))!;
  return { tarball: join(directory, tarball), git: `git+${pathToFileURL(directory)}` };
}
