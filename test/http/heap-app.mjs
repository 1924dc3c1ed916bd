// Serves /<bytes>/<id> on the adapter and the Redis or PostgreSQL that it is given, and prints its port.
import 'reflect-metadata';
import { Controller, Get, Param } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CacheService, StampedeModule } from 'nestjs-stampede';
import { CachedResponse } from 'nestjs-stampede/http';
import { postgresStore } from 'nestjs-stampede/postgres';

const [platform, url] = process.argv.slice(2);

class Pages {
  show({ bytes, id }) {
    // Built on the heap, as a rendered page is. With "€" V8 takes two bytes for each character.
    return `${id} €`.padEnd(bytes - 2, 'page ');
  }
  idle() {
    return app.get(CacheService).idle();
  }
}
const decorate = (name, ...decorators) =>
  Reflect.decorate(decorators, Pages.prototype, name, Object.getOwnPropertyDescriptor(Pages.prototype, name));
Param()(Pages.prototype, 'show', 0);
decorate('show', Get(':bytes/:id'), CachedResponse({ ttl: '10m', tags: ['pages'], timeout: '2m' }));
decorate('idle', Get('idle'));
Controller()(Pages);

const { [`${platform}Adapter`]: Adapter } = await import(`@nestjs/platform-${platform.toLowerCase()}`);
// A busy machine must not look like an outage.
const server = url.startsWith('postgres') ? { store: postgresStore(url) } : { redis: url };
const options = url ? { ...server, redisTimeout: '1m', lock: { lease: '1m' } } : {};
const root = { module: class AppModule {}, imports: [StampedeModule.forRoot(options)], controllers: [Pages] };
const app = await NestFactory.create(root, new Adapter(), { logger: ['error', 'warn'] });
await app.listen(0, '127.0.0.1');
console.log(`port ${app.getHttpServer().address().port}.`);
