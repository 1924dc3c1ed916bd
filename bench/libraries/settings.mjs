// The peers get nestjs-stampede's defaults wherever they have a like setting.
export const LOCAL_ENTRIES = 10_000;
export const REDIS_TIMEOUT_MS = 500;

/** One tag for the entry alone, one for a tenth of the entries, one for all. */
export const tagsOf = (key) => [key, `shelf:${key.at(-1)}`, 'products'];

/** Resolves once an ioredis client has connected. A `PING` could time out while many processes are starting. */
export const connected = (client) => new Promise((resolve) => client.once('ready', () => resolve(client)));

/**
 * For the peers that take an ioredis client. A command timeout costs a timer a command, and with auto-pipelining it
 * starts late: only once the pipeline ahead has ended.
 */
export const ioredisOptions = ({ guarded, pipelined = !guarded } = {}) => ({
  enableAutoPipelining: pipelined,
  commandTimeout: guarded ? REDIS_TIMEOUT_MS : undefined,
});
