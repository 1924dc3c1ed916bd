import { MAX_WAITING_OWNERS, type PermitRequest } from '../../protocol/permits.js';
import type { Layout } from './layout.js';
import type { CacheRecord, StoreTime } from './record.js';
import type { Records } from './records.js';

/**
 * A name's permits move to a new record after this long. Each load writes them twice, and while any transaction stays
 * open, PostgreSQL keeps every version of a row and walks through them all to find the newest.
 */
const PERIOD = 5000;
/** A record takes over only from the one before it, so a process must ask in every period, however long its lease. */
export const ASK_WITHIN = 2000;
/** A record's token is one of these, and then the list. */
const OPEN = 'open,';
const CLOSED = 'closed,';

interface Share {
  readonly owner: string;
  readonly held: number;
  readonly wanted: number;
  readonly until: number;
}

const SHARE = /(\w+) (\d+) (\d+) (\d+),/g;

/** How many permits were granted, and the other processes whose turn has come. */
interface Granted {
  readonly granted: number;
  readonly due: string[];
}

/** Applies a request to the record of the current period, which begins with the list that the last one closed with. */
export async function holdPermits(
  { records, layout }: { readonly records: Records; readonly layout: Layout },
  name: string,
  request: PermitRequest,
  now: StoreTime,
): Promise<Granted> {
  let period = periodOf(now);
  let inherited: string | undefined;
  for (;;) {
    const outcome = await records.update(layout.permits(name, period), (record) => {
      // 1. another process, whose clock is ahead, takes the list to the next record; 2. this one would grant from the old.
      if (record.token?.startsWith(CLOSED)) return { movedTo: period + 1 };
      if (periodOf(record.now) > period) return { movedTo: periodOf(record.now) };
      const list = record.token ?? inherited;
      if (list === undefined) return undefined;
      const { shares, ...granted } = grant(sharesIn(list), request, record.now);
      keep(record, OPEN, shares, period);
      return granted;
    });
    if (!outcome) inherited = await records.update(layout.permits(name, period - 1), (last) => close(last, period - 1));
    else if ('movedTo' in outcome) [period, inherited] = [outcome.movedTo, undefined];
    else return outcome;
  }
}

function periodOf({ earliest }: StoreTime): number {
  return Math.floor(earliest / PERIOD);
}

/** Gives its last list. One that nobody has opened is closed too, since somebody may be about to. */
function close(record: CacheRecord, period: number): string {
  if (!record.token?.startsWith(CLOSED)) keep(record, CLOSED, sharesIn(record.token), period);
  return record.token!;
}

/** It lasts for two periods after its own, by when no process is still on its way to it. */
function keep(record: CacheRecord, state: string, shares: readonly Share[], period: number): void {
  const list = shares.map(({ owner, held, wanted, until }) => `${owner} ${held} ${wanted} ${until},`).join('');
  record.setToken(state + list, (period + 3) * PERIOD - record.now.earliest);
}

/** Grants what is free and is not due to a process that asked earlier. */
function grant(
  before: readonly Share[],
  request: PermitRequest,
  { earliest, latest }: StoreTime,
): Granted & { shares: Share[] } {
  const { owner, held, wanted, limit, lease } = request;
  const listed = before.filter(({ until }) => until > latest);
  const others = listed.filter((share) => share.owner !== owner);
  const index = listed.findIndex((share) => share.owner === owner && share.wanted > 0);
  const turn = index < 0 ? others.length : index;

  let free = others.reduce((left, share) => left - share.held, limit - held);
  const unclaimed = others.slice(0, turn).reduce((left, share) => left - share.wanted, free);
  const granted = Math.max(Math.min(unclaimed, wanted), 0);
  free -= granted;

  const own = { owner, held: held + granted, wanted: wanted - granted, until: Math.floor(earliest + lease) };
  const hasRoom = others.filter((share) => share.held === 0).length < MAX_WAITING_OWNERS;
  const isListed = own.held > 0 || (own.wanted > 0 && (hasRoom || index >= 0));
  const shares = isListed ? others.toSpliced(granted > 0 ? others.length : turn, 0, own) : others;

  const due: string[] = [];
  for (const share of shares) {
    if (free > 0 && share.wanted > 0) due.push(share.owner);
    free -= share.wanted;
  }
  return { granted, due, shares };
}

function sharesIn(text = ''): Share[] {
  return Array.from(text.matchAll(SHARE), ([, owner = '', held, wanted, until]) => ({
    owner,
    held: Number(held),
    wanted: Number(wanted),
    until: Number(until),
  }));
}
