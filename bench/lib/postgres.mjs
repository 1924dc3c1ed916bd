import { readFileSync } from 'node:fs';
import pg from 'pg';
import { POSTGRES, startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { ensurePrograms } from '../../scripts/lib/system-packages.mjs';
import { sum } from './rounds.mjs';
import { killWorkers } from './workers.mjs';

/** Runs `work` with a PostgreSQL of its own, on its default settings but for `fsync` and these. */
export async function withPostgres(work, settings) {
  ensurePrograms([POSTGRES]);
  const server = await startPostgres({ settings });
  const admin = new pg.Client(server.url);
  await admin.connect();
  const sql = async (text) => (await admin.query(text)).rows;
  try {
    return await work({ postgres: server, url: server.url, sql });
  } finally {
    await killWorkers();
    await admin.end();
    await server.stop();
  }
}

/** Runs `work`, which resolves to a sample with `calls`, and adds the CPU that the server's sessions used for each. */
export async function withServerCpu(sql, work) {
  const before = await cpuBySession(sql);
  const sample = await work();
  const used = [...(await cpuBySession(sql))].map(([pid, micros]) => micros - (before.get(pid) ?? 0));
  return { ...sample, serverCpuPerCall: sum(used) / sample.calls };
}

/** Only Linux tells. */
async function cpuBySession(sql) {
  const microsOf = (pid) => {
    try {
      return parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8')) / 1000;
    } catch {
      return NaN;
    }
  };
  const sessions = await sql(`SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend'`);
  return new Map(sessions.map(({ pid }) => [pid, microsOf(pid)]).filter(([, micros]) => micros >= 0));
}
