// nestjs-cls is CommonJS, and on Node 20 jest can't `require` NestJS 12. So it is handed the modules that were imported.
import { jest } from '@jest/globals';
import { createRequire } from 'node:module';

for (const name of [
  '@nestjs/common',
  '@nestjs/core',
  '@nestjs/core/errors/exceptions/unknown-dependencies.exception.js',
  '@nestjs/core/injector/injector.js',
]) {
  const imported = await import(name);
  jest.doMock(name, () => imported);
}

const require = createRequire(import.meta.url);

export const { CLS_ID, CLS_REQ, ClsModule, ClsServiceManager } = require('nestjs-cls') as typeof import('nestjs-cls');
export const { ClsPluginTransactional, NoOpTransactionalAdapter, TransactionHost } =
  require('@nestjs-cls/transactional') as typeof import('@nestjs-cls/transactional');
