import { setTimeout as pause } from 'node:timers/promises';
import type { Client } from 'pg';
import { CacheError } from '../errors.js';
import { missingPackage } from '../policy/checks.js';
import { serverOf } from '../postgres/options.js';
import { SCHEMA } from '../sql/follow/change-log.js';
import { DROP_SQL, followSql, SCHEMA_SQL, TAKE_TURNS, unfollowSql } from '../sql/follow/install.js';
import type { Invocation } from './arguments.js';
import { type Plan, planFor } from './follow-plan.js';
import { counted, printLine, UsageError } from './output.js';

/**
 * The table's writers wait behind the command while it waits for its lock. This is just over the default `deadlock_timeout`,
 * at which autovacuum gives way, and at which the command, and no writer, would be the one to fail in a deadlock.
 */
const LOCK_TIMEOUT = 1200;
const ATTEMPTS = 3;
const PAUSE = 500;
const BUSY = ['55P03', '40P01'];

/** Runs `follow` or `unfollow`. */
export async function follow({ command, names, database, print }: Invocation): Promise<void> {
  const isFollow = command === 'follow';
  if (print) return console.log(isFollow ? followSql(names) : unfollowSql(names));
  if (database === undefined) throw new UsageError(`Give --database <url>, or --print for the SQL of a migration.`);
  const { client, address } = await connectTo(database);
  try {
    const plan = await planFor(client, isFollow, names);
    const where = `the database ${JSON.stringify(plan.database)} at ${address}`;
    await (isFollow ? install(client, plan, where) : remove(client, plan, where, names.length === 0));
  } finally {
    await client.end();
  }
}

async function install(client: Client, plan: Plan, where: string): Promise<void> {
  printLine(`This will ${plan.isInstalled ? 'update' : 'add'} the schema ${SCHEMA} in ${where}.`);
  printLine(
    `It will put triggers on ${counted(plan.tables.length, 'table')}, and lock each that lacks them for a moment:`,
  );
  const changed = await changeEach(client, plan, 'follow_table');
  if (!plan.isInstalled)
    printLine(`A role that runs pg_dump now needs SELECT on ${SCHEMA}.changes, unless it may read all data.`);
  const already = plan.tables.length - changed;
  printLine(
    `Done${already > 0 ? `; ${already} had them already` : ''}. Apps with autoInvalidate end their entries, and go by row.`,
  );
}

async function remove(client: Client, plan: Plan, where: string, isAll: boolean): Promise<void> {
  if (!plan.isInstalled) return printLine(`Nothing is installed in ${where}.`);
  if (isAll) printLine(`This will drop the schema ${SCHEMA} from ${where}.`);
  const from = `${counted(plan.tables.length, 'table')}${isAll ? '' : ` in ${where}`}`;
  printLine(`${isAll ? 'It' : 'This'} will take its triggers off ${from}, and lock each for a moment:`);
  await changeEach(client, plan, 'unfollow_table');
  if (isAll && !(await whenFree(client, DROP_SQL))) throw new Error(`The schema ${SCHEMA} is in use. Run this again.`);
  printLine('Done. Apps with autoInvalidate end their entries, and go by table.');
}

/** Each table in a transaction of its own, so that none stays locked while another is waited for. Gives how many changed. */
async function changeEach(client: Client, { tables }: Plan, step: string): Promise<number> {
  for (const { name } of tables) printLine(`  ${name}`);
  await client.query(SCHEMA_SQL);
  const busy: string[] = [];
  let changed = 0;
  for (const { oid, name } of tables) {
    const result = await whenFree(client, `SELECT ${SCHEMA}.${step}(${oid}) AS changed`);
    if (!result) busy.push(name);
    else if (result.changed) changed++;
  }
  await client.query(`SELECT ${TAKE_TURNS}; SELECT ${SCHEMA}.finish()`);
  if (busy.length === 0) return changed;
  throw new Error(`A long transaction is using ${busy.join(', ')}. The other tables are done. Run this again later.`);
}

/** Gives the statement's row, or nothing if its lock could not be had. */
async function whenFree(client: Client, sql: string): Promise<{ changed?: unknown } | undefined> {
  for (let attempt = 1; ; attempt++) {
    try {
      const results = await client.query(`SELECT ${TAKE_TURNS}; SET LOCAL lock_timeout = ${LOCK_TIMEOUT}; ${sql}`);
      return ([results].flat().at(-1)!.rows[0] as object | undefined) ?? {};
    } catch (error) {
      if (!BUSY.includes((error as { code: string }).code)) throw error;
      if (attempt === ATTEMPTS) return undefined;
      await pause(PAUSE);
    }
  }
}

async function connectTo(url: string): Promise<{ client: Client; address: string }> {
  const { address, options } = checkedServer(url);
  const { default: pg } = await import('pg').catch(() => {
    throw missingPackage('follow', 'pg');
  });
  const client = new pg.Client({ fallback_application_name: 'nestjs-stampede', ...options }).on('error', () => {});
  await client.connect().catch(({ message, code }: NodeJS.ErrnoException) => {
    throw new Error(`Could not connect to PostgreSQL at ${address}: ${message || code}.`);
  });
  return { client, address };
}

function checkedServer(url: string): ReturnType<typeof serverOf> {
  try {
    return serverOf(url);
  } catch (error) {
    throw error instanceof CacheError ? new UsageError(error.message.replace(/^[^:]*/, '--database')) : error;
  }
}
