import { followSql } from '../../../lib/sql/follow/install.js';
import { startPostgres } from '../../../scripts/lib/postgres-server.mjs';
import { useFleet } from '../../support/fleet.js';
import { sql } from '../../support/postgres.js';
import type { Task } from '../../support/replica.js';

const TABLES = ['author', 'genre'].map((name) => `CREATE TABLE ${name} (id int PRIMARY KEY, name text)`).join(';');
const ROWS = `DELETE FROM author; DELETE FROM genre;
  INSERT INTO author VALUES (1, 'Ann'), (2, 'Bob'); INSERT INTO genre VALUES (1, 'Food'), (2, 'Travel')`;

export type Rig = ReturnType<typeof useRig>;

/** A replica, and a server with two databases that have the same tables. */
export function useRig() {
  const fleet = useFleet(1);
  let server: Awaited<ReturnType<typeof startPostgres>>;
  const urlOf = (database: string) => server.url.replace(/\w+$/, database);

  beforeAll(async () => {
    server = await startPostgres();
    for (const database of ['shop', 'followed']) {
      await sql(server.url, `CREATE DATABASE ${database}`);
      await sql(urlOf(database), TABLES);
    }
    await sql(urlOf('followed'), followSql([]));
  });
  afterAll(() => server.stop());

  return {
    fleet,
    urlOf,
    /** Runs `task` with the library's members and `helpersOf` in its scope, in an app that has its integration. */
    async run<T>(library: string, options: object, task: Task<T>, database = 'shop'): Promise<T> {
      const [a] = fleet.replicas;
      await sql(urlOf(database), ROWS);
      await a.extend(new URL('libraries.mjs', import.meta.url));
      await a.boot(
        async (scope, library, url, options) => {
          scope.library = await scope.open(library, url);
          return { integrations: [scope.library.integration(options)] };
        },
        library,
        urlOf(database),
        options,
      );
      await a.run((scope, url) => {
        Object.assign(scope, { url, begin: undefined }, scope.library, scope.helpersOf(scope.library, scope.cache));
      }, urlOf(database));
      return a.run(task);
    },
  };
}
