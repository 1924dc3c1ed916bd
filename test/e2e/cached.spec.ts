import { HttpException, NotFoundException } from '@nestjs/common';
import { Cached, LoadSignal, LoadTimeoutError } from '../../lib/index.js';
import { Gate } from '../support/gate.js';
import { boot, bootWith } from './app.js';

describe('@Cached', () => {
  it('G1: runs the method once for 1,000 calls at once', async () => {
    class Report {
      loads = 0;
      @Cached() async build() {
        return ++this.loads;
      }
    }
    const { service } = await bootWith(Report);

    const results = await Promise.all(Array.from({ length: 1000 }, () => service.build()));

    expect(new Set(results)).toEqual(new Set([1]));
    expect(await service.build()).toBe(1);
  });

  it('caches both methods when one calls the other through this', async () => {
    class Prices {
      loaded: string[] = [];
      @Cached() async net(id: number) {
        this.loaded.push('net');
        return id * 100;
      }
      @Cached() async gross(id: number) {
        this.loaded.push('gross');
        return (await this.net(id)) * 2;
      }
    }
    const { service } = await bootWith(Prices);

    expect([await service.gross(1), await service.gross(1), await service.net(1)]).toEqual([200, 200, 100]);
    expect(service.loaded).toEqual(['gross', 'net']);
  });

  it('keeps apart two classes that inherit one method', async () => {
    abstract class Animals {
      abstract sound: string;
      @Cached() async findAll() {
        return [this.sound];
      }
    }
    class Cats extends Animals {
      sound = 'meow';
    }
    class Dogs extends Animals {
      sound = 'woof';
    }
    const { app, cache } = await boot({}, { providers: [Cats, Dogs] });

    expect([await app.get(Cats).findAll(), await app.get(Dogs).findAll()]).toEqual([['meow'], ['woof']]);
    expect([await cache.get('Cats.findAll()'), await cache.get('Dogs.findAll()')]).toEqual([['meow'], ['woof']]);
  });

  it('gives an override and the method it calls through super an entry each', async () => {
    class Base {
      @Cached({ timeout: '5s' }) async find(id: number) {
        return `row ${id}`;
      }
    }
    class Derived extends Base {
      @Cached({ timeout: '5s' }) override async find(id: number) {
        return `${await super.find(id)}, decorated`;
      }
    }
    const { service, cache } = await bootWith(Derived, { defaults: { maxConcurrentLoads: 1 } });

    expect(await service.find(1)).toBe('row 1, decorated');
    expect(await cache.get(cache.keyOf(service, service.find, 1))).toBe('row 1, decorated');
    expect(await cache.get(cache.keyOf(service, Base.prototype.find, 1))).toBe('row 1');
  });

  it('gives option functions the instance, the arguments and the value', async () => {
    class Users {
      region = 'eu';
      loads = 0;
      @Cached({
        key(id) {
          return `${this.region}:${id}`;
        },
        when(id) {
          return id > 0 && this.region === 'eu';
        },
        tags(id) {
          return [`${this.region}:user:${id}`];
        },
        resultTags(user, id) {
          return [`${this.region}:${user.team}:${id}`];
        },
        ttl(user, id) {
          return this.region && user.team && id === 2 ? 0 : '1m';
        },
      })
      async find(id: number) {
        return { id, team: 'red', load: ++this.loads };
      }
    }
    const { service, cache } = await bootWith(Users);
    const loadOf = async (id: number) => (await service.find(id)).load;

    expect([await loadOf(1), await loadOf(1), await cache.get('eu:1')]).toEqual([
      1,
      1,
      { id: 1, team: 'red', load: 1 },
    ]);
    await cache.invalidateTags(['eu:user:1']);
    expect(await loadOf(1)).toBe(2);
    await cache.invalidateTags(['eu:red:1']);
    expect(await loadOf(1)).toBe(3);
    expect([await loadOf(0), await loadOf(0), await loadOf(2), await loadOf(2)]).toEqual([4, 5, 6, 7]);
  });

  it('turns what an option function or the method throws at once into a rejection', async () => {
    const mistake = new Error('mistake');
    const fail = (): never => {
      throw mistake;
    };
    class Faulty {
      @Cached({ key: fail }) async badKey() {}
      @Cached({ when: fail }) async badWhen() {}
      @Cached() badBody(): Promise<void> {
        return fail();
      }
    }
    const { service } = await bootWith(Faulty);

    for (const result of [service.badKey(), service.badWhen(), service.badBody()]) {
      await expect(result).rejects.toBe(mistake);
    }
  });

  it('counts under Class.method, or the name it is given', async () => {
    class Shop {
      @Cached() async plain() {}
      @Cached({ name: 'pool' }) async named() {}
    }
    const { service, cache } = await bootWith(Shop);

    await Promise.all([service.plain(), service.named(), cache.getOrSet('key', () => 1)]);

    expect(Object.keys(cache.stats().names).sort()).toEqual(['Shop.plain', 'default', 'pool']);
  });
});

describe('the default isFailure', () => {
  it.each([
    ['a 404', new NotFoundException(), false],
    ['a 400', new HttpException('', 400), false],
    ['a 408', new HttpException('', 408), true],
    ['a 429', new HttpException('', 429), true],
    ['a 500', new HttpException('', 500), true],
    ['an error that only looks like a 404', Object.assign(new Error(), { status: 404 }), true],
  ])('for %s', async (_, error, servesStale) => {
    const { cache } = await boot({ defaults: { staleIfError: '1h' } });
    await cache.set('key', 'old');
    await cache.markStale('key');

    const result = await cache.getOrSet('key', () => Promise.reject(error)).catch((thrown) => thrown);

    expect(result).toBe(servesStale ? 'old' : error);
  });
});

describe('@LoadSignal', () => {
  class Rates {
    signals: (AbortSignal | undefined)[] = [];
    @Cached({ when: (day) => day !== 'live' })
    async on(day: string, @LoadSignal() signal?: AbortSignal, precision?: number) {
      this.signals.push(signal);
      return [day, precision];
    }
    @Cached({ timeout: 20 }) never(@LoadSignal() signal?: AbortSignal) {
      this.signals.push(signal);
      return new Gate().passed;
    }
  }

  it('aborts at the timeout, with an error that names the method and the option', async () => {
    const { service } = await bootWith(Rates);

    const error = await service.never().catch((thrown) => thrown);

    expect(error).toBeInstanceOf(LoadTimeoutError);
    expect(error.message).toMatch(/Rates\.never.*"timeout"/);
    expect(service.signals[0]?.aborted).toBe(true);
  });

  it("is no part of the key, and one caller's signal can't abort a load that others share", async () => {
    const { service } = await bootWith(Rates);

    expect(await service.on('monday', AbortSignal.abort(), 2)).toEqual(['monday', 2]);
    expect(await service.on('monday', undefined, 2)).toEqual(['monday', 2]);
    expect(service.signals.map((signal) => signal?.aborted)).toEqual([false]);
  });

  it("is there when the call goes straight through, where it is the caller's if one was given", async () => {
    const { service } = await bootWith(Rates);

    await service.on('live');
    await service.on('live', AbortSignal.abort());

    expect(service.signals.map((signal) => signal?.aborted)).toEqual([false, true]);
  });
});
