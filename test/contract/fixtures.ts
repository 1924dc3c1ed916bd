import { nonce } from '../../lib/engine/nonce.js';
import type { CacheStore, ClaimRequest, Draft, Notice } from '../../lib/engine/store.js';
import { addressOf } from '../../lib/policy/address.js';
import { RedisStore } from '../../lib/stores/redis/redis-store.js';
import { redisTarget } from '../../lib/stores/redis/target.js';
import { until } from '../support/gate.js';

/** Outlasts any test. */
export const LONG = 100_000;
export const PLAIN = addressOf('k', undefined, undefined);
export const V1 = addressOf('k', undefined, '1');
export const V2 = addressOf('k', undefined, '2');
export const OTHER = addressOf('other', undefined, undefined);

export function redisStore(redis: unknown, namespace: string, quorum: unknown[] = []): RedisStore {
  const targetOf = (server: unknown) => redisTarget(server, 'redis', 'test')!;
  return new RedisStore({ target: targetOf(redis), quorum: quorum.map(targetOf), namespace, timeout: LONG });
}

export function draftOf(text: string, fields?: Partial<Draft>): Draft {
  return { id: nonce(), text, ttl: LONG, staleWhileRevalidate: 0, staleIfError: 0, delta: 1, stamps: [], ...fields };
}

/** A process's view of a store, with short words for what the tests do all the time. */
export class Client {
  readonly notices: Notice[] = [];

  constructor(readonly store: CacheStore) {}

  async open(): Promise<this> {
    await this.store.opened();
    this.store.listen((notice) => this.notices.push(notice));
    return this;
  }

  claim(address = PLAIN, request?: Partial<ClaimRequest>) {
    return this.store.claim(address, {
      token: nonce(),
      replaces: '',
      lease: LONG,
      keepFor: LONG,
      force: false,
      ...request,
    });
  }

  /** Claims, and must be granted. */
  async lease(address = PLAIN, request?: Partial<ClaimRequest>) {
    const token = nonce();
    const claim = await this.claim(address, { token, ...request });
    if (claim.kind !== 'granted') throw new Error(`The claim gave "${claim.kind}"`);
    return {
      token,
      fence: claim.fence,
      commit: (draft = draftOf('loaded')) => this.store.commit(address, token, claim.fence, draft),
      release: (ending: Parameters<CacheStore['release']>[3]) =>
        this.store.release(address, token, claim.fence, ending),
      renew: (lease: number) => this.store.renew(address, token, lease),
    };
  }

  /** Stores an entry as a load does, and gives its id. */
  async load(address = PLAIN, text = 'loaded', fields?: Partial<Draft>): Promise<string> {
    const draft = draftOf(text, fields);
    expect(await (await this.lease(address, { replaces: '*' })).commit(draft)).toBe(true);
    return draft.id;
  }

  async text(address = PLAIN): Promise<string | undefined> {
    return (await this.store.read(address))?.text;
  }

  /** All that this client has heard of what `sender` did to the key "k". A tag of that name follows on the same path. */
  async heardFrom(sender: Client): Promise<Notice[]> {
    const isLast = (notice: Notice) => notice.kind === 'tag' && notice.tag === 'k';
    await sender.store.invalidateTag('k');
    await until(() => this.notices.some(isLast));
    return this.notices.splice(0).filter((notice) => !isLast(notice));
  }
}

/** Two processes on one empty namespace. They are replaced before each test. */
export interface Pair {
  a: Client;
  b: Client;
}
