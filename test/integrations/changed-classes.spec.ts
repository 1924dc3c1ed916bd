// Two builds on one Redis, whose classes have one name.
import { Exclude, instanceToPlain } from 'class-transformer';
import { Redis } from 'ioredis';
import mongoose from 'mongoose';
import { Column, DataSource, Entity, ManyToOne, PrimaryColumn } from 'typeorm';
import ts from 'typescript';
import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { type RedisServer, startRedis } from '../../scripts/lib/redis-server.mjs';
import type { CachedClass, StampedeOptions } from '../../lib/index.js';
import { mongooseIntegration } from '../../lib/integrations/mongoose/index.js';
import { typeormIntegration } from '../../lib/integrations/typeorm/index.js';
import { OtherCodeError } from '../../lib/values/encoding/errors.js';
import { restore } from '../../lib/values/encoding/snapshot.js';
import { registryOf, snapshotOf } from '../unit/values/helpers.js';
import { boot, warnings } from '../e2e/app.js';

let server: RedisServer;
let postgres: Awaited<ReturnType<typeof startPostgres>>;
let namespaces = 0;
const dataSources: DataSource[] = [];
beforeAll(async () => void ([server, postgres] = await Promise.all([startRedis(), startPostgres()])), 120_000);
beforeEach(() => void namespaces++);
afterAll(async () => {
  await Promise.all(dataSources.map((dataSource) => dataSource.destroy()));
  await Promise.all([server.stop(), postgres.stop()]);
});

/** Compiles the class `User` so that a field with no initial value is not in its source, as Nest 10's template does. */
function userOf(source: string): any {
  const compilerOptions = { target: ts.ScriptTarget.ES2021, experimentalDecorators: true, emitDecoratorMetadata: true };
  const { outputText } = ts.transpileModule(source, { compilerOptions });
  const decorators = { Exclude, Column, Entity, ManyToOne, PrimaryColumn };
  return new Function(...Object.keys(decorators), `${outputText}; return User;`)(...Object.values(decorators));
}

interface Build {
  options: StampedeOptions;
  load(): unknown;
}

async function read({ options, load }: Build) {
  const { cache } = await boot({ redis: server.url, redisTimeout: '20s', namespace: `n${namespaces}`, ...options });
  return cache.getOrSetEntry('user', load, '1h');
}

/** Another replica of the old build has a hit, and the new build a miss. Gives what the new one is answered. */
async function deploy(old: () => Build | Promise<Build>, next: () => Build | Promise<Build>) {
  const entries = [
    await read(await old()),
    await read(await old()),
    await read(await next()),
    await read(await next()),
  ];
  expect(entries.map(({ source }) => source)).toEqual(['load', 'store', 'load', 'store']);
  expect(warnings()).toEqual([]);
  return entries[3]!.value;
}

function plain(source: string, fields: object = {}, entry: Partial<CachedClass & object> = {}): () => Build {
  return () => {
    const type = userOf(source);
    return { options: { classes: [{ type, ...entry }] }, load: () => [Object.assign(new type(), fields)] };
  };
}

describe('G5: new code loads its own value', () => {
  it('when an @Exclude() field is renamed, though the source of its class is the same', async () => {
    const [old, next] = ['password', 'hash'].map((name) => `class User { id: number; @Exclude() ${name}: string }`);
    expect(String(userOf(old!))).toBe(String(userOf(next!)));

    const value = await deploy(plain(old!, { id: 1, password: 'x' }), plain(next!, { id: 1, hash: 'x' }));

    expect(instanceToPlain(value)).toEqual([{ id: 1 }]);
  });

  it.each([
    ["a field's type", 'class User { @Exclude() at: string }', 'class User { @Exclude() at: Date }'],
    ['the source', 'class User { price = 1 }', 'class User { price = { amount: 1 } }'],
    ["a parent's source", ...['a', 'b'].map((name) => `class Base { ${name} = 1 }; class User extends Base {}`)],
  ])('when %s changes', async (_, old, next) => void (await deploy(plain(old!, { at: 1 }), plain(next!, { at: 1 }))));

  it('when "encode" or "version" changes', async () => {
    const decodeWith = (encode: (user: any) => unknown) => () => {
      const type = userOf('class User { price = 1 }');
      return { options: { classes: [{ type, encode, decode: () => new type() }] }, load: () => new type() };
    };
    await deploy(
      decodeWith((user) => user.price),
      decodeWith((user) => user.price * 100),
    );
    await deploy(plain('class User {}', {}, { version: 1 }), plain('class User {}', {}, { version: 2 }));
  });

  it.each([
    ['a column is added', '', '@Column() email: string;'],
    ['a column is no longer selected', '@Column() email: string;', '@Column({ select: false }) email: string;'],
    ['a relation becomes lazy', ...[false, true].map((lazy) => `@ManyToOne(() => User, { lazy: ${lazy} }) boss: any;`)],
  ])('when in TypeORM %s', async (_, old, next) => {
    const buildWith = (members: string) => async () => {
      const User = userOf(`@Entity() class User { @PrimaryColumn() id: number; ${members} }`);
      const dataSource = await new DataSource({ type: 'postgres', url: postgres.url, entities: [User] }).initialize();
      dataSources.push(dataSource);
      return {
        options: { integrations: [typeormIntegration(dataSource)] },
        load: () => Object.assign(new User(), { id: 1 }),
      };
    };
    await deploy(buildWith(old!), buildWith(next!));
  });

  it.each<[string, object, object]>([
    ['a path is added', {}, { email: String }],
    ['a path is no longer selected', { email: String }, { email: { type: String, select: false } }],
    ["a subdocument's path changes", { homes: [{ zip: Number }] }, { homes: [{ zip: String }] }],
    ["the type of an array's items changes", { tags: [Number] }, { tags: [String] }],
  ])('when in a Mongoose schema %s', async (_, old, next) => {
    let others = 0;
    const buildWith = (paths: object) => () => {
      const connection = mongoose.createConnection();
      const options = { autoCreate: false, autoIndex: false };
      const User = connection.model(
        'User',
        new mongoose.Schema({ at: { type: Number, default: ++others }, ...paths }, options),
      );
      // A replica may have compiled other models by now.
      connection.model(`Other${others}`, new mongoose.Schema({}, options));
      return { options: { integrations: [mongooseIntegration(connection)] }, load: () => new User() };
    };
    await deploy(buildWith(old), buildWith(next));
  });
});

describe('an entry stays a hit', () => {
  it('if its class has a "version", whatever becomes of the code', async () => {
    await read(plain('class User { a = 1 }', {}, { version: 1 })());

    expect((await read(plain('class User { a = 1; b() {} }', {}, { version: 1 })())).source).toBe('store');
  });

  it('if only a class that it does not hold has changed', async () => {
    const buildWith = (source: string): Build => {
      const { options, load } = plain('class User {}')();
      return { options: { classes: [...options.classes!, { type: userOf(source), name: 'Other' }] }, load };
    };
    await read(buildWith('class User { a = 1 }'));

    expect((await read(buildWith('class User { b = 1 }'))).source).toBe('store');
  });

  it('if it has no fingerprint, as from an earlier release', async () => {
    await read(plain('class User { a = 1 }')());
    const redis = new Redis(server.url);
    const key = `n${namespaces}:{user}:e`;
    await redis
      .set(key, (await redis.get(key))!.replace(/Y[B-R]{12}/, ''), 'KEEPTTL')
      .finally(() => redis.disconnect());

    expect((await read(plain('class User { b = 1 }')())).source).toBe('store');
  });
});

it("decoding tells other code from damage, and a registry's digest follows its classes in any order", () => {
  const [User, Changed] = [userOf('class User { a = 1 }'), userOf('class User { b = 1 }')];
  const { text, fingerprint } = snapshotOf(new User(), registryOf(User));
  class Team {}

  expect(() => restore(text, registryOf(Changed), fingerprint)).toThrow(OtherCodeError);
  expect(() => restore(text, registryOf(), fingerprint)).toThrow(OtherCodeError);
  expect(restore(text, registryOf())).toBeUndefined();
  expect(registryOf(User, Team).digest()).toBe(registryOf(Team, User).digest());
  expect(registryOf(User, Team).digest()).not.toBe(registryOf(Changed, Team).digest());
});
