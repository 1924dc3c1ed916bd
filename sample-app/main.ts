import { Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';
import { followDatabase } from './database/follow-database.js';
import { prepareDatabase } from './database/prepare-database.js';

const { DATABASE_URL, REDIS_URL, CACHE_NAMESPACE, HOST, PORT } = process.env;

const database = await prepareDatabase(DATABASE_URL);
await followDatabase(database.url);
const app = await NestFactory.create(
  AppModule.register({ databaseUrl: database.url, redis: REDIS_URL, namespace: CACHE_NAMESPACE || 'news' }),
);
app.enableShutdownHooks();
await app.listen(PORT || 3000, HOST || '127.0.0.1');
Logger.log(`The news site is at ${await app.getUrl()}`, 'Main');
