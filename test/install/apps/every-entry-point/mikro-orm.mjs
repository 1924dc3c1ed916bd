// Reads twice through MikroORM's entry point, and prints the loads.
import 'reflect-metadata';
import assert from 'node:assert/strict';
import { EntitySchema, MikroORM } from '@mikro-orm/postgresql';
import { NestFactory } from '@nestjs/core';
import { CacheService, StampedeModule } from 'nestjs-stampede';
import { mikroOrmIntegration } from 'nestjs-stampede/mikro-orm';

class Product {}
const entities = [new EntitySchema({ class: Product, properties: { id: { type: 'number', primary: true } } })];
const orm = await MikroORM.init({ clientUrl: process.env.DATABASE_URL, entities });
const imports = [StampedeModule.forRoot({ integrations: [mikroOrmIntegration(orm)], onUncacheable: 'throw' })];
const app = await NestFactory.createApplicationContext({ module: class AppModule {}, imports }, { logger: ['error'] });

let loads = 0;
const read = () => app.get(CacheService).getOrSet('product', () => (loads++, orm.em.fork().findOneOrFail(Product, 1)));
for (let round = 0; round < 2; round++) assert((await read()) instanceof Product);
await app.close();
await orm.close();
console.log(`Loads: ${loads}`);
