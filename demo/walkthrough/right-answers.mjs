// The walkthrough's last two steps, which look at what is answered and not at how fast.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from 'pg';
import { followDatabase } from '../../dist/sample-app/database/follow-database.js';
import { formatTable, ROWS } from '../terminal/report.mjs';

const PAUSE_MS = 2000;

/** Corrects two cached articles, before and after the database is followed. The site stays followed. */
export async function showFollowing(site, count) {
  console.log(
    `  Of ${count} cached articles, one is corrected on the site and one in SQL. ${PAUSE_MS / 1000} s later all are read`,
  );
  const before = await correctAndRead(site, count);
  console.log('  running follow, and deploying autoInvalidate');
  await followDatabase(site.databaseUrl);
  await site.deploy({ isFollowed: true });
  const after = await correctAndRead(site, count);
  const results = [
    { label: 'a ttl alone', ...before },
    { label: 'followed', ...after },
  ];
  console.log(formatTable(results, [ROWS.queries, ['old answers', ({ old }) => String(old)]]));
}

/** Asks a method whose key leaves out its argument for 5 and for 10 headlines, by turns. */
export async function showVerification(site, count) {
  console.log(`  ${count} requests for a method whose key leaves out its argument`);
  const results = [
    { label: 'verify: 0', ...(await askByTurns(site, '/mistake/unverified', count)) },
    { label: 'verify: 1', ...(await askByTurns(site, '/mistake/verified', count)) },
  ];
  const rows = [
    ['wrong answers', ({ wrong }) => String(wrong)],
    ['mismatches reported', ({ mismatches }) => String(mismatches)],
  ];
  console.log(formatTable(results, rows));
}

async function correctAndRead(site, count) {
  const readAll = async () => {
    const pages = [];
    for (let id = 1; id <= count; id++) pages.push(await ask(site, `/articles/${id}`));
    return pages;
  };
  await readAll();

  const title = `Correction ${randomUUID()}`;
  await ask(site, '/articles/1', { method: 'PUT', body: JSON.stringify({ title, body: 'Corrected on the site.' }) });
  const client = new Client(site.databaseUrl);
  await client.connect();
  await client.query('UPDATE news_articles SET title = $1 WHERE id = 2', [title]).finally(() => client.end());
  await sleep(PAUSE_MS);

  await site.settle();
  const queriesBefore = site.queries;
  const corrected = (await readAll()).slice(0, 2);
  await site.settle();
  return { queries: site.queries - queriesBefore, old: corrected.filter((page) => !page.includes(title)).length };
}

async function askByTurns(site, path, count) {
  const mismatchesBefore = await site.counter('mismatches');
  let wrong = 0;
  for (let sent = 0; sent < count; sent++) {
    const wanted = sent % 2 === 0 ? 5 : 10;
    if (JSON.parse(await ask(site, `${path}/${wanted}`)).length !== wanted) wrong++;
  }
  await site.settle();
  return { wrong, mismatches: (await site.counter('mismatches')) - mismatchesBefore };
}

async function ask(site, path, options) {
  const replica = site.nextReplica();
  if (!replica) throw new Error('Every replica has ended.');
  const response = await fetch(replica.url + path, { headers: { 'content-type': 'application/json' }, ...options });
  if (!response.ok) throw new Error(`${path} answered with the status ${response.status}.`);
  return response.text();
}
