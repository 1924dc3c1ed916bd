import { FEW, glanceSql, type Reading, SCHEMA } from './change-log.js';
import type { Line } from './line.js';
import type { Position } from './position.js';

/** Only the function says whether a trim is due, so it is called at least this often. */
const CALL_INTERVAL = 250;
/** The first is for a snapshot that lists no running transaction. */
const LATER = { name: 'stampede_later', text: glanceSql(false) };
const ALL = { name: 'stampede_all', text: glanceSql(true) };

type Glance = Record<'keptSince' | 'snapshot' | 'dropped' | 'changes', string>;

/** Reads the table of changes: by a prepared statement while they are few, or else by `changes_since`. */
export class LogReader {
  private callDueAt = -Infinity;

  constructor(private readonly line: Line) {}

  async since(last: Pick<Position, 'snapshot' | 'epoch'> | undefined): Promise<Reading> {
    const glanced = last && performance.now() < this.callDueAt && (await this.glance(last));
    if (glanced && glanced.changes.length <= FEW) return glanced;

    const sql = `SELECT ${SCHEMA}.changes_since(${last ? `'${last.snapshot}'` : 'NULL'})`;
    const reading = JSON.parse(await this.line.ask(sql)) as Reading;
    // After many changes a glance would likely be a round trip in vain, and one trim may leave another due.
    const isCalm = !reading.isTrimDue && reading.changes.length <= FEW;
    this.callDueAt = isCalm ? performance.now() + CALL_INTERVAL : -Infinity;
    return reading;
  }

  private async glance({ snapshot, epoch }: Pick<Position, 'snapshot' | 'epoch'>): Promise<Reading | undefined> {
    const statement = snapshot.endsWith(':') ? LATER : ALL;
    const row = await this.line.askPrepared<Glance>({ ...statement, values: [snapshot, epoch] });
    return row && { ...row, epoch, isTrimDue: false, changes: JSON.parse(row.changes) as Reading['changes'] };
  }
}
