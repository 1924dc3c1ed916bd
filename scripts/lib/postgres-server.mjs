import { execFileSync, spawnSync } from 'node:child_process';
import { chownSync, existsSync, readdirSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { atExit, endChild, ownedDirectory, spawnOwned, untilOutput } from './child.mjs';
import { startOnFreePort } from './free-port.mjs';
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

/** What `ensurePrograms` needs to install it. */
export const POSTGRES = {
  name: 'PostgreSQL',
  find: findPostgresServer,
  setting: 'POSTGRES_SERVER',
  packages: { debian: 'postgresql', conda: 'postgresql', brew: 'postgresql@17' },
};

/** A directory for a server that refuses to run as root, and the options that spawn it there. */
export function unprivilegedDirectory(name) {
  const { path, remove } = ownedDirectory(name);
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(path, user.uid, user.gid);
  // The server's messages are read, so they must be in English.
  const options = { ...user, cwd: path, env: { ...process.env, LC_ALL: 'C' }, stdio: ['ignore', 'pipe', 'pipe'] };
  return { path, remove, options };
}

/**
 * Starts a private, empty PostgreSQL on a free loopback port. The role `postgres` needs no password; others do.
 *
 * @param {object} [options]
 * @param {Record<string, string | number>} [options.settings] As in postgresql.conf.
 * @returns {Promise<PostgresServer>}
 */
export async function startPostgres({ settings = {} } = {}) {
  const program = findPostgresServer();
  if (!program) throw new Error('Found no PostgreSQL. "npm test" installs one, or set POSTGRES_SERVER to its path.');
  return startOnFreePort((port) => new PostgresServer(program, port, settings));
}

export class PostgresServer {
  host = '127.0.0.1';
  #directory = unprivilegedDirectory('postgres');
  #program;
  #args;
  #child;
  #frozen = [];
  #callOffThaw = () => {};

  constructor(program, port, settings) {
    /** @type {number} */
    this.port = port;
    this.url = `postgres://postgres@${this.host}:${port}/postgres`;
    const { path, options } = this.#directory;
    const initdb = join(dirname(realpathSync(program)), 'initdb');
    execFileSync(initdb, ['-D', path, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-sync'], options);
    writeFileSync(join(path, 'pg_hba.conf'), 'host all postgres all trust\nhost all all all scram-sha-256\n');
    this.#program = program;
    const overrides = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    this.#args = ['-D', path, '-h', this.host, '-p', String(port), '-k', '', '-F', ...overrides];
  }

  /** Ends the server as a crash would, so that `restart` finds its unlogged tables empty. */
  async kill() {
    if (!this.#child) return;
    this.freeze();
    for (const pid of this.#frozen.splice(1)) signal(pid, 'SIGKILL');
    // Unlike SIGKILL, this lets the parent give its shared memory back to the system. It saves nothing.
    const ended = endChild(this.#child, 'SIGQUIT');
    this.thaw();
    await ended;
    this.#child = undefined;
  }

  /** Ends it in good order, as for maintenance, so that `restart` finds every row. */
  async shutDown() {
    await endChild(this.#child, 'SIGINT');
    this.#child = undefined;
  }

  /** Starts it again on the same port and files, killing it first if it is running. */
  async restart() {
    await this.kill();
    this.#child = spawnOwned(this.#program, this.#args, this.#directory.options);
    await untilOutput(this.#child, /ready to accept connections/);
  }

  /** Stops all its processes from running, with their sockets open. */
  freeze() {
    this.#callOffThaw();
    // The parent first, so that it starts no more. Each child leads a process group of its own.
    this.#child.kill('SIGSTOP');
    const children = spawnSync('pgrep', ['-P', String(this.#child.pid)], { encoding: 'utf8' });
    if (children.error) throw children.error;
    this.#frozen = [this.#child.pid, ...(children.stdout.match(/\d+/g) ?? []).map(Number)];
    this.#callOffThaw = atExit('kill -CONT $0', this.#frozen.join(' '));
    for (const pid of this.#frozen) signal(pid, 'SIGSTOP');
  }

  thaw() {
    for (const pid of this.#frozen.splice(0)) signal(pid, 'SIGCONT');
    this.#callOffThaw();
  }

  /** Ends it for good and removes its files. */
  async stop() {
    await this.kill();
    this.#directory.remove();
  }
}

function signal(pid, name) {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}
