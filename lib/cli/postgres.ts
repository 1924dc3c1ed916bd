import { unescape } from 'node:querystring';
import type { CacheStore } from '../backends/generic/cache-store.js';
import { GenericBackend, SYSTEM } from '../backends/generic/generic-backend.js';
import { KEPT_OF_NAME } from '../backends/generic/layout.js';
import { CacheError } from '../errors.js';
import { Address } from '../policy/address.js';
import { storeOnExistingTable } from '../postgres/postgres-store.js';
import type { Invocation } from './arguments.js';
import { type Connected, emptyNamespace, MAX_SCANNED, type Sample } from './cache.js';
import { UsageError } from './output.js';

/** A key's record in any namespace. Not a tag's: invalidating one in a misspelt namespace makes its record. */
const KEY_RECORD = /^([^:]*):k:/;

export async function connectToPostgres(url: string, { table, namespace, timeout }: Invocation): Promise<Connected> {
  const store = storeFor(url, table);
  const backend = new GenericBackend({ ...SYSTEM, store, namespace, timeout, logger: { warn() {} } });
  await backend.opened();
  const { outageReason, layout, records } = backend;
  if (outageReason !== undefined) {
    await backend.close();
    throw new Error(`Could not connect to ${outageReason}.`);
  }

  async function* pagesOf(prefix: string): AsyncGenerator<readonly string[]> {
    const pages = store.list!(prefix)[Symbol.asyncIterator]();
    for (let page; !(page = await backend.connection.call(() => pages.next())).done;) yield page.value;
  }

  async function sample(prefix: string, most = MAX_SCANNED): Promise<Sample> {
    const names: string[] = [];
    for await (const page of pagesOf(prefix)) {
      if (names.push(...page) >= most) return { names, isComplete: false };
    }
    return { names, isComplete: true };
  }

  const keyPrefix = layout.prefixes(undefined)[0]!;

  /** A name that was too long has lost its version to a digest, and its key is found only in its record. */
  async function addressIn(name: string): Promise<Address> {
    const [key = '', version = ''] = name.slice(keyPrefix.length).split('=');
    if (!name.includes('%#', keyPrefix.length)) return new Address(unescape(key), version);
    return new Address(await records.read({ name, guards: [] }, ({ owner }) => owner, true), '');
  }

  return {
    backend,

    readLock: (address) =>
      records.read(layout.key(address), ({ lock, token, now }) => {
        return lock && { leaseLeft: Math.ceil(lock.until - now.latest), overtaken: lock.fence !== token };
      }),

    mayHaveVersions: ({ key }) => records.read(layout.versions(key), ({ token }) => token !== undefined),

    async *listAddresses(): AsyncGenerator<Address[]> {
      for await (const page of pagesOf(keyPrefix)) yield await Promise.all(page.map(addressIn));
    },

    localTimeOf: (_tag, time) => Promise.resolve(backend.connection.serverClock.earliestLocal(time)),

    async listVersions({ key }): Promise<Sample> {
      const start = `${layout.key({ key, version: '' }).name}=`;
      const { names, isComplete } = await sample(start);
      // A name that was too long has lost its version to a digest.
      const named = names.filter((name) => !name.includes('%#', start.length)).map((name) => name.slice(start.length));
      return { names: named, isComplete: isComplete && named.length === names.length && start.length <= KEPT_OF_NAME };
    },

    async checkNamespace(): Promise<string[]> {
      if ((await sample(keyPrefix, 1)).names.length > 0) return [];
      const found = (await sample('')).names.flatMap((name) => KEY_RECORD.exec(name)?.[1] ?? []);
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
