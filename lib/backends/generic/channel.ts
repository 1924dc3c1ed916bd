import { randomBytes } from 'node:crypto';
import { fieldsOf, type Message, messagesIn } from '../../protocol/message.js';
import type { Timer } from '../../support/clock.js';
import { Deferred } from '../../support/deferred.js';
import { SLOW_CALL, type StoreConnection, type StoreSettings } from './store-connection.js';

/** Leaves room for the sender's name, within what `CacheStore.publish` promises. */
const MAX_BYTES = 7400;
/** More messages than this that wait to be sent become one, that anything may have changed. */
const MAX_UNSENT = 20_000;
/** After this many heartbeats without hearing itself a process sends an empty message, and after two more gives up. */
const BEATS_UNTIL_ECHO = 3;
const BEATS_UNTIL_LOST = 5;
const MOST_BEATS_UNTIL_RETRY = 30;
const FAILURES_UNTIL_WARNING = 2;
/** A subscription that has worked is replaced soon, and for some seconds often, since copies lag meanwhile. */
const QUICK_RETRY = 100;
const MOST_QUICK_RETRIES = 50;
const ALL = '"all",""';

/**
 * Carries messages between processes, in the format that they have on Redis. A subscription may be accepted and still
 * bring nothing, as behind PgBouncer, so it counts only while this process hears its own messages.
 */
export class Channel {
  isListening = false;
  private readonly sender = randomBytes(8).toString('hex');
  private unsent: string[] = [];
  /** For those that are `unsent` now. */
  private sent = new Deferred<void>();
  private sending: Promise<void> | undefined;
  private subscription: { readonly echo: Deferred<void>; stop?: () => void } | undefined;
  private silentBeats = 0;
  /** Subscriptions in a row that have brought nothing so far. */
  private failures = 0;
  private quickRetriesLeft = 0;
  private retry: Timer | undefined;
  private problem = '';

  constructor(
    private readonly name: string,
    private readonly connection: StoreConnection,
    private readonly settings: StoreSettings,
    private readonly onMessage: (message: Message) => void,
  ) {}

  /** Resolves once it has been published, or has failed to be. */
  send(message: Message): Promise<void> {
    if (!this.settings.store.publish) return Promise.resolve();
    const fields = JSON.stringify(fieldsOf(message)).slice(1, -1);
    if (this.unsent.push(Buffer.byteLength(fields) < MAX_BYTES ? fields : ALL) > MAX_UNSENT) this.unsent = [ALL];
    this.flush();
    return this.sent.promise;
  }

  /** Replaces the subscription. Resolves once the new one has been heard, or should have been. */
  async listen(): Promise<void> {
    const { store } = this.settings;
    if (!store.subscribe) return;
    this.stop();
    const subscription: typeof this.subscription = { echo: new Deferred() };
    this.subscription = subscription;
    this.isListening = this.connection.isInProcess;
    this.silentBeats = 0;
    if (this.quickRetriesLeft === 0 && this.failures++ === FAILURES_UNTIL_WARNING) this.warn();
    const isCurrent = (): boolean => this.subscription === subscription;
    const subscribe = async (): Promise<void> => {
      const onPayload = (payload: string): void => void (isCurrent() && this.receive(payload));
      subscription.stop = await store.subscribe!(this.name, onPayload, () => isCurrent() && this.lose());
      if (!isCurrent()) subscription.stop();
    };
    try {
      await this.connection.attempt(subscribe, SLOW_CALL);
      if (this.isListening) return;
      this.flush();
      await this.connection.attempt(() => subscription.echo.promise);
    } catch (error) {
      if (!subscription.stop) this.problem = ` (${this.connection.reasonOf(error)})`;
      if (isCurrent() && !this.isListening) this.retrySoon();
    }
  }

  onHeartbeat(): void {
    this.silentBeats++;
    if (!this.isListening) {
      const hasWaited = this.silentBeats > Math.min(2 ** this.failures, MOST_BEATS_UNTIL_RETRY);
      if (!this.subscription || hasWaited) void this.listen();
    } else if (this.silentBeats >= BEATS_UNTIL_LOST) this.lose();
    else if (this.silentBeats >= BEATS_UNTIL_ECHO) this.flush();
  }

  async close(): Promise<void> {
    await this.sending;
    this.quickRetriesLeft = 0;
    this.stop();
  }

  private receive(payload: string): void {
    if (!payload.startsWith(this.sender)) return messagesIn(payload).forEach(this.onMessage);
    this.silentBeats = 0;
    if (this.isListening) return;
    this.isListening = true;
    this.failures = 0;
    this.quickRetriesLeft = MOST_QUICK_RETRIES;
    this.retry?.cancel();
    this.problem = '';
    // Whatever was published until now is lost.
    this.onMessage({ kind: 'all' });
    this.subscription?.echo.resolve();
  }

  /** Waiters look again, and then poll. */
  private lose(): void {
    this.stop();
    this.retrySoon();
    this.onMessage({ kind: 'health' });
  }

  /** The end of an outage brings a new subscription anyway. */
  private retrySoon(): void {
    if (this.quickRetriesLeft === 0 || this.connection.outageReason !== undefined) return;
    this.quickRetriesLeft--;
    this.retry?.cancel();
    this.retry = this.settings.clock.after(QUICK_RETRY, () => void this.listen());
    this.retry.unref();
  }

  private stop(): void {
    const { subscription } = this;
    this.subscription = undefined;
    this.isListening = false;
    this.retry?.cancel();
    subscription?.echo.resolve();
    // A store's own clean-up must not end the process, whether it throws or rejects.
    new Promise((resolve) => resolve(subscription?.stop?.())).catch(() => {});
  }

  /** Sends what is waiting, or else an empty message. */
  private flush(): void {
    this.sending ??= new Promise<void>((resolve) => this.settings.defer(resolve)).then(async () => {
      do {
        const { unsent, sent } = this;
        this.unsent = [];
        this.sent = new Deferred();
        await this.publish(unsent);
        sent.resolve();
      } while (this.unsent.length > 0);
      this.sending = undefined;
    });
  }

  private async publish(messages: string[]): Promise<void> {
    try {
      do {
        let bytes = 0;
        const count = messages.findIndex((fields) => (bytes += Buffer.byteLength(fields) + 1) > MAX_BYTES);
        const payload = `${this.sender}[${messages.splice(0, count < 0 ? Infinity : count).join()}]`;
        await this.connection.attempt(() => this.settings.store.publish!(this.name, payload));
      } while (messages.length > 0);
    } catch (error) {
      this.problem = ` (${this.connection.reasonOf(error)})`;
    }
  }

  private warn(): void {
    this.settings.logger.warn(
      `Messages sent through ${this.connection.name} don't arrive${this.problem}. Until they do, waiters poll, and ` +
        `local copies follow other processes' invalidations within "local.maxLag".`,
    );
  }
}
