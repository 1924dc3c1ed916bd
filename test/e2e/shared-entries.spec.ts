import { Inject, Injectable, Logger, type Provider, Scope } from '@nestjs/common';
import { Cached } from '../../lib/index.js';
import { boot, warnings } from './app.js';

let loads = 0;
beforeEach(() => void (loads = 0));

class Client {
  readonly logger = new Logger(`Client ${Math.random()}`);

  constructor(public settings: any) {}

  @Cached() async find() {
    loads++;
    return this.settings.region;
  }
}

const factories = (...made: object[]): Provider[] =>
  made.map((instance, index) => ({ provide: `client ${index}`, useFactory: () => instance }));

describe('instances of one class with default keys', () => {
  class Hidden {
    readonly #url: string;

    constructor(url: string) {
      this.#url = url;
    }

    @Cached() async find() {
      return this.#url;
    }
  }

  it.each<[string, (secret: string) => object, RegExp]>([
    ['data', (region) => new Client({ region }), /Client\.find: .* field "settings".* a "key"/],
    ['what a function has captured', (region) => new Client(() => region), /field "settings"/],
    ["a field's private state", (region) => new Client(new Hidden(region)), /field "settings"/],
    ['their own private state', (region) => new Hidden(region), /Hidden\.find: .* private state/],
  ])('stop the boot if they differ in %s, and show nothing of it', async (_, make, message) => {
    const error = await boot({}, { providers: factories(make('secret a'), make('secret b')) }).catch(
      (thrown) => thrown,
    );

    expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringMatching(message) });
    expect(error.message).not.toContain('secret');
  });

  @Injectable({ scope: Scope.TRANSIENT })
  class Regional {
    @Cached() async find() {}
  }

  it.each<[string, Provider[]]>([
    ['class', [Regional]],
    ['factory', [{ provide: Regional, useFactory: () => new Regional(), scope: Scope.TRANSIENT }]],
  ])('stop the boot if a transient %s makes them', async (_, providers) => {
    class Consumer {
      constructor(@Inject(Regional) readonly client: Regional) {}
    }

    await expect(boot({}, { providers: [...providers, Consumer] })).rejects.toThrow(
      /Regional.find: .*transient.*"key"/,
    );
  });

  it.each<[string, (client: Client) => unknown]>([
    ['given a field', (client) => (client.settings = { region: 'us' })],
    ["changed within a field's object", (client) => (client.settings.region = 'us')],
  ])('each get their own once one is %s after the boot', async (_, setUp) => {
    for (const changed of [0, 1]) {
      const clients = [new Client({ region: 'eu' }), new Client({ region: 'eu' })];
      await boot({}, { providers: factories(...clients) });
      await clients[1 - changed]!.find();

      setUp(clients[changed]!);

      expect([await clients[changed]!.find(), await clients[1 - changed]!.find()]).toEqual(['us', 'eu']);
    }
    expect(warnings()).toEqual(Array(2).fill(expect.stringMatching(/Client\.find: .* field "settings".* uncached/)));
  });

  it('each get their own if they are bound later', async () => {
    const { cache } = await boot();
    const answers = [];

    for (const region of ['a', 'b', 'c']) answers.push(await cache.bind(new Client({ region })).find());

    expect(answers).toEqual(['a', 'b', 'c']);
    expect(warnings()).toEqual([expect.stringContaining('Client.find')]);
  });

  it('share their entries while they hold equal data and the same dependencies, whatever those do', async () => {
    const database = { queries: 0, query() {} };
    const clients = [0, 1].map(() => Object.assign(new Client({ region: 'eu' }), { database }));
    await boot({}, { providers: factories(...clients) });

    await clients[0]!.find();
    database.queries++;
    await clients[1]!.find();

    expect([loads, warnings()]).toEqual([1, []]);
  });

  class Keyed {
    constructor(readonly url: string) {}

    @Cached({ key: () => 'same' }) async find() {}
  }
  class Child extends Client {}

  it.each<[string, () => Provider[]]>([
    ['one under two tokens', () => [...factories(new Hidden('a')), { provide: 'alias', useExisting: 'client 0' }]],
    ['a class and its subclass', () => factories(new Client('a'), new Child('b'))],
    ['a "key"', () => factories(new Keyed('a'), new Keyed('b'))],
  ])('boot with %s', async (_name, providers) => {
    await boot({}, { providers: providers() });
    expect(warnings()).toEqual([]);
  });
});
