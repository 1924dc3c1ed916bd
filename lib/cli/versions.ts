// A key's versions, as `--version` takes and shows them.
import { unescape } from 'node:querystring';
import { Address, addressOf } from '../policy/address.js';
import type { Connected, Sample } from './cache.js';

/** The versions that `withSortOrders` and `asideOf` make, which are stored unescaped. */
const OWN_VERSION = /^\+([\w-]{43}$|[\w-]{8,}\+)/;

/** Takes a version as a policy has it, or as `readVersions` gives it. */
export function addressWith(key: string, scope: string | undefined, version: string | undefined): Address {
  const address = addressOf(key, scope, version);
  return version !== undefined && OWN_VERSION.test(version) ? new Address(address.key, version) : address;
}

/** An address's version as `--version` takes it. */
export function versionOf({ version }: Address): string | undefined {
  return OWN_VERSION.test(version) ? version : unescape(version) || undefined;
}

/** Those under which the key has an entry. */
export async function readVersions(cache: Connected, address: Address): Promise<Sample> {
  if (!(await cache.mayHaveVersions(address))) return { names: [], isComplete: true };
  const { names, isComplete } = await cache.listVersions(address);
  const addresses = names.map((version) => new Address(address.key, version));
  // An invalidation ends the entries of all versions, but leaves their records to expire.
  const areValid = await Promise.all(addresses.map((one) => cache.backend.read(one).then(Boolean)));
  const valid = addresses.filter((_, index) => areValid[index]);
  return { names: valid.map((one) => versionOf(one)!).sort(), isComplete };
}
