import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

// Below the range that the system gives to outgoing connections, so that none takes a port while its server restarts.
// The same holds for the port 10,000 higher, which a Redis Cluster node uses too.
const FIRST_PORT = 10_000;
const PORT_COUNT = 10_000;
const MAX_ATTEMPTS = 100;
const MAX_STARTS = 5;

const handedOut = new Set();

/** A loopback port that nothing listens on, and that this process was not given before. */
export async function freePort() {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const port = FIRST_PORT + randomInt(PORT_COUNT);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    if (await canListen(port)) return port;
  }
  throw new Error(`Found no free port on 127.0.0.1 in ${MAX_ATTEMPTS} attempts.`);
}

/**
 * Starts the server that `make` gives for a free port.
 *
 * @template {{ restart(): Promise<void>, stop(): Promise<void> }} Server
 * @param {(port: number) => Server} make
 * @returns {Promise<Server>}
 */
export async function startOnFreePort(make) {
  for (let attempt = 1; ; attempt++) {
    const server = make(await freePort());
    try {
      await server.restart();
      return server;
    } catch (error) {
      await server.stop();
      // Another program can take a port between our look at it and the server's start.
      if (attempt === MAX_STARTS || !/Address (already )?in use/.test(error.message)) throw error;
    }
  }
}

function canListen(port) {
  return new Promise((resolve) => {
    const server = createServer();
    server.once('error', () => resolve(false));
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}
