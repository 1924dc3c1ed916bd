import 'reflect-metadata';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Cached, CacheService, StampedeModule } from '../../dist/esm/index.js';
import { decorateMethod } from '../lib/decorate.mjs';
import { tagsOf } from './settings.mjs';

const FORGETFUL = { local: { maxEntries: 100 } };

export async function open(options) {
  const { url, namespace, ttl: ttlMs, load, local = false, shared, tagged, decorated, forgetful } = options;
  const server = url.startsWith('postgres:')
    ? { store: (await import('../../dist/esm/postgres/index.js')).postgresStore(url) }
    : { redis: url };
  const ttl = `${ttlMs / 1000}s`;

  class Products {
    find(key) {
      return load(key);
    }
  }
  decorateMethod(Products, 'find', [Cached({ ttl })], [String]);
  Injectable()(Products);

  class AppModule {}
  Module({
    imports: [StampedeModule.forRoot({ ...server, namespace, ...(forgetful && FORGETFUL), ...options.settings })],
    providers: [Products],
  })(AppModule);

  const app = await NestFactory.createApplicationContext(AppModule, { logger: ['error'] });
  const cache = app.get(CacheService);
  const products = app.get(Products);

  // Each call writes its policy out, as application code does, so the library sees a new object every time.
  function reader() {
    if (decorated) return (key) => products.find(key);
    if (tagged) return (key) => cache.getOrSet(key, () => load(key), { ttl, local, tags: tagsOf(key) });
    if (shared) return (key) => cache.getOrSet(key, () => load(key), { ttl, immutable: true });
    if (local || forgetful) return (key) => cache.getOrSet(key, () => load(key), { ttl });
    return (key) => cache.getOrSet(key, () => load(key), { ttl, local: false });
  }

  return {
    read: reader(),
    remove: (key) => cache.delete(key),
    clear: () => cache.clear(),
    invalidateTag: (tag) => cache.invalidateTags([tag]),
    close: () => app.close(),
    cache,
  };
}
