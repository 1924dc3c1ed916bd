import { execFileSync } from 'node:child_process';
import { chownSync, existsSync, readdirSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { endChild, ownedDirectory, spawnOwned, untilOutput } from './child.mjs';
import { freePort } from './free-port.mjs';
import { chosenProgram, condaPrefix, findProgram } from './programs.mjs';

// Debian and Homebrew keep the server off the PATH, in a folder named for its version.
const VERSIONED = { '/usr/lib/postgresql': /^\d/, '/opt/homebrew/opt': /^postgresql/, '/usr/local/opt': /^postgresql/ };
const NOBODY = 65534;

/** The server that POSTGRES_SERVER names, else the one on the PATH or installed by `npm test`, else `undefined`. */
export function findPostgresServer() {
  const prefixes = Object.entries(VERSIONED)
    .filter(([dir]) => existsSync(dir))
    .flatMap(([dir, pattern]) => readdirSync(dir).flatMap((name) => (pattern.test(name) ? join(dir, name) : [])));
  const dirs = [...prefixes, condaPrefix('postgresql')].map((prefix) => join(prefix, 'bin'));
  return chosenProgram('POSTGRES_SERVER') ?? findProgram('postgres', dirs);
}

/** Starts a private, empty PostgreSQL on a free loopback port, for tests that need more sessions than PGlite's one. */
export async function startPostgres() {
  const program = findPostgresServer();
  if (!program) throw new Error('Found no PostgreSQL. "npm test" installs one, or set POSTGRES_SERVER to its path.');
  const { path, remove } = ownedDirectory('postgres');
  // PostgreSQL refuses to run as root. Its messages are read below, so they must be in English.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  const options = { ...user, cwd: path, env: { ...process.env, LC_ALL: 'C' }, stdio: ['ignore', 'pipe', 'pipe'] };
  if (user) chownSync(path, user.uid, user.gid);

  const initdb = join(dirname(realpathSync(program)), 'initdb');
  execFileSync(initdb, ['-D', path, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-sync'], options);
  const port = await freePort();
  const child = spawnOwned(program, ['-D', path, '-h', '127.0.0.1', '-p', String(port), '-k', '', '-F'], options);
  await untilOutput(child, /ready to accept connections/);

  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    async stop() {
      await endChild(child, 'SIGQUIT');
      remove();
    },
  };
}
