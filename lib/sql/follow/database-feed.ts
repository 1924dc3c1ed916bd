import { createHash } from 'node:crypto';
import type { Client } from 'pg';
import type { ChangeFeed, FeedChange } from '../../index.js';
import type { TableTags } from '../table-tags.js';
import { type Reading, SCHEMA } from './change-log.js';
import { changesIn, tableTagIn } from './change-tags.js';
import { DIGEST, FACTS, IS_INSTALLED, type Shape, shapeOf } from './followed-tables.js';
import { Line } from './line.js';
import { LogReader } from './log-reader.js';
import { countRunning, hasGap, parsePosition, type Position } from './position.js';

/** What following needs of a database. */
export interface Followed {
  readonly tags: TableTags;
  readonly isInDoubt: boolean;
  newClient(): Client;
  /** Reads the catalog again. Never rejects. */
  refresh(isKnownToDiffer: boolean): Promise<void>;
  warn(message: string): void;
}

type Read = Awaited<ReturnType<ChangeFeed['read']>>;

/** The tables' definitions are looked at this often; with very many tables, for no more than this share of the time. */
const SHAPE_INTERVAL = 1000;
const SHAPE_SHARE = 0.02;
const LONGEST_SHAPE_INTERVAL = 10_000;
const TRIM = `SELECT ${SCHEMA}.trim_changes()`;
/** The server works, but won't let this role read the changes, or lacks a part of the schema, or is a standby. */
const REFUSED = /^(0A|3F|42)\w{3}$/;

/** A database's changes as tags, and which of its tables are followed. */
export class DatabaseFeed implements ChangeFeed {
  /** Missing while nothing is installed, or it can't be used. */
  shape: Shape | undefined;
  /** Whether the schema was there when that was last asked. */
  isInstalled = false;
  private lastPosition: string | undefined;
  private catalog = { json: '', digest: '' };
  private shapeDueAt = -Infinity;
  /** The snapshot of the reading after which the shape was last looked at. */
  private shapeSnapshot: string | undefined;
  private readonly line: Line;
  private readonly log: LogReader;
  private trimming: Promise<unknown> | undefined;

  constructor(
    readonly name: string,
    private readonly database: Followed,
  ) {
    this.line = new Line(() => database.newClient());
    this.log = new LogReader(this.line);
  }

  async read(text: string | undefined, maxTags: number): Promise<Read> {
    try {
      if (this.shape || (await this.lookForSchema())) return await this.readSince(text, maxTags);
    } catch (error) {
      if (!REFUSED.test(String((error as { code?: unknown }).code))) throw error;
      this.shape = undefined;
      if (await this.lookForSchema()) {
        this.database.warn(
          `the changes that "follow" records can't be read, so only this app's writes are seen, by table. ` +
            `Run "npx nestjs-stampede follow" again. ${String(error)}`,
        );
      }
    }
    return { position: undefined, changes: text === undefined ? [] : this.everything };
  }

  broaderTagOf(tag: string): string | undefined {
    return tableTagIn(tag, this.database.tags.names.prefix);
  }

  /** Has the next read look at the tables' definitions. */
  doubtShape(): void {
    this.shapeDueAt = -Infinity;
  }

  async close(): Promise<void> {
    this.line.close();
    await this.trimming;
  }

  private get everything(): FeedChange[] {
    return [{ tags: [this.database.tags.names.wildcard] }];
  }

  private get catalogDigest(): string {
    const { json } = this.database.tags.catalog;
    if (json !== this.catalog.json) this.catalog = { json, digest: createHash('sha256').update(json).digest('base64') };
    return this.catalog.digest;
  }

  private async lookForSchema(): Promise<boolean> {
    return (this.isInstalled = (await this.line.ask(IS_INSTALLED)) === 't');
  }

  private async readSince(text: string | undefined, maxTags: number): Promise<Read> {
    const last = parsePosition(text);
    const reading = await this.readLog(last);
    const { epoch, snapshot, dropped } = reading;
    const isStrange = reading.changes.some(([, oid]) => !this.database.tags.catalog.relations.has(oid));
    // A migration takes a transaction id, so there was none while the snapshot stayed the same.
    const isDue = performance.now() >= this.shapeDueAt && snapshot !== this.shapeSnapshot;
    const shape = this.shape && !isStrange && !isDue ? this.shape : await this.readShape(snapshot);

    // A name may have come to mean another table while no replica ran. One that runs ends everything as it reads a new catalog.
    const catalog = this.catalogDigest;
    const isSameCatalog = text === this.lastPosition || last?.catalog === catalog;
    const isWhole = last !== undefined && isSameCatalog && !hasGap(last, reading, shape.digest);
    const canBeNamed = !this.database.isInDoubt || reading.changes.length === 0;
    const changes = isWhole && canBeNamed ? changesIn(reading, shape, this.database.tags, maxTags) : undefined;
    const horizon = await this.horizonAfter(last, reading);
    const position: Position = { epoch, snapshot, dropped, shape: shape.digest, catalog, horizon };
    this.lastPosition = JSON.stringify(position);
    return { position: this.lastPosition, changes: changes ?? this.everything };
  }

  private async readLog(last: Position | undefined): Promise<Reading> {
    const reading = await this.log.since(last);
    if (reading.epoch !== null) {
      if (reading.isTrimDue) this.trimming ??= this.trim().finally(() => (this.trimming = undefined));
      return reading;
    }
    await this.line.ask(TRIM);
    const again = await this.log.since(last);
    if (again.epoch === null) throw new Error(`${SCHEMA}.state was emptied again.`);
    return again;
  }

  /** On a connection of its own, so that no writer waits for it. After a failure it pauses. */
  private async trim(): Promise<void> {
    const line = new Line(() => this.database.newClient());
    await line.ask(TRIM).catch(async (error) => {
      this.database.warn(`the table of changes could not be trimmed. ${String(error)}`);
      await new Promise((resolve) => setTimeout(resolve, SHAPE_INTERVAL));
    });
    line.close();
  }

  /** A new shape is taken before its position is given, so the invalidation of everything comes after the last load by the old one. */
  private async readShape(snapshot: string): Promise<Shape> {
    const askedAt = performance.now();
    const digest = await this.line.ask(DIGEST);
    const pause = Math.max(SHAPE_INTERVAL, (performance.now() - askedAt) / SHAPE_SHARE);
    if (digest !== this.shape?.digest) {
      const shape = shapeOf(digest, await this.line.ask(FACTS));
      await this.database.refresh(this.shape !== undefined);
      this.shape = shape;
      this.warnOfOutdated(shape);
    }
    this.shapeSnapshot = snapshot;
    this.shapeDueAt = askedAt + Math.min(pause, LONGEST_SHAPE_INTERVAL);
    return this.shape;
  }

  private warnOfOutdated({ outdated }: Shape): void {
    const { tags } = this.database;
    for (const [oid, problem] of outdated) {
      const table = tags.catalog.relations.get(oid);
      if (!table || !tags.isWatched(table)) continue;
      this.database.warn(
        `${JSON.stringify(`${table.schema}.${table.name}`)} ${problem}, so it is invalidated as a whole, and writes ` +
          `from outside may go unseen. Run "npx nestjs-stampede follow" again.`,
      );
    }
  }

  /** Whoever dropped a change had its id by then, and so a lower one than the next that is given out. */
  private async horizonAfter(
    last: Position | undefined,
    { epoch, dropped, snapshot }: Reading,
  ): Promise<string | undefined> {
    const isNew = dropped !== '0' && (dropped !== last?.dropped || epoch !== last.epoch);
    const horizon = isNew ? await this.line.ask('SELECT pg_catalog.pg_current_xact_id()') : last?.horizon;
    return countRunning(snapshot, horizon) > 0n ? horizon : undefined;
  }
}
