// What the commands read of a key's records in Redis, beyond what a replica does. It writes nothing.
import { unescape } from 'node:querystring';
import { kindOfRecord, literal } from '../backends/redis/protocol/layout.js';
import { script } from '../backends/redis/protocol/script.js';
import type { RedisBackend } from '../backends/redis/redis-backend.js';
import { MGET } from '../backends/redis/transport/batcher.js';
import { scan } from '../backends/redis/transport/scan.js';
import { Address, addressOf } from '../policy/address.js';
import type { LockState, Versions } from './cache.js';
import { sample } from './scan.js';

/** The versions that `withSortOrders` and `asideOf` make, which are stored unescaped. */
const OWN_VERSION = /^\+([\w-]{43}$|[\w-]{8,}\+)/;

/** Gives the lock's remaining lease, and 1 if the fence that its load began under is still there. */
const lockState = script('lockState', {
  keys: ['lockKey', 'fenceKey'],
  args: [],
  step: `
  local lock, fence = read(lockKey, fenceKey)
  return { redis.call('PTTL', lockKey), lock and string.match(lock, ' (%w+)$') == fence and 1 or 0 }`,
});

/** Takes a version as a policy has it, or as `readVersions` gives it. */
export function addressWith(key: string, scope: string | undefined, version: string | undefined): Address {
  const address = addressOf(key, scope, version);
  return version !== undefined && OWN_VERSION.test(version) ? new Address(address.key, version) : address;
}

/** An address's version as `--version` takes it. */
export function versionOf({ version }: Address): string | undefined {
  return OWN_VERSION.test(version) ? version : unescape(version) || undefined;
}

export function readLock({ batcher, layout }: RedisBackend, address: Address): Promise<LockState | undefined> {
  return batcher.run(lockState, [layout.lock(address), layout.fence(address)], [], (reply) => {
    const [leaseLeft, isCurrent] = reply as [number, number];
    return leaseLeft > 0 ? { leaseLeft, overtaken: !isCurrent } : undefined;
  });
}

export function mayHaveVersions({ batcher, layout }: RedisBackend, { key }: Address): Promise<boolean> {
  return batcher.run(MGET, [layout.fence({ key, version: 'any' })], [], Boolean);
}

export async function* listAddresses({ layout, topology }: RedisBackend, prefix: string): AsyncGenerator<Address[]> {
  // With no scope the pattern takes in every scope.
  const pattern = layout.pattern({ scope: undefined, prefix });
  for (const { connection } of topology.masters()) {
    for await (const { keys } of scan((command) => connection.send(command), pattern)) {
      yield keys
        .filter((record) => kindOfRecord(record) === 'entry')
        .map((record) => new Address(layout.ownerOf(record), record.slice(record.lastIndexOf('}:e') + '}:e:'.length)));
    }
  }
}

export async function readVersions(backend: RedisBackend, address: Address): Promise<Versions> {
  if (!(await mayHaveVersions(backend, address))) return { versions: [], isComplete: true };

  const { layout, topology } = backend;
  const { key } = address;
  const start = `${layout.entry({ key, version: '' })}:`;
  const { records = [], isComplete = false } =
    (await sample(await topology.serverFor(start), `${literal(start)}*`)) ?? {};
  const named = [...new Set(records)]
    .filter((record) => layout.ownerOf(record) === key)
    .map((record) => record.slice(start.length));
  // An invalidation ends the entries of all versions, but leaves their records to expire.
  const areValid = await Promise.all(named.map(async (version) => !!(await backend.read(new Address(key, version)))));
  const versions = named.filter((_, index) => areValid[index]).map((version) => versionOf(new Address(key, version))!);
  return { versions: versions.sort(), isComplete };
}
