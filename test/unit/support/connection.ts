import type { Clock } from '../../../lib/support/clock.js';
import type { Backend } from '../../../lib/protocol/backend.js';
import type { Message } from '../../../lib/protocol/message.js';
import { CacheUnavailableError } from '../../../lib/errors.js';

const COMMANDS = [
  ...['read', 'isLocked', 'readTag', 'keepTag', 'claim', 'renew', 'commit', 'release'],
  ...['add', 'change', 'invalidateTag', 'clear', 'markTagStale', 'markedAt', 'rotateFence', 'holdPermits'],
] as const;
export type Command = (typeof COMMANDS)[number];
const WRITES: Command[] = ['keepTag', 'claim', 'commit', 'add', 'rotateFence'];
const FULL = 'it is full';

/** How long each message travels. Messages may overtake one another, and a message that takes `Infinity` is lost. */
export type Delays = (leg: 'command' | 'reply' | 'message', subject: Command | Message['kind']) => number;

/** One process's way to a store that others share, over a network that the test controls. */
export class Connection {
  /** What the process is given. */
  readonly store: Backend;
  /** The commands that were sent, in order. */
  readonly sent: Command[] = [];
  /** The tokens of the claims that the store has granted, and has seen no commit or release for. */
  readonly locks = new Set<string>();
  delays: Delays = () => 0;
  private outageReason: string | undefined;
  private isFull = false;
  private refusal: string | undefined;
  private isCut = false;
  /** What was on its way when the line was cut never arrives. */
  private line = 0;
  private readonly pending = new Map<Promise<unknown>, (error: Error) => void>();
  private readonly listeners: ((message: Message) => void)[] = [];

  constructor(
    /** Its own, on the store that is shared. */
    private readonly backend: Backend,
    private readonly clock: Clock,
  ) {
    const commands = COMMANDS.map((command) => [command, (...args: any[]) => this.send(command, args)]);
    const store = {
      ...Object.fromEntries(commands),
      onMessage: (listener: (message: Message) => void) => this.listeners.push(listener),
      timeout: 500,
      opened: () => Promise.resolve(),
      close: () => this.close(),
    };
    this.store = Object.defineProperty(store, 'outageReason', { get: () => this.outageReason ?? this.refusal });
    backend.onMessage((message) => this.travel('message', message.kind, () => this.publish(message)));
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
    this.publish({ kind: 'health' });
  }

  mend(): void {
    this.isCut = false;
    this.outageReason = undefined;
    this.publish({ kind: 'all' });
    this.publish({ kind: 'health' });
  }

  /** While it is full the store reads and deletes, but refuses to write. */
  setFull(isFull: boolean): void {
    this.isFull = isFull;
    if (!isFull) this.setRefusal(undefined);
  }

  private setRefusal(reason: string | undefined): void {
    if (this.refusal === reason) return;
    this.refusal = reason;
    this.publish({ kind: 'health' });
  }

  private async close(): Promise<void> {
    while (this.pending.size > 0) await Promise.allSettled(this.pending.keys());
    this.refuse('the connection was closed');
  }

  private refuse(reason: string): void {
    this.cut();
    this.outageReason = reason;
    for (const reject of this.pending.values()) reject(new CacheUnavailableError(reason));
    this.pending.clear();
  }

  private send(command: Command, args: any[]): Promise<unknown> {
    if (this.outageReason !== undefined) return Promise.reject(new CacheUnavailableError(this.outageReason));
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
        const result = await (this.backend[command] as (...args: any[]) => Promise<any>)(...args);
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

  private publish(message: Message): void {
    for (const listener of this.listeners) listener(message);
  }
}
