// The second half of the section "cost": what a miss costs for each replica that hears of it, and what follows.
import { once } from 'node:events';
import { connect } from 'node:net';
import { count, roughly, table } from '../lib/format.mjs';
import { usagePerCall } from '../lib/redis-usage.mjs';
import { alternate, medians } from '../lib/rounds.mjs';
import { startWorkers } from '../lib/workers.mjs';

const LISTENERS = 100;
const TURN_MS = 400;
const REPLICAS = 1000;
const HOT_KEYS = 1000;
// A local copy that is in use is confirmed again after half of `local.maxLag`.
const CONFIRM_EVERY_SECONDS = 2.5;
const CORE_MICROS = 1e6;

/** Runs misses with and without more subscribers on the library's channels, and shares the difference among them. */
export async function measureBroadcast({ server, admin, rounds }, inFlight) {
  const [writer, replica] = await startWorkers(['stampede', 'stampede'], { url: server.url, namespace: 'shop' });
  for (const worker of [writer, replica]) await worker.run('fill', { count: 1 });
  const channels = await admin.pubsub('CHANNELS', '*shop*');
  if (channels.length === 0) throw new Error('Found no channel that nestjs-stampede listens on.');

  async function turn(pace) {
    const misses = () => usagePerCall(admin, () => writer.run('misses', { inFlight: pace.inFlight, ms: TURN_MS }));
    await admin.flushall();
    const cpuBefore = await replica.run('cpuMicros');
    const few = await misses();
    const replicaCpu = ((await replica.run('cpuMicros')) - cpuBefore) / few.calls;
    const listeners = await Promise.all(Array.from({ length: LISTENERS }, () => listen(server, channels)));
    const many = await misses();
    for (const listener of listeners) listener.destroy();
    const each = (field) => (many[field] - few[field]) / LISTENERS;
    return { redisCpu: each('cpu'), traffic: each('traffic'), replicaCpu };
  }

  const paces = [
    { id: 'busy', inFlight },
    { id: 'alone', inFlight: 1 },
  ];
  const { busy, alone } = await alternate('Cost of a broadcast', paces, rounds, turn);
  return { busy: medians(busy), alone: medians(alone) };
}

/** A subscriber that throws its messages away unread. */
async function listen({ host, port }, channels) {
  const socket = connect(port, host);
  socket.write(`SUBSCRIBE ${channels.map((channel) => JSON.stringify(channel)).join(' ')}\r\n`);
  await once(socket, 'data');
  return socket;
}

export function estimate({ hitBusy, hitAlone, missBusy, missAlone, hitTraffic, entryBytes }, broadcast) {
  const paces = [
    { hit: hitBusy, miss: missBusy, ...broadcast.busy },
    { hit: hitAlone, miss: missAlone, ...broadcast.alone },
  ];
  const missesOn = (replicas, { miss, redisCpu }) => CORE_MICROS / (miss + (replicas - 1) * redisCpu);
  const confirmations = (REPLICAS * HOT_KEYS) / CONFIRM_EVERY_SECONDS;
  const ofCore = (microsPerSecond) => `${roughly((100 * microsPerSecond) / CORE_MICROS)}% of a core`;
  const row = (title, cell) => [title, ...paces.map(cell)];
  return table([
    ['Estimate for one Redis node', 'Calls arrive in batches', 'Calls arrive one by one'],
    row('Redis hits a second', ({ hit }) => roughly(CORE_MICROS / hit)),
    row(
      '… and the network that they take',
      ({ hit }) => `${roughly(((CORE_MICROS / hit) * hitTraffic * 8) / 1e9)} Gbit/s`,
    ),
    ...[10, 100, REPLICAS].map((replicas) =>
      row(`Misses a second, ${count(replicas)} replicas`, (pace) => roughly(missesOn(replicas, pace))),
    ),
    row('… and what each replica then spends on hearing them', (pace) =>
      ofCore(missesOn(REPLICAS, pace) * pace.replicaCpu),
    ),
    row(`Redis CPU to confirm ${count(HOT_KEYS)} hot keys on each of ${count(REPLICAS)} replicas`, ({ hit }) =>
      ofCore(confirmations * hit),
    ),
    row('Entries of 1 KB in 1 GB', () => roughly(1e9 / entryBytes)),
  ]);
}
