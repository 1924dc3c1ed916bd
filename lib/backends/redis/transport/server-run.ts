import type { Redis } from 'ioredis';
import { createHash } from 'node:crypto';
import { nonce } from '../../../support/nonce.js';
import { isReplyError } from './reasons.js';

/** After this the next connection writes the record again. Until then processes go by what they remember. */
const KEEP_FOR = 365 * 24 * 3_600_000;
const RECORD = /^([A-Za-z\d]+) ([A-Za-z\d]+|-) (\S+) ([01]) (\d+)/;
const RUN_ID = /^[\da-f]{40}$/;

/** One run of one Redis server, from its start to its end. Its record is part of the stored format. */
export interface Run {
  /** Its `run_id`, or a nonce where INFO gives none. */
  readonly id: string;
  /** The `master_replid` that its replicas follow, or "-" if that is not known. */
  readonly history: string;
  readonly address: string;
  /** Whether anybody has judged how its data came from an earlier run. */
  readonly isJudged: boolean;
  /** How many slots it had as a Cluster's master, or else 0. */
  readonly slots: number;
}

/** The fields of INFO. There are none if the user may not ask. */
export type Info = Readonly<Record<string, string | undefined>>;

/** Asks the server about itself. */
export async function readInfo(client: Redis): Promise<Info> {
  const text = await client.info().catch((error: unknown) => orIfRefused(error, ''));
  return Object.fromEntries(text.split('\r\n').map((line) => line.split(':', 2) as [string, string]));
}

/** The server's own name for this run, if it gives one. */
export function runIdOf({ run_id: id }: Info): string | undefined {
  return RUN_ID.test(id ?? '') ? id : undefined;
}

/** A server takes a new `master_replid` when its first replica comes, so until then that says nothing. */
export function historyOf(info: Info): string {
  return (info.repl_backlog_active === '1' && info.master_replid) || '-';
}

/** `undefined` for anything but the record of a run. */
export function parseRun(record: string | null | undefined): Run | undefined {
  const [, id, history = '', address = '', judged, slots] = RECORD.exec(record ?? '') ?? [];
  return id === undefined ? undefined : { id, history, address, isJudged: judged === '1', slots: Number(slots) };
}

/** A server that refuses this is still of use: it is full, or will show what it lacks as an outage. */
export async function writeRun(client: Redis, key: string, run: Run): Promise<void> {
  const { id, history, address, isJudged, slots } = run;
  const record = `${id} ${history} ${address} ${+isJudged} ${slots}`;
  await client.eval(scriptOf(id), 1, key, record, KEEP_FOR).catch((error: unknown) => orIfRefused(error, undefined));
}

/** Names the run without a record. `undefined` if the server gives no way to know it again. */
export async function beginUnrecorded(client: Redis, info: Info, address: string): Promise<Run | undefined> {
  const run = { id: runIdOf(info) ?? nonce(), history: '-', address, isJudged: false, slots: 0 };
  if (runIdOf(info)) return run;
  return client.eval(scriptOf(run.id), 0).then(
    () => run,
    (error: unknown) => orIfRefused(error, undefined),
  );
}

/** Without INFO, the run's script tells: Redis keeps scripts in memory alone, and doesn't replicate them. */
export async function isCurrent(run: Run, client: Redis, key: string, info: Info): Promise<boolean> {
  if (runIdOf(info) && RUN_ID.test(run.id)) return run.id === runIdOf(info);
  const digest = createHash('sha1').update(scriptOf(run.id)).digest('hex');
  return client.evalsha(digest, 1, key).then(
    () => true,
    (error: unknown) => orIfRefused(error, false),
  );
}

/**
 * Whether the server has its data as a replica of that run, rather than from its own disk. A master that restarts takes
 * its old `master_replid` for its second, as a promoted replica does, but has received nothing. Without INFO, all that
 * tells is another address.
 */
export function isPromotedFrom(run: Run, info: Info, address: string): boolean {
  const { master_replid2: followed, total_net_repl_input_bytes: received } = info;
  if (followed === undefined) return address !== run.address;
  return received !== '0' && (run.history === '-' ? /[^0]/.test(followed) : followed === run.history);
}

/** Gives `fallback` for Redis's own error, and throws any other. */
export function orIfRefused<T>(error: unknown, fallback: T): T {
  if (!isReplyError(error)) throw error;
  return fallback;
}

/** Later releases must give the same text. It deletes first, so that a full server lets the write through. */
function scriptOf(id: string): string {
  return `-- run ${id}
if ARGV[1] then redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end`;
}
