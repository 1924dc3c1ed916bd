// A child process: PostgreSQL in WebAssembly, held in memory, on a free loopback port. It sends its parent the URL.
import { PGlite } from '@electric-sql/pglite';
import { PGLiteSocketServer } from '@electric-sql/pglite-socket';

process.once('disconnect', () => process.exit());

const server = new PGLiteSocketServer({ db: await PGlite.create(), host: '127.0.0.1', port: 0, maxConnections: 100 });
await server.start();
process.send?.(`postgres://postgres@${server.getServerConn()}/postgres`);
