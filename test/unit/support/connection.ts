import type { Clock } from '../../../lib/engine/settings.js';
import type { CacheStore, Notice } from '../../../lib/engine/store.js';
import { CacheUnavailableError } from '../../../lib/errors.js';

const COMMANDS = [
  ...['read', 'readTag', 'stamp', 'claim', 'renew', 'commit', 'release'],
  ...['add', 'change', 'invalidateTag', 'clear'],
] as const;
export type Command = (typeof COMMANDS)[number];
const WRITES: Command[] = ['stamp', 'claim', 'commit', 'add'];
const FULL = 'it is full';

/** How long each message travels. Messages may overtake one another, and a notice that takes `Infinity` is lost. */
export type Delays = (leg: 'command' | 'reply' | 'notice', subject: Command | Notice['kind']) => number;

/** One process's way to a store that others share, over a network that the test controls. */
export class Connection {
  /** What the process is given. */
  readonly store: CacheStore;
  /** The commands that were sent, in order. */
  readonly sent: Command[] = [];
  /** The tokens of the claims that the store has granted, and has seen no commit or release for. */
  readonly locks = new Set<string>();
  delays: Delays = () => 0;
  private trouble: string | undefined;
  private isFull = false;
  private refusal: string | undefined;
  private isCut = false;
  private isServed = false;
  /** What was on its way when the line was cut never arrives. */
  private line = 0;
  private readonly pending = new Map<Promise<unknown>, (error: Error) => void>();
  private readonly listeners: ((notice: Notice) => void)[] = [];

  constructor(
    private readonly shared: CacheStore,
    private readonly clock: Clock,
  ) {
    const commands = COMMANDS.map((command) => [command, (...args: any[]) => this.send(command, args)]);
    const store = {
      ...Object.fromEntries(commands),
      listen: (listener: (notice: Notice) => void) => this.listeners.push(listener),
      opened: () => Promise.resolve(),
      close: () => this.close(),
    };
    this.store = Object.defineProperty(store, 'trouble', { get: () => this.trouble ?? this.refusal });
    // As on Redis, a process does not hear of its own doings.
    shared.listen((notice) => this.isServed || this.travel('notice', notice.kind, () => this.tell(notice)));
  }

  count(command: Command): number {
    return this.sent.filter((sent) => sent === command).length;
  }

  /** Drops every message from now on, without a word. */
  cut(): void {
    this.isCut = true;
    this.line++;
  }

  /** Cuts the line, and lets the process know. */
  fail(reason = 'the line is down'): void {
    this.refuse(reason);
    this.tell({ kind: 'health' });
  }

  mend(): void {
    this.isCut = false;
    this.trouble = undefined;
    this.tell({ kind: 'all' });
    this.tell({ kind: 'health' });
  }

  /** While it is full the store reads and deletes, but refuses to write. */
  setFull(isFull: boolean): void {
    this.isFull = isFull;
    if (!isFull) this.setRefusal(undefined);
  }

  private setRefusal(reason: string | undefined): void {
    if (this.refusal === reason) return;
    this.refusal = reason;
    this.tell({ kind: 'health' });
  }

  private async close(): Promise<void> {
    while (this.pending.size > 0) await Promise.allSettled(this.pending.keys());
    this.refuse('the connection was closed');
  }

  private refuse(reason: string): void {
    this.cut();
    this.trouble = reason;
    for (const reject of this.pending.values()) reject(new CacheUnavailableError(reason));
    this.pending.clear();
  }

  private send(command: Command, args: any[]): Promise<unknown> {
    if (this.trouble !== undefined) return Promise.reject(new CacheUnavailableError(this.trouble));
    this.sent.push(command);
    let refuse!: (error: Error) => void;
    const reply = new Promise((resolve, reject) => {
      refuse = reject;
      this.travel('command', command, async () => {
        if (this.isFull && (WRITES.includes(command) || args[1]?.kind === 'set')) {
          return this.travel('reply', command, () => {
            this.pending.delete(reply);
            this.setRefusal(FULL);
            // The store may have room again by the time that its refusal arrives.
            this.clock.after(0, () => this.setFull(this.isFull));
            reject(new CacheUnavailableError(FULL));
          });
        }
        this.isServed = true;
        const serving = (this.shared[command] as (...args: any[]) => Promise<any>)(...args);
        this.isServed = false;
        const result = await serving;
        if (command === 'claim' && result.kind === 'granted') this.locks.add(args[1].token);
        if (command === 'commit' || command === 'release') this.locks.delete(args[1]);
        this.travel('reply', command, () => this.pending.delete(reply) && resolve(result));
      });
    });
    this.pending.set(reply, refuse);
    return reply;
  }

  private travel(...[leg, subject, arrive]: [...Parameters<Delays>, arrive: () => unknown]): void {
    const { line } = this;
    const delay = this.isCut ? Infinity : this.delays(leg, subject);
    if (delay < Infinity) this.clock.after(delay, () => this.line === line && arrive());
  }

  private tell(notice: Notice): void {
    for (const listener of this.listeners) listener(notice);
  }
}
