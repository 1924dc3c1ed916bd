import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { endChild, ownedDirectory, spawnOwned, untilOutput } from './child.mjs';
import { startOnFreePort } from './free-port.mjs';
import { chosenProgram, condaPrefix, findProgram } from './programs.mjs';

const READY = /Ready to accept connections|Sentinel ID is/;

/**
 * The server to run: the one that REDIS_SERVER names (REDIS_SERVER=/path/to/redis-server, or valkey-server), else the
 * one on the PATH or installed by `npm test`, else `undefined`.
 */
export function findRedisServer() {
  return (
    chosenProgram('REDIS_SERVER') ??
    findProgram('redis-server', [join(condaPrefix('redis-server'), 'bin')]) ??
    findProgram('valkey-server')
  );
}

/**
 * Starts a private server on a free loopback port. It never outlives this process.
 *
 * @param {object} [options]
 * @param {string[] | ((port: number) => string[])} [options.args] More arguments; they override the defaults.
 * @param {string} [options.config] The text of its configuration file, as `--sentinel` needs.
 * @param {boolean} [options.durable] Log every write, so that `restart` brings back all that was acknowledged.
 * @returns {Promise<RedisServer>}
 */
export async function startRedis({ args = [], config = '', durable = false } = {}) {
  const program = findRedisServer();
  if (!program) throw new Error('Found no redis-server. "npm test" installs one, or set REDIS_SERVER to its path.');
  const persistence = durable ? ['--appendonly', 'yes', '--appendfsync', 'no'] : [];

  const argsFor = (port) => [...persistence, ...(typeof args === 'function' ? args(port) : args)];
  return startOnFreePort((port) => new RedisServer(program, port, config, argsFor(port)));
}

export class RedisServer {
  host = '127.0.0.1';
  #directory = ownedDirectory('redis');
  #program;
  #args;
  #child;

  constructor(program, port, config, args) {
    /** @type {number} */
    this.port = port;
    this.url = `redis://${this.host}:${port}`;
    const dir = this.#directory.path;
    const configFile = join(dir, 'redis.conf');
    writeFileSync(configFile, config);
    this.#program = program;
    this.#args = [configFile, '--bind', this.host, '--port', String(port), '--dir', dir, '--save', '', ...args];
  }

  /** Ends the server as a crash would, and keeps its files for `restart`. */
  async kill() {
    if (this.#child) await endChild(this.#child);
  }

  /** Starts it again on the same port and files, killing it first if it is running. */
  async restart() {
    await this.kill();
    this.#child = spawnOwned(this.#program, this.#args, { stdio: ['ignore', 'pipe', 'pipe'] });
    await untilOutput(this.#child, READY);
  }

  /** Stops it from running, with its sockets open. */
  freeze() {
    this.#child.kill('SIGSTOP');
  }

  thaw() {
    this.#child.kill('SIGCONT');
  }

  /** Ends it for good and removes its files. */
  async stop() {
    await this.kill();
    this.#directory.remove();
  }
}
