import 'reflect-metadata';
import { type INestApplication, type LoggerService, type ModuleMetadata } from '@nestjs/common';
import type { AbstractHttpAdapter } from '@nestjs/core';
import { Test, type TestingModule, type TestingModuleBuilder } from '@nestjs/testing';
import { CacheService, StampedeModule, type StampedeOptions } from '../../lib/index.js';

/** What Nest's logger was given during the current test, as "level: message". */
export const logs: string[] = [];

/** NestJS 10 says this of any module, its own too, when the machine is busy. */
const SLOW_BOOT = /^The module "\w+" is taking [\d.]+ms to serialize/;

const record = (level: string) => (message: unknown) =>
  void (SLOW_BOOT.test(String(message)) || logs.push(`${level}: ${message}`));
const logger: LoggerService = { log: record('log'), warn: record('warn'), error: record('error') };
const open: { close(): Promise<void> }[] = [];

afterEach(async () => {
  for (const app of open.splice(0)) await app.close();
  logs.length = 0;
});

export const warnings = () => logs.filter((line) => line.startsWith('warn: '));

/** Compiles without initialising. The module is closed after the test. */
export async function compile(
  metadata: ModuleMetadata,
  adjust = (builder: TestingModuleBuilder) => builder,
): Promise<TestingModule> {
  const module = await adjust(Test.createTestingModule(metadata)).setLogger(logger).compile();
  open.push(module);
  return module;
}

export function withCache(metadata: ModuleMetadata, options?: StampedeOptions): ModuleMetadata {
  return { ...metadata, imports: [StampedeModule.forRoot(options), ...(metadata.imports ?? [])] };
}

/** An app whose boot fails is not closed, since before NestJS 12 that only throws the error again. */
export async function init(app: TestingModule): Promise<void> {
  await app.init().catch((error) => {
    open.splice(open.indexOf(app), 1);
    throw error;
  });
}

export async function start(metadata: ModuleMetadata) {
  const app = await compile(metadata);
  await init(app);
  return { app, cache: app.get(CacheService) };
}

export function boot(options?: StampedeOptions, metadata: ModuleMetadata = {}) {
  return start(withCache(metadata, options));
}

/** Boots an app of one provider. */
export async function bootWith<T>(type: new (...args: any[]) => T, options?: StampedeOptions) {
  const { app, cache } = await boot(options, { providers: [type] });
  return { app, cache, service: app.get<T>(type) };
}

/** Serves the controllers on a free loopback port. */
export async function serve(
  adapter: AbstractHttpAdapter,
  metadata: ModuleMetadata,
  options?: StampedeOptions,
  prepare?: (app: INestApplication) => unknown,
) {
  const app: INestApplication = (await compile(withCache(metadata, options))).createNestApplication(adapter, {
    logger,
    forceCloseConnections: true,
  });
  open.splice(-1, 1, app);
  // As NestFactory does. Until then, NestJS 10 on Fastify takes no middleware.
  await adapter.init();
  await prepare?.(app);
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();
  return { app, cache: app.get(CacheService), request: (path: string, init?: RequestInit) => fetch(url + path, init) };
}

/** A loader that gives 1, then 2, and so on. */
export function counter() {
  let count = 0;
  return async () => ++count;
}
