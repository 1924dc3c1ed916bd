import { type Address, unqualify } from '../policy/address.js';
import type { Invocation } from './arguments.js';
import type { Cache } from './cache.js';
import { detailsOf } from './inspect.js';
import { counted, duration, masked, type Report, table } from './output.js';
import { versionOf } from './versions.js';

/** An entry is judged with its value, so only so many are in memory at once. */
const READ_AT_ONCE = 16;

interface Listed {
  readonly key: string;
  readonly scope: string | undefined;
  readonly version: string | undefined;
  readonly state: string;
  readonly age?: number;
  readonly bytes?: number;
}

/** Shows the first entries that a scan comes upon, in every scope unless one is named. */
export async function list(cache: Cache, invocation: Invocation): Promise<Report> {
  const { mostListed, prefix } = invocation;
  const found: Listed[] = [];
  for await (const addresses of matching(cache, invocation)) {
    found.push(...(await Promise.all(addresses.map((address) => describe(cache, address)))).flat());
    if (found.length > mostListed) break;
  }
  const isComplete = found.length <= mostListed;
  const entries = found.slice(0, mostListed).sort((one, other) => sortKeyOf(one).localeCompare(sortKeyOf(other)));
  const rows = entries.map(({ key, scope, version, state, age, bytes }) => ({
    STATE: state,
    AGE: age === undefined ? undefined : duration(age),
    BYTES: bytes?.toString(),
    SCOPE: scope,
    KEY: key,
    VERSION: version,
  }));
  const none = prefix === undefined ? 'There are no entries.' : 'No key with that prefix has an entry.';
  const more = `There are more than ${counted(mostListed, 'entry', 'entries')}. Give a --prefix, or a higher --limit.`;
  return {
    data: { entries, isComplete },
    lines: rows.length > 0 ? table(rows) : [none],
    warnings: isComplete ? [] : [more],
  };
}

async function* matching(cache: Cache, { prefix = '', scope }: Invocation): AsyncGenerator<Address[]> {
  const seen = new Set<string>();
  const isWanted = ({ key, id }: Address): boolean => {
    const own = unqualify(key);
    const isInRange = own.name.startsWith(prefix) && (scope === undefined || scope === own.scope);
    return isInRange && !seen.has(id) && Boolean(seen.add(id));
  };
  for await (const page of cache.listAddresses(prefix)) {
    const wanted = page.filter(isWanted);
    while (wanted.length > 0) yield wanted.splice(0, READ_AT_ONCE);
  }
}

async function describe(cache: Cache, address: Address): Promise<Listed[]> {
  const entry = await cache.backend.read(address);
  if (!entry) return [];
  const details = await detailsOf(cache, entry);
  const { name, scope } = unqualify(address.key);
  const version = versionOf(address);
  const { age, bytes } = 'age' in details ? details : {};
  return [
    {
      key: masked(name),
      scope: scope && masked(scope),
      version: version && masked(version),
      state: details.state,
      age,
      bytes,
    },
  ];
}

function sortKeyOf({ key, scope, version }: Listed): string {
  return [key, scope, version].join(' ');
}
