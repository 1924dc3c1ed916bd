import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { CacheStats } from '../../lib/index.js';
import { spawnOwned, untilOutput } from '../../scripts/lib/child.mjs';
import { freePort } from '../../scripts/lib/free-port.mjs';
import { Gate } from '../support/gate.js';
import { usersEnvironment } from './run.js';

/** The apps' slow source. It answers each load with that load's number, once the gate is open. */
export class Database {
  loads = 0;
  gate = new Gate();
  readonly server = createServer(async (_request, response) => {
    const load = ++this.loads;
    await this.gate.passed;
    response.setHeader('connection', 'close').end(String(load));
  });

  async listen(): Promise<string> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }
}

/** One process of a built app. */
export class Replica {
  private constructor(
    readonly child: ChildProcess,
    private readonly url: string,
  ) {}

  static async start(cwd: string, settings: NodeJS.ProcessEnv): Promise<Replica> {
    const port = await freePort();
    const env = { ...usersEnvironment(), ...settings, PORT: String(port) };
    const child = spawnOwned(process.execPath, ['dist/main.js'], { cwd, env, stdio: 'pipe' });
    await untilOutput(child, /Listening/);
    return new Replica(child, `http://127.0.0.1:${port}`);
  }

  async get(path: string): Promise<string> {
    return (await fetch(this.url + path, { headers: { connection: 'close' } })).text();
  }

  async post(path: string, body: object = {}): Promise<string> {
    const headers = { 'content-type': 'application/json', connection: 'close' };
    return (await fetch(this.url + path, { method: 'POST', headers, body: JSON.stringify(body) })).text();
  }

  async misses(name: string): Promise<number | undefined> {
    const stats: CacheStats = JSON.parse(await this.get('/stats'));
    return stats.names[name]?.misses;
  }
}
