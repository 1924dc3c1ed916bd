import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { checkSameSetup, writeDocument } from '../report/document.mjs';
import { describeSetup } from '../report/setup.mjs';
import { table } from './format.mjs';
import { Redis } from './root-ioredis.mjs';
import { print } from './terminal.mjs';
import { killWorkers } from './workers.mjs';

/**
 * Runs each section on a Redis of its own. A section resolves to `blocks` of Markdown, by name, which are all printed. The
 * manual takes those that it has markers for. It may also give `faults`, which are sentences that fail the run.
 */
export async function runSections({ sections, write, ...options }) {
  const blocks = { setup: table(await withRedis(({ admin }) => describeSetup(admin))) };
  if (write)
    checkSameSetup(
      blocks.setup,
      sections.map(([name]) => name),
    );
  print(blocks.setup);

  for (const [name, file] of sections) {
    const section = (await import(`../sections/${file}.mjs`))[name];
    const result = await withRedis((redis) => section({ ...redis, ...options }));
    [...Object.values(result.blocks), ...(result.faults ?? [])].forEach(print);
    if (result.faults?.length > 0) process.exitCode = 1;
    Object.assign(blocks, result.blocks);
  }

  if (write) print(`Wrote into docs/benchmarks.md: ${writeDocument(blocks).join(', ')}`);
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
