import type { DataSource, QueryRunner } from 'typeorm';
import { internalsHook, type Unhook } from '../../support/hook.js';
import { invalid } from './options.js';

export type Proceed = () => Promise<unknown>;

export const wrap = internalsHook((name) =>
  invalid(`this release of TypeORM has no "${name}" to hook. Use TypeORM 0.3 or 1.`),
);

/**
 * Hooks a method of all the data source's query runners, those that exist already too. A subscriber would not do: it
 * hears of no stream, and only some drivers tell it of queries.
 */
export function hookRunners(
  dataSource: DataSource,
  name: keyof QueryRunner & string,
  around: (proceed: Proceed, runner: QueryRunner, sql: unknown) => Promise<unknown>,
): Unhook {
  // A runner takes no connection until it is used.
  const prototype = Object.getPrototypeOf(dataSource.createQueryRunner()) as QueryRunner;
  return wrap<QueryRunner>(prototype, name, (runner, [sql], proceed) =>
    runner.connection === dataSource ? around(proceed as Proceed, runner, sql) : proceed(),
  );
}
