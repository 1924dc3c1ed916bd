// Reads twice through each entry point, checks what the hits give, and prints the loads.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { CacheService, StampedeModule } from 'nestjs-stampede';
import { type Cache, CACHE_MANAGER, CacheModule } from 'nestjs-stampede/cache-manager';
import { mongooseIntegration } from 'nestjs-stampede/mongoose';
import { StampedeTelemetryModule } from 'nestjs-stampede/opentelemetry';
import { postgresIntegration, postgresStore } from 'nestjs-stampede/postgres';
import { prismaIntegration } from 'nestjs-stampede/prisma';
import { CacheOutage, StampedeTestingModule } from 'nestjs-stampede/testing';
import { typeormIntegration } from 'nestjs-stampede/typeorm';
import { MoreThan } from 'typeorm';
import { dataSource, loads, mongo, prisma, Product, Review, ShopController, ShopService } from './shop';

const spans = new InMemorySpanExporter();
// A busy machine must not look like an outage.
const common = { namespace: randomUUID(), redisTimeout: '30s', onUncacheable: 'throw' } as const;

@Module({
  imports: [
    StampedeModule.forRootAsync({
      useFactory: async () => ({
        ...common,
        redis: process.env.REDIS_URL,
        integrations: [
          typeormIntegration(await dataSource.initialize(), { autoInvalidate: true }),
          prismaIntegration(prisma),
          postgresIntegration(process.env.DATABASE_URL!),
          mongooseIntegration(await mongo.asPromise()),
        ],
      }),
    }),
    StampedeModule.forRoot({ ...common, name: 'reports', store: postgresStore(process.env.DATABASE_URL!) }),
    StampedeTelemetryModule.forRoot({
      tracerProvider: new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }),
    }),
    CacheModule.register(),
  ],
  controllers: [ShopController],
  providers: [ShopService],
})
class AppModule {}

@Module({ imports: [StampedeModule.forRoot(), StampedeTestingModule] })
class TestModule {}

async function main(): Promise<void> {
  const app = await NestFactory.create(AppModule, new ExpressAdapter(), {
    logger: ['error', 'warn'],
    forceCloseConnections: true,
  });
  await app.listen(0, '127.0.0.1');
  await Review.create({ stars: 5 });
  const shop = app.get(ShopService);
  for (let round = 0; round < 2; round++) {
    assert((await shop.typeorm(MoreThan(0))) instanceof Product);
    assert.equal((await shop.prisma(1)).price.toFixed(2), '9.50');
    assert((await shop.mongoose()) instanceof Review);
    assert.equal(await shop.postgres(), 4);
    assert.equal(await (await fetch(await app.getUrl())).text(), 'Load 5');
    assert.equal(await app.get<Cache>(CACHE_MANAGER).wrap('key', () => loads.push('cache-manager')), 6);
  }
  assert(spans.getFinishedSpans().some(({ name }) => name === 'stampede.load ShopService.typeorm'));
  await app.close();
  await Promise.all([dataSource.destroy(), prisma.$disconnect(), mongo.close()]);

  const test = await NestFactory.createApplicationContext(TestModule, { logger: ['error'] });
  test.get(CacheOutage).start();
  assert.equal(await test.get(CacheService).delete('key'), 'queued');
  await test.close();
  console.log(`Loads: ${loads.join(' ')}`);
}

void main();
