import { unescape } from 'node:querystring';
import type { CacheStore } from '../backends/generic/cache-store.js';
import { GenericBackend, SYSTEM } from '../backends/generic/generic-backend.js';
import { KEPT_OF_NAME } from '../backends/generic/layout.js';
import { CacheError } from '../errors.js';
import { Address } from '../policy/address.js';
import { storeOnExistingTable } from '../postgres/postgres-store.js';
import type { Connected, Versions } from './cache.js';
import { emptyNamespace } from './namespace.js';
import { UsageError } from './output.js';
import { MAX_SCANNED, type Sample } from './scan.js';

interface Target {
  readonly url: string;
  readonly table: string | undefined;
  readonly namespace: string;
  readonly timeout: number;
}

/** A key's record in any namespace. Not a tag's: invalidating one in a misspelt namespace makes its record. */
const KEY_RECORD = /^([^:]*):k:/;

export async function connectToPostgres({ url, table, namespace, timeout }: Target): Promise<Connected> {
  const store = storeFor(url, table);
  const backend = new GenericBackend({ ...SYSTEM, store, namespace, timeout, logger: { warn() {} } });
  await backend.opened();
  const { outageReason, layout, records } = backend;
  if (outageReason !== undefined) {
    await backend.close();
    throw new Error(`Could not connect to ${outageReason}.`);
  }

  async function sample(prefix: string, most = MAX_SCANNED): Promise<Sample> {
    const names: string[] = [];
    const pages = store.list!(prefix)[Symbol.asyncIterator]();
    while (names.length < most) {
      const page = await backend.connection.call(() => pages.next());
      if (page.done) return { records: names, isComplete: true };
      names.push(...page.value);
    }
    return { records: names, isComplete: false };
  }

  return {
    backend,

    readLock: (address) =>
      records.read(layout.key(address), ({ lock, token, now }) => {
        return lock && { leaseLeft: Math.ceil(lock.until - now.latest), overtaken: lock.fence !== token };
      }),

    async readVersions({ key }): Promise<Versions> {
      if (!(await records.read(layout.versions(key), ({ token }) => token))) return { versions: [], isComplete: true };
      const start = `${layout.key({ key, version: '' }).name}=`;
      const { records: names, isComplete } = await sample(start);
      // A name that was too long has lost its version to a digest.
      const named = names.filter((name) => !name.includes('%#', start.length)).map((name) => name.slice(start.length));
      const entries = await Promise.all(named.map((version) => backend.read(new Address(key, version))));
      return {
        versions: named.filter((_, index) => entries[index]).map((version) => unescape(version)),
        isComplete: isComplete && named.length === names.length && start.length <= KEPT_OF_NAME,
      };
    },

    async checkNamespace(): Promise<string[]> {
      if ((await sample(layout.prefixes(undefined)[0]!, 1)).records.length > 0) return [];
      const found = (await sample('')).records.flatMap((name) => KEY_RECORD.exec(name)?.[1] ?? []);
      const others = [...new Set(found)].map((other) => unescape(other));
      return [emptyNamespace(namespace, `in ${store.name}`, others)];
    },
  };
}

/** It makes no table: one of a misspelt name would take every change, and one of the operator's would shut the app out. */
function storeFor(url: string, table: string | undefined): CacheStore {
  try {
    return storeOnExistingTable(url, { table });
  } catch (error) {
    throw error instanceof CacheError ? new UsageError(error.message) : error;
  }
}
