// The replica's side of found.spec.ts. Each ORM is imported only when a test asks for it.
import { createRequire } from 'node:module';
import { NestFactory } from '@nestjs/core';

/** Each integration but Mongoose's loads this file, which is CommonJS and so is listed. */
export const loadedPeersFiles = () =>
  Object.keys(createRequire(import.meta.url).cache).filter((file) => file.endsWith('peers.cjs'));

export const startApp = (imports, providers = []) =>
  NestFactory.createApplicationContext(
    { module: class AppModule {}, imports, providers },
    { logger: false, abortOnError: false },
  );

/** Says how a cache knows of a transaction: by an integration that was 'given' or 'found', or not at all. */
export async function probe(cache, transaction) {
  await cache.set('probe', 'cached');
  return transaction(async () => {
    if ((await cache.getOrSet('probe', () => 'loaded')) === 'cached') return 'unseen';
    return (await cache.get('probe')) ? 'found' : 'given';
  });
}

class Country {}

export async function typeorm() {
  const { DataSource, Entity, PrimaryColumn, getMetadataArgsStorage } = await import('typeorm');
  if (getMetadataArgsStorage().filterTables(Country).length === 0) {
    PrimaryColumn('int')(Country.prototype, 'id');
    Entity('Country')(Country);
  }
  return { DataSource, Country, ...(await import('@nestjs/typeorm')) };
}

/** Apart, so that elsewhere the module has to load the integration itself. */
export const integration = () => import('nestjs-stampede/typeorm');

export const testing = async () => ({
  ...(await import('@nestjs/testing')),
  ...(await import('nestjs-stampede/testing')),
});

export const prisma = () => import('./prisma/adapter.mjs');

/** A client that says it is of Prisma 6, whose `$transaction` is the same. */
export async function olderPrisma(url) {
  const source = Object.assign(new (await prisma()).PrismaService(url), { _clientVersion: '6.19.0' });
  const transaction = (work) => source.$transaction(work);
  return { source, transaction, close: () => source.$disconnect() };
}

export async function compileRecipe(text) {
  const { default: ts } = await import('typescript');
  const code = ts.transpile(text, { module: ts.ModuleKind.ESNext, target: ts.ScriptTarget.ES2022 });
  return (await import(`data:text/javascript,${encodeURIComponent(code)}`)).followTransactions;
}
