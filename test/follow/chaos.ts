// FOLLOW_CHAOS=2m FOLLOW_SEED=7 npm run jest -- test/follow -t 'chaos, on pgbouncer'
import { setTimeout as sleep } from 'node:timers/promises';
import ms, { type StringValue } from 'ms';
import { followSql } from '../../lib/sql/follow/install.js';
import type { FaultProxy } from '../support/fault-proxy.js';
import { until } from '../support/gate.js';
import { type Route, ROUTES, sql } from '../support/postgres.js';
import { Replica } from '../support/replica.js';
import { Dice } from '../unit/support/dice.js';
import type { Rig } from './rig.js';

const ROWS = 120;
const TEAMS = 30;
/** Each row is written at most once in a round, so that no later write hides one that was lost. */
const WRITES = 12;
const QUERIES = [
  ...Array.from({ length: ROWS }, (_, id) => `SELECT score FROM player WHERE id = ${id}`),
  ...Array.from({ length: TEAMS }, (_, team) => `SELECT sum(score)::int AS score FROM player WHERE team = ${team}`),
];
const TABLES = `CREATE TABLE team AS SELECT generate_series(0, ${TEAMS - 1}) AS id; ALTER TABLE team ADD PRIMARY KEY (id);
  CREATE TABLE player (id int PRIMARY KEY, team int REFERENCES team, score int DEFAULT 0);
  INSERT INTO player SELECT id, id % ${TEAMS} FROM generate_series(0, ${ROWS - 1}) id;`;
const bump = (id: number) => `UPDATE player SET score = score + 1 WHERE id = ${id} RETURNING score`;

const FAULTS = {
  'no fault': (chaos) => chaos.timeOutsideWrites(),
  'a writer killed after its commit': (chaos) => chaos.killAfterCommit(chaos.anyIndex()),
  'a reader of the changes killed': (chaos) => Promise.all([chaos.write(), chaos.kill(chaos.anyIndex(), 30)]),
  async 'every replica killed'(chaos) {
    await Promise.all([chaos.write(), chaos.killAfterCommit(0), chaos.kill(1, 30)]);
    await chaos.write();
  },
  async 'Redis cut off, and every replica killed'(chaos) {
    chaos.proxy.refuse();
    await chaos.write();
    await Promise.all([chaos.kill(0, 200), chaos.kill(1, 200)]);
    chaos.proxy.heal();
  },
  async 'Redis restarted from a snapshot'(chaos) {
    await chaos.rig.fleet.redis.save();
    await chaos.write();
    await Promise.all([chaos.write(), chaos.rig.fleet.server.restart()]);
  },
  async 'PostgreSQL restarted'(chaos) {
    await Promise.all([chaos.write(), sleep(20).then(() => chaos.rig.postgres.server.shutDown())]);
    await chaos.rig.postgres.server.restart();
  },
  async 'PostgreSQL crashed'(chaos) {
    await Promise.all([chaos.write(), sleep(20).then(() => chaos.rig.postgres.server.kill())]);
    await chaos.rig.postgres.server.restart();
  },
} satisfies Record<string, (chaos: Chaos) => Promise<unknown>>;

type Fault = keyof typeof FAULTS;

/** Two replicas that read all the time, and rounds of writes under a fault. After each, every entry must come right. */
class Chaos {
  readonly violations: string[] = [];
  readonly counts: Record<string, number> = {};
  /** For how many milliseconds an entry stayed old after a write from outside, with no fault. */
  readonly lags: number[] = [];
  proxy!: FaultProxy;
  private unwritten: number[] = [];

  constructor(
    readonly rig: Rig,
    private readonly route: Route,
    private readonly random: () => number,
  ) {}

  private get replicas(): Replica[] {
    return this.rig.fleet.replicas;
  }

  async start(): Promise<void> {
    await this.rig.sql(`${TABLES} ${followSql([])}`);
    this.proxy = await this.rig.fleet.proxy();
    this.rig.fleet.redis.on('error', () => {});
    await Promise.all(this.replicas.map((_, index) => this.boot(index)));
    await this.findOld();
  }

  async round(name: string, fault: (chaos: Chaos) => Promise<unknown>): Promise<void> {
    this.unwritten = Array.from({ length: ROWS }, (_, id) => id);
    // One transaction stays open throughout, and so commits after many that began later.
    const open = await this.rig.connect();
    await open.query(`BEGIN; ${bump(this.anyRow())}`);
    await this.write();
    await fault(this);
    await open.query('COMMIT').catch(() => {});
    await open.end();

    await until(() => sql(this.rig.url(this.route), 'SELECT 1').catch(() => false), 20_000, 50);
    await Promise.all(this.replicas.map(({ isAlive }, index) => isAlive || this.replace(index)));
    await this.check(name, 10_000);
    this.count(name);
  }

  async check(after: string, patience: number): Promise<void> {
    let old: string[] = [];
    await until(async () => (old = await this.findOld()).length === 0, patience, 100).catch(() => {});
    for (const problem of old) this.violations.push(`After ${after}: ${problem}`);
  }

  /** A write that fails, or whose process dies, may have been committed. One that returns must be read back at once. */
  async write(): Promise<void> {
    for (let count = 0; count < WRITES; count++) {
      const [id, replica] = [this.anyRow(), this.replicas[this.anyIndex()]!];
      const writing =
        this.random() < 0.5 || !replica.isAlive
          ? sql(this.rig.url(), bump(id)).then(() => this.count('writes from outside'))
          : this.writeAndRead(replica, id);
      // A pooler keeps its clients waiting while its server is down.
      await Promise.race([writing.catch(() => {}), sleep(50)]);
    }
  }

  async timeOutsideWrites(): Promise<void> {
    for (let count = 0; count < 5; count++) {
      const [id, replica] = [this.anyRow(), this.replicas[this.anyIndex()]!];
      await sleep(this.random() * 100);
      const [{ score }] = await sql(this.rig.url(), bump(id));
      const writtenAt = performance.now();
      const scoreNow = () =>
        replica.run(async ({ read, cache }, text) => (await read(cache, text)).rows[0].score, QUERIES[id]);
      await until(async () => (await scoreNow()) === score).catch(() => {});
      this.lags.push(performance.now() - writtenAt);
    }
  }

  async kill(index: number, within: number): Promise<void> {
    await sleep(this.random() * within);
    await this.replicas[index]!.kill();
  }

  async killAfterCommit(index: number): Promise<void> {
    await this.replicas[index]!.run(({ writeAndDie }, text) => writeAndDie(text), bump(this.anyRow())).catch(() => {});
    await this.replicas[index]!.kill();
  }

  anyIndex(): number {
    return Math.floor(this.random() * this.replicas.length);
  }

  anyRow(): number {
    return this.unwritten.splice(Math.floor(this.random() * this.unwritten.length), 1)[0]!;
  }

  private async writeAndRead(replica: Replica, id: number): Promise<void> {
    const [written, read] = await replica.run(
      async ({ query, read, cache }, write, text) => [
        (await query(write))[0].score,
        (await read(cache, text)).rows[0].score,
      ],
      bump(id),
      QUERIES[id],
    );
    if (read < written) this.violations.push(`A writer read ${read} for row ${id}, having written ${written}.`);
    this.count('writes read back');
  }

  private async findOld(): Promise<string[]> {
    const right = await sql(this.rig.url(), `SELECT ARRAY[${QUERIES.map((text) => `(${text})`).join()}] AS scores`);
    const found = this.replicas.map(async (replica) => {
      const results = await replica
        .run(({ read, cache }, texts) => Promise.all(texts.map((text: string) => read(cache, text))), QUERIES)
        .catch(String);
      if (typeof results === 'string') return [results];
      this.count('entries checked', results.length);
      this.count('of them hits', results.filter(({ isHit }) => isHit).length);
      return QUERIES.flatMap((text, index) =>
        results[index].rows[0].score === right[0].scores[index] ? [] : `replica ${replica.index} is old on ${text}`,
      );
    });
    return (await Promise.all(found)).flat();
  }

  private async replace(index: number): Promise<void> {
    const { defaults } = this.replicas[index]!;
    this.replicas[index] = Object.assign(await Replica.start(index), { defaults });
    await this.boot(index);
  }

  private async boot(index: number): Promise<void> {
    const { replica } = await this.rig.boot(index, { redis: this.proxy.url }, this.rig.url(this.route));
    await replica.run((scope, texts) => scope.keepReading(scope, texts), QUERIES);
  }

  private count(what: string, times = 1): void {
    this.counts[what] = (this.counts[what] ?? 0) + times;
  }
}

const duration = ms((process.env.FOLLOW_CHAOS ?? '0s') as StringValue);
const seed = Number(process.env.FOLLOW_SEED ?? 1);
const SHORT_RUNS: Record<Route, Fault[]> = {
  postgres: ['a writer killed after its commit', 'Redis restarted from a snapshot'],
  pgbouncer: ['PostgreSQL crashed'],
};

export function chaosTests(rig: Rig): void {
  it.each(ROUTES)(
    'G4: no entry stays old in chaos, on %s, but for one whose change is hidden',
    async (route) => {
      const { random } = new Dice(seed);
      const chaos = new Chaos(rig, route, random);
      await chaos.start();

      const end = performance.now() + duration;
      for (let faults = SHORT_RUNS[route]; faults.length > 0;) {
        for (const fault of faults) await chaos.round(fault, FAULTS[fault]);
        faults = performance.now() < end ? (Object.keys(FAULTS) as Fault[]).sort(() => random() - 0.5) : [];
      }

      const lags = chaos.lags.sort((a, b) => a - b).map(Math.round);
      const lag = { writes: lags.length, median: lags[lags.length >> 1], longest: lags.at(-1) };
      if (duration > 0) process.stderr.write(`${JSON.stringify({ route, seed, ...chaos.counts, lag }, null, 2)}\n`);
      expect(chaos.violations).toEqual([]);
      expect(chaos.counts['writes read back']).toBeGreaterThan(0);

      const hide = 'DELETE FROM nestjs_stampede.changes WHERE xid = pg_current_xact_id()';
      // The checker can fail, once the last fault has done ending entries.
      await until(async () => {
        await sql(rig.url(), `${bump(0)}; ${hide}`);
        await chaos.check('a hidden change', 250);
        return chaos.violations.some((violation) => violation.endsWith(`is old on ${QUERIES[0]}`));
      });
    },
    duration + 120_000,
  );
}
