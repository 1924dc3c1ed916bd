import { LRUCache } from 'lru-cache';
import { CacheUnavailableError } from '../../errors.js';
import { nonce } from '../../support/nonce.js';
import type { StoreRecord } from './cache-store.js';
import type { Place } from './layout.js';
import { CacheRecord, holdsEntry } from './record.js';
import type { StoreConnection } from './store-connection.js';

/** Each lost compare-and-set is another process's success, so only a broken store uses these up. */
const MAX_ATTEMPTS = 100;
/** A record with nothing in it is kept for this long. */
const TOMBSTONE_TTL = 2000;
/** A guard is kept this much longer than it must be, so that few writes have to extend it. */
const GUARD_SPARE = 600_000;
const MAX_GUESSES = 2000;

/** Looks at a record and may change it. It runs again whenever another process's write comes first. */
export type Step<T> = (record: CacheRecord, guards: Guards) => T;

interface Guards {
  /** Their tokens now. */
  readonly tokens: readonly (string | undefined)[];
  /** The record's entry as it was stored, even if a guard has ended it, and the tokens that it was stored under. */
  readonly stored: Pick<CacheRecord, 'entry' | 'under'>;
}

interface Update {
  readonly place: Place;
  readonly step: Step<unknown>;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
}

type Found = StoreRecord | undefined;

/** Reads records, and changes each atomically by compare-and-set. */
export class Records {
  /** By name, the updates that wait for the one under way. They then share one read and one write, in their order. */
  private readonly waiting = new Map<string, Update[]>();
  /** Records without an entry, as last seen. Trying a write on one saves a miss two reads, and a wrong guess just fails. */
  private readonly guesses = new LRUCache<string, { readonly found: Found }>({ max: MAX_GUESSES });

  constructor(private readonly connection: StoreConnection) {}

  /** With `isHeadEnough` the entry may lack its text. */
  read<T>(place: Place, look: (record: CacheRecord) => T, isHeadEnough = false): Promise<T> {
    const { name, guards } = place;
    if (guards.length > 0) return this.fetch(place, isHeadEnough).then((found) => look(this.open(found).record));
    return this.connection.read(name, isHeadEnough).then((found) => {
      const record = new CacheRecord(found?.value, this.connection.now());
      if (!found) this.guesses.set(name, { found });
      return look(record);
    });
  }

  update<T>(place: Place, step: Step<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const waiting = this.waiting.get(place.name);
      if (waiting) return void waiting.push({ place, step, resolve, reject });
      this.waiting.set(place.name, [{ place, step, resolve, reject }]);
      void this.drain(place.name);
    });
  }

  private async drain(name: string): Promise<void> {
    const waiting = this.waiting.get(name)!;
    while (waiting.length > 0) {
      const { place } = waiting[0]!;
      // A record that was listed is opened without its guards, so a clear shares nothing with the others.
      const end = waiting.findIndex((update) => update.place.owner !== place.owner);
      const updates = waiting.splice(0, end < 0 ? Infinity : end);
      try {
        const results = await this.apply(place, updates);
        updates.forEach(({ resolve }, index) => resolve(results[index] as never));
      } catch (error) {
        for (const { reject } of updates) reject(error);
      }
    }
    this.waiting.delete(name);
  }

  private async apply(place: Place, updates: readonly Update[]): Promise<unknown[]> {
    let known = place.guards.length === 0 ? this.guesses.get(place.name) : undefined;
    let isContested = false;
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const isGuess = known !== undefined;
      const found = known ? [known.found] : await this.fetch(place);
      known = undefined;
      const [old] = found;
      const { record, guards, guardedUntil } = this.open(found);
      record.isContested = isContested;
      const results = updates.map(({ step }) => step(record, guards));
      // With no record there is no fence to remove, and no write on its way that could bring an entry.
      if (!record.isChanged || (!old && record.until <= 0)) {
        if (isGuess) continue;
        this.guesses.delete(place.name);
        return results;
      }
      if (record.guardedUntil > guardedUntil) {
        await this.keepGuards(place, record.guardedUntil - record.now.earliest);
      } else if (!old && record.entry) {
        // "No record" is the one state that comes back, so no entry is written on the strength of it: 1. a write is
        // held up on its way; 2. the key is deleted; 3. the store evicts the tombstone; 4. the write arrives.
        const tombstone = await this.write(place, old, new CacheRecord(undefined, record.now));
        if (!tombstone) isContested = true;
        else if (place.guards.length === 0) known = { found: tombstone };
      } else if (await this.write(place, old, record)) {
        return results;
      } else {
        isContested = true;
      }
    }
    throw new CacheUnavailableError(`${this.connection.name} refused ${MAX_ATTEMPTS} writes of one record in a row`);
  }

  private fetch({ name, guards }: Place, isHeadEnough = false): Promise<Found[]> {
    return Promise.all([
      this.connection.read(name, isHeadEnough),
      ...guards.map((guard) => this.connection.read(guard.name)),
    ]);
  }

  /** Takes a record and then its guards. */
  private open([found, ...foundGuards]: Found[]): { record: CacheRecord; guards: Guards; guardedUntil: number } {
    const now = this.connection.now();
    const record = new CacheRecord(found?.value, now);
    const stored = { entry: record.entry, under: record.under };
    if (foundGuards.length === 0) return { record, guards: { tokens: [], stored }, guardedUntil: Infinity };
    const guards = foundGuards.map((guard) => new CacheRecord(guard?.value, now));
    const tokens = guards.map(({ token }) => token);
    const under = tokens.join(' ');
    if (record.under !== under) record.replace(undefined);
    record.under = under;
    record.isChanged = false;
    return { record, guards: { tokens, stored }, guardedUntil: Math.min(...guards.map((guard) => guard.tokenUntil)) };
  }

  private keepGuards({ guards }: Place, keepFor: number): Promise<unknown> {
    return Promise.all(guards.map((guard) => this.update(guard, (record) => record.keepToken(keepFor, GUARD_SPARE))));
  }

  /** Gives what it wrote, unless another write came first. */
  private async write({ name, owner }: Place, old: Found, record: CacheRecord): Promise<Found> {
    record.owner = owner ?? record.owner;
    let value = record.toText();
    if (!this.connection.hasRoomFor(value)) {
      // As if the store had evicted it at once.
      record.entry = undefined;
      value = record.toText();
    }
    const ttl = Math.ceil(Math.max(record.until - record.now.earliest, TOMBSTONE_TTL));
    const written = { key: name, value, version: nonce(), expected: old?.version, ttl };
    this.guesses.delete(name);
    if (!(await this.connection.write(written))) return undefined;
    if (record.lock && !holdsEntry(value)) this.guesses.set(name, { found: written });
    return written;
  }
}
