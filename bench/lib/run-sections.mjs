import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { checkSameSetup, writeDocument } from '../report/document.mjs';
import { describeSetup } from '../report/setup.mjs';
import { table } from './format.mjs';
import { Redis } from './root-ioredis.mjs';
import { targetTable } from './targets.mjs';
import { print } from './terminal.mjs';
import { killWorkers } from './workers.mjs';

/**
 * Runs each section on a Redis of its own. A section resolves to `blocks`, the Markdown for the markers of those names
 * in the docs; and to `targets` and a `panel` of the chart, if it has them. To miss a target that `isRequired` fails the run.
 */
export async function runSections({ sections, write, partial, ...options }) {
  const setup = await withRedis(({ admin }) => describeSetup(admin));
  if (write && partial) checkSameSetup(setup);
  print(table(setup));

  const results = {};
  for (const [name, file] of sections) {
    const section = (await import(`../sections/${file}.mjs`))[name];
    results[name] = await withRedis((redis) => section({ ...redis, ...options }));
    Object.values(results[name].blocks).forEach(print);
  }

  const targets = Object.values(results).flatMap((result) => result.targets ?? []);
  if (targets.length > 0) print(targetTable(targets));
  if (targets.some(({ isRequired, met }) => isRequired && !met)) process.exitCode = 1;
  if (write) {
    await writeDocument({ setup, results, partial });
    print('Wrote docs/benchmarks.md and docs/benchmarks.svg');
  }
}

async function withRedis(work) {
  const server = await startRedis();
  const admin = new Redis(server.url);
  try {
    return await work({ server, admin });
  } finally {
    await killWorkers();
    admin.disconnect();
    await server.stop();
  }
}
