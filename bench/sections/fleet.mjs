// What a growing fleet costs Redis, and how soon a lock is taken over.
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../../scripts/lib/clock.mjs';
import { bytes, count, figure, micros, millis, table } from '../lib/format.mjs';
import { redisInfo } from '../lib/redis-usage.mjs';
import { largest, median } from '../lib/rounds.mjs';
import { progress } from '../lib/terminal.mjs';
import { killWorkers, onAll, Worker } from '../lib/workers.mjs';

const PROCESSES = 4;
const LEASE_MS = 2000;
/** A whole number of every heartbeat's and confirmation's intervals. */
const WINDOW_MS = 5000;
const HOT_KEYS = [1, 100, 2000];
const HOT_REPLICAS = 5;
const DEFAULT_LAG_MS = 5000;
const SHORT_LAG_MS = 1000;

const ofCore = ({ cpu }) => `${figure(cpu / 1e4)}% of a core`;

/** What Redis did during `work`: commands (those in scripts too), bytes in and out, and CPU in microseconds. */
async function usageOf(admin, work) {
  const sample = async () => {
    const info = await redisInfo(admin);
    return {
      seconds: now() / 1000,
      commands: Number(info.total_commands_processed),
      bytes: Number(info.total_net_input_bytes) + Number(info.total_net_output_bytes),
      cpu: (Number(info.used_cpu_sys) + Number(info.used_cpu_user)) * 1e6,
    };
  };
  // Two samples in a row give the cost of one, which is taken off.
  const [first, before] = [await sample(), await sample()];
  await work();
  const after = await sample();
  return mapFields(after, (value, field) => value - 2 * before[field] + first[field]);
}

const mapFields = (usage, map) =>
  Object.fromEntries(Object.entries(usage).map(([field, value]) => [field, map(value, field)]));

async function perSecond(admin, work = () => sleep(WINDOW_MS)) {
  const usage = await usageOf(admin, work);
  return mapFields(usage, (value) => value / usage.seconds);
}

/** Without what the fleet costs when it is `idle`. The first turn loads the scripts on each connection. */
async function perMiss(admin, worker, idle, options) {
  await worker.run('missInTurn', options);
  const usage = await usageOf(admin, () => worker.run('missInTurn', options));
  return mapFields(usage, (value, field) => (value - idle[field] * usage.seconds) / options.calls);
}

async function confirming(admin, workers, keys) {
  await onAll(workers, 'readHotKeys', { keys, ms: 0 });
  // Until each copy has been confirmed once.
  await onAll(workers, 'readHotKeys', { keys, ms: 0.7 * DEFAULT_LAG_MS });
  return perSecond(admin, () => onAll(workers, 'readHotKeys', { keys, ms: WINDOW_MS }));
}

/** The section "fleet": a miss, from 10 to 100 replicas. */
export async function fleet({ server, admin }) {
  const worker = new Worker('stampede');
  const rows = [['One miss, for Redis', 'Commands', 'Bytes', 'CPU']];
  let replicas = 0;
  for (const size of [10, 100]) {
    progress(`A miss on ${size} replicas`);
    await worker.run('addReplicas', { count: size - replicas, redis: server.url });
    replicas = size;
    const cost = await perMiss(admin, worker, await perSecond(admin), { calls: 2000 });
    rows.push([`${size} replicas`, figure(cost.commands), bytes(cost.bytes), micros(cost.cpu)]);
  }
  await worker.run('closeReplicas');
  return { blocks: { fleet: table(rows) } };
}

/** The section "copies": keeping local copies confirmed, and what a lost message then costs. */
export async function copies({ server, admin }) {
  const empty = await perSecond(admin);
  const worker = new Worker('stampede');
  await admin.acl('SETUSER', 'mute', 'on', 'nopass', '~*', '&*', '+@all', '-publish');
  const rows = [['For each replica, a second', 'Commands', 'Bytes', 'Redis CPU']];
  await worker.run('addReplicas', { count: HOT_REPLICAS, redis: server.url });
  for (const keys of HOT_KEYS) {
    progress(`Confirming ${keys} hot keys`);
    const usage = await confirming(admin, [worker], keys);
    const cost = mapFields(usage, (value, field) => (value - empty[field]) / HOT_REPLICAS);
    rows.push([`Hot keys: ${count(keys)}`, figure(cost.commands), bytes(cost.bytes), micros(cost.cpu)]);
  }
  await worker.run('closeReplicas');

  progress('A lost message');
  await worker.run('addReplicas', { count: 1, redis: server.url, local: { maxLag: SHORT_LAG_MS } });
  await worker.run('addReplicas', { count: 1, redis: { host: server.host, port: server.port, username: 'mute' } });
  const lags = [];
  for (let ms = 1500; ms < 2000; ms += 100) lags.push(await worker.run('outliveDelete', { ms }));

  const lost = [
    ['After a lost message', 'A copy lasts'],
    [`\`maxLag: ${SHORT_LAG_MS}\``, millis(Math.max(...lags))],
  ];
  return { blocks: { copies: [rows, lost].map(table).join('\n\n') } };
}

/** The section "takeover": from a holder's end until another process loads. */
export async function takeover({ server, rounds }) {
  const start = async () => {
    const worker = new Worker('stampede');
    await worker.run('addReplicas', { count: 1, redis: server.url, lock: { lease: LEASE_MS } });
    return worker;
  };
  const waiter = await start();
  let keys = 0;
  async function timeOf(end) {
    const holder = await start();
    const key = `orphan:${keys++}`;
    await holder.run('untilLoading', { key });
    const loading = waiter.run('untilLoading', { key });
    await sleep(100 + 500 * Math.random());
    const endedAt = await end(holder);
    await holder.kill();
    return (await loading) - endedAt;
  }
  const [killed, stalled] = [[], []];
  for (let round = 1; round <= Math.min(rounds, 15); round++) {
    progress(`Takeover: round ${round}`);
    killed.push(await timeOf(now));
    if (round <= 5) stalled.push(await timeOf((holder) => holder.run('stall', { ms: LEASE_MS + 500 })));
  }
  const row = (title, samples) => [title, ...[Math.min(...samples), median(samples), Math.max(...samples)].map(millis)];
  const rows = [
    ['Until another process loads', 'Least', 'Median', 'Most'],
    row('The holder is killed', killed),
    row("The holder's event loop stalls", stalled),
  ];
  return { blocks: { takeover: table(rows) } };
}

/** The section "thousand". */
export async function thousand({ server, admin }) {
  const [replicas, hotKeys, loadMs] = [1000, 10, 500];
  progress(`${count(replicas)} replicas`);
  await admin.flushall();
  const workers = Array.from({ length: PROCESSES }, () => new Worker('stampede'));
  await onAll(workers, 'addReplicas', { count: replicas / PROCESSES, redis: server.url });
  const bursts = await onAll(workers, 'burstOnAll', { key: 'cold', loadMs });
  const loadEnds = bursts.flatMap((burst) => burst.loadEnds);
  const idle = await perSecond(admin);
  const miss = await perMiss(admin, workers[0], idle, { calls: 3000, among: 10 });
  const hot = await confirming(admin, workers, hotKeys);
  await onAll(workers, 'closeReplicas');
  await killWorkers();
  const rows = [
    [`${count(replicas)} replicas in ${PROCESSES} processes`, 'Result'],
    ['All ask for one cold key: loads', count(loadEnds.length)],
    ['… and the last answer after the load', millis(largest(bursts, 'answeredAt') - Math.min(...loadEnds))],
    ['Redis CPU, idle', ofCore(idle)],
    [`Redis CPU, with ${hotKeys} hot keys on each`, ofCore(hot)],
    ['Redis CPU for a miss', micros(miss.cpu)],
    ['Bytes for a miss', bytes(miss.bytes)],
  ];
  return { blocks: { thousand: table(rows) } };
}
