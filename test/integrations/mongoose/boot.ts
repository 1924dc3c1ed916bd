import type { Fleet } from '../../support/fleet.js';
import type { Replica, Task } from '../../support/replica.js';
import { bootOrm, type OrmUnderTest } from '../suite.js';
import { SHOP } from './documents.js';

export function describeBoot(fleet: Fleet, orm: OrmUnderTest): void {
  it('G5: beside @nestjs/mongoose, with models compiled before or after, a hit has the body of the miss', async () => {
    const [a, b] = fleet.replicas;
    const hadModels = await fleet.each(async (replica) => {
      await replica.extend(new URL('nest-app.mjs', import.meta.url));
      return replica.run(
        async (scope, ...args) => Object.assign(scope, await scope.startCats(...args)).hadModel,
        orm.url(),
        { ...replica.defaults, redisTimeout: '20s' },
        replica === a,
      );
    });
    const bodiesOf = async (replica: Replica) => {
      const url = await replica.run(({ app }) => app.getUrl());
      const bodies = [];
      for (const route of ['lean', 'document', 'object']) bodies.push(await (await fetch(`${url}/${route}`)).text());
      return bodies;
    };
    const _id = '1'.repeat(24);
    await a.run(async ({ cats }, _id) => void (await cats.model.create({ _id, name: 'Tom', chip: 'secret' })), _id);

    const [misses, hits] = [await bodiesOf(a), await bodiesOf(b)];

    expect(hadModels).toEqual([true, false]);
    expect(hits).toEqual(misses);
    expect(JSON.parse(hits[0]!)).toEqual({ _id, name: 'Tom', __v: 0 });
    expect(hits.map((body) => body.includes('Tom'))).toEqual([true, true, true]);
    expect(await fleet.each((replica) => replica.run(({ cats }) => cats.loads))).toEqual([2, 0]);
    await b.run(async ({ cats }) => void (await (await cats.find(false)).set('name', 'Tim').save()));
    expect(await bodiesOf(a)).toEqual(misses.map(() => expect.stringContaining('Tim')));
  });

  it('restores the documents of two connections, each to its own', async () => {
    const [a] = fleet.replicas;
    await a.extend(SHOP);
    await a.extend(orm.adapter);

    const areOwn = await a.run(async (scope, url) => {
      const orms = [await scope.openOrm(url, {}), await scope.openOrm(url, { name: 'reports' })];
      await orms[0].reset();
      const all = (option: string) => orms.flatMap(({ options }) => options[option]);
      await scope.boot({ integrations: all('integrations'), providers: all('providers') });
      await scope.cache.set('k', await Promise.all(orms.map(({ reads }) => reads.authors(null))));
      return (await scope.cache.get('k')).map(([author]: any[], i: number) => author.db === orms[i].connection);
    }, orm.url());

    expect(areOwn).toEqual([true, true]);
  });

  it('refuses the documents of two connections that it has found and cannot tell apart', async () => {
    const [a] = fleet.replicas;
    await a.extend(orm.adapter);

    const stored = await a.run(async (scope, url) => {
      const orms = [await scope.openOrm(url, {}), await scope.openOrm(url, {})];
      const close = () => Promise.all(orms.map(({ connection }) => connection.close()));
      const useValue = { ...orms.map(({ connection }) => connection), onApplicationShutdown: close };
      await scope.boot({ providers: [{ provide: 'connections', useValue }] });
      await scope.cache.set('k', orms[1].connection.model('Author').hydrate({ _id: 1 }));
      return scope.cache.get('k');
    }, orm.url());

    expect(stored).toBeUndefined();
    expect((await a.logs()).map(({ text }) => text).join()).toContain('with a "name" of its own');
  });

  it('fails the boot with the remedy', async () => {
    const [a] = fleet.replicas;
    await bootOrm(a, orm);
    await a.extend(SHOP);
    const mistakes: [Task, string][] = [
      [(make, { mongoose }) => [make(mongoose)], 'Inject getConnectionToken()'],
      [(make, { connection }) => [make(connection.model('Book'))], 'must be a Mongoose connection'],
      [(make) => [make()], 'must be a Mongoose connection'],
      [(make, { connection }) => [make(connection, { autoinvalidate: true })], '"autoinvalidate" is not an option'],
      [(make, { connection }) => [make(connection, { autoInvalidate: [class Cat {}] })], 'as in [Cat.name]'],
      [(make, { connection }) => [make(connection, { autoInvalidate: [] })], 'one or more models'],
      [(make, { connection }) => [make(connection, { name: 'a:b' })], '"name" must be'],
      [(make, { connection }) => [make(connection), make(connection)], "Give each connection's its own"],
    ];

    for (const [integrations, message] of mistakes) {
      const booting = a.run(
        ({ boot, mongooseIntegration, orm }, integrations) =>
          boot({ integrations: integrations(mongooseIntegration, orm) }),
        integrations,
      );
      await expect(booting).rejects.toThrow(message);
    }
  });
}
