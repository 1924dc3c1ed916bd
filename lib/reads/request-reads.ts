import { digestOfText, idOf, type Input, isByPresence, labelOf, type Messages, PRESENT, stateOf } from './inputs.js';
import { type Listener, Observer } from './observer.js';

/** A part of the route that reads the request: the handler with all inside the cache, or an interceptor around it. */
export class Reader {
  readonly inputs = new Map<string, Input>();
  readonly written = new Set<string>();
  /** Each has one of its reads of the async context count for the load. */
  readonly ofContext: (() => void)[] = [];
  /** The value that it is passing on, with a digest of it from before it could have been changed by a read. */
  given: { readonly value: unknown; print?: string } | undefined;
  hasReplaced = false;
  /** Whether it has asked for the request before the handler began. */
  hasAsked = false;

  constructor(readonly interceptor?: object) {}
}

/** What lets a route read something that differs by client. */
export interface Allowance {
  /** In lower case. */
  readonly ignored: ReadonlySet<string>;
  /** The properties of the request that say whose entry it is. All of each may be read. */
  readonly owned: ReadonlySet<string>;
  /** Those that the key or the scope is made of. What is read of them counts by its value. */
  readonly keyed: ReadonlySet<string>;
  /** Whether the query's fields are told apart. */
  readonly splitsQuery: boolean;
}

/** What a response was made from. */
export interface Dependencies {
  /** Each with what it was when the request was looked up, in a fixed order. */
  readonly states: readonly (readonly [input: Input, state: unknown])[];
  /** What keeps the response from being shared, and its name in `ignore`. */
  readonly personal: Personal | undefined;
}

/** Something that may differ by client, and that no entry can be kept apart by. */
export interface Personal {
  readonly label: string;
  readonly name: string;
}

/**
 * What a route reads of one request. A request is in the hands of one reader at a time: each interceptor on the way in,
 * the handler, each interceptor on the way out, and last the server with its hooks. Any but the handler counts only if
 * it replaces the body.
 */
export class RequestReads implements Listener {
  readonly handler = new Reader();
  private readonly server = new Reader();
  /** From the outside in. */
  private readonly around: Reader[] = [];
  private current: Reader | undefined = this.handler;
  private readonly beside: Reader[] = [];
  private holder: Reader | undefined;
  private observer: Observer | undefined;
  private isStopped = false;
  private hasEnded = false;
  private allowance: Allowance | undefined;
  private readonly states = new Map<string, unknown>();

  /** Without `watchesWayIn`, nothing is seen until the handler begins. */
  constructor(
    private readonly messages: Messages,
    readonly watchesWayIn = true,
  ) {}

  /** Watching has a cost, so it waits until somebody may read. */
  private observe(): Observer {
    return (this.observer ??= new Observer(this.messages, this));
  }

  /** Ends the watching. What was read is kept. */
  stop(): void {
    this.observer?.stop();
    this.isStopped = true;
  }

  /** Somebody has asked for the request. */
  onUse(): void {
    if (this.isStopped || this.allowance) return;
    for (const reader of [this.current, ...this.beside]) if (reader) reader.hasAsked = true;
    if (this.watchesWayIn) this.observe().start();
  }

  /** For the cache's own reads. */
  quietly<T>(work: () => T): T {
    return this.observer ? this.observer.with('quiet', work) : work();
  }

  /** For the route's code, even if a step of the cache's own calls it. */
  reported<T>(work: () => T): T {
    return this.observe().with('reported', work);
  }

  /** What `work` reads, which is not counted for the response. */
  of(work: () => unknown): Input[] {
    const { current } = this;
    const reader = (this.current = new Reader());
    this.beside.length = 0;
    try {
      this.observe().start().with('reported', work);
    } finally {
      this.current = current;
    }
    return [...reader.inputs.values()];
  }

  /** Adds the next interceptor on the way in. */
  readerFor(interceptor: object): Reader {
    const reader = new Reader(interceptor);
    this.around.push(reader);
    return reader;
  }

  turnTo(reader: Reader | undefined): void {
    this.current = reader;
  }

  /** An interceptor has handed the request on, and its own code goes on until it next waits. */
  goOnBeside(reader: Reader): void {
    if (this.beside.push(reader) === 1) void Promise.resolve().then(() => (this.beside.length = 0));
  }

  /** The handler is about to run. The request is as it was when it was looked up. */
  begin(allowance: Allowance): void {
    this.allowance = allowance;
    this.current = this.handler;
    this.beside.length = 0;
    const fixed = this.observe().start().watchOwn();
    this.quietly(() => {
      for (const { inputs } of this.around) for (const input of inputs.values()) this.keepState(input);
      for (const input of fixed) this.onRead(input);
    });
  }

  /** A value has come out of the reader inside this one; or, without one, out of the outermost. */
  handOver(value: unknown, reader = this.server): void {
    if (this.hasEnded) return;
    const inner = this.around[this.around.indexOf(reader) + 1];
    if (inner) {
      const { given } = inner;
      inner.hasReplaced ||=
        !given || value !== given.value || (given.print !== undefined && given.print !== this.printOf(inner, value));
      inner.given = undefined;
    }
    reader.given = { value };
    if (reader.inputs.size > 0 || reader.ofContext.length > 0 || reader.hasAsked) this.keepPrint(reader);
    this.current = reader;
  }

  /** The handler has given a value, and may give more. */
  resumeHandler(): void {
    this.holder = this.current;
    this.current = this.handler;
  }

  /** It has given its last, so the request is in the hands of whoever that has reached. */
  endHandler(): void {
    this.current = this.holder ?? this.current;
  }

  /** The last value has left the interceptors. What their finalizers read can't reach it. */
  leave(): void {
    // A handler that gives no value may be about to send its own.
    if (this.server.given?.value === undefined) return this.turnTo(this.handler);
    this.current = undefined;
    queueMicrotask(() => (this.current ??= this.server));
  }

  /** Ends the watching, at the body that is about to be sent. */
  end(body: unknown): void {
    this.stop();
    const { given } = this.server;
    this.server.hasReplaced = given?.print !== undefined && given.print !== this.printOf(this.server, body);
    // One that has sent the response by itself.
    for (const reader of this.around) reader.hasReplaced ||= reader.given !== undefined;
    for (const reader of [...this.around, this.server]) reader.given = undefined;
    this.hasEnded = true;
  }

  /** Notes what a value reads as it is written out, such as the request's headers within it. */
  writeOut(value: unknown): void {
    this.printOf(this.server, value);
  }

  /** The interceptors around the cache that have had a hand in the response. */
  replacers(): object[] {
    return this.around.flatMap(({ hasReplaced, interceptor }) => (hasReplaced ? [interceptor!] : []));
  }

  /** Whether the response may hold what an interceptor has read on the way in. */
  needsWayIn(): boolean {
    return this.around.some(({ hasAsked, hasReplaced }) => hasAsked && hasReplaced);
  }

  /** Has what those have read of the async context count for the load at hand. */
  countContext(): void {
    for (const { hasReplaced, ofContext } of this.around) if (hasReplaced) for (const count of ofContext) count();
  }

  onContextRead(reader: Reader, count: () => void): void {
    if (this.isStopped) return;
    reader.ofContext.push(count);
    this.keepPrint(reader);
  }

  /** `skips` leaves out what the caller knows not to count. */
  dependencies(skips: (input: Input) => boolean): Dependencies {
    const readers = [this.handler, ...[...this.around, this.server].filter(({ hasReplaced }) => hasReplaced)];
    const inputs = readers.flatMap((reader) => [...reader.inputs.values()].map((input) => this.counted(input) ?? []));
    const counted = inputs.filter((input): input is Input => input.length > 0 && !skips(input as Input));
    const states = [...new Map(counted.map((input) => [idOf(input), input]))]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([id, input]) => [input, this.states.get(id)] as const);
    const [found] = states.find(([[kind], state]) => state === PRESENT && isByPresence(kind)) ?? [];
    return { states, personal: found && { label: labelOf(found), name: found[1] } };
  }

  onRead(input: Input): void {
    const reader = this.current;
    const id = idOf(input);
    if (!reader || reader.written.has(id)) return;
    for (const { inputs } of [reader, ...this.beside]) inputs.set(id, input);
    if (this.allowance) this.keepState(input);
    this.keepPrint(reader);
  }

  onWrite(input: Input): void {
    this.current?.written.add(idOf(input));
  }

  watchesFieldsOf(name: string): boolean {
    const { allowance } = this;
    return name === 'query' ? (allowance?.splitsQuery ?? false) : (allowance?.keyed.has(name) ?? false);
  }

  private counted(input: Input): Input | undefined {
    const { ignored, owned, keyed } = this.allowance!;
    const [kind, name, field] = input;
    if (ignored.has((name === 'query' ? (field ?? name) : name).toLowerCase())) return undefined;
    if (kind !== 'request') return input;
    if (owned.has(name)) return undefined;
    return keyed.has(name) ? ['value', name] : input;
  }

  private keepState(read: Input): void {
    const input = this.counted(read);
    if (input && !this.states.has(idOf(input))) this.states.set(idOf(input), stateOf(this.messages, input));
  }

  /** What the value itself reads as it is written out, such as the request's headers within it, is the handler's. */
  private keepPrint(reader: Reader): void {
    const { given } = reader;
    if (!given || given.print !== undefined || !this.allowance) return;
    const { current } = this;
    this.current = this.handler;
    // Writing it out may read the async context, which leads back here.
    given.print = '';
    given.print = this.reported(() => this.printOf(reader, given.value));
    this.current = current;
  }

  /** The headers that an interceptor sets on the way out are stored with the body, so they count as part of it. */
  private printOf(reader: Reader, value: unknown): string {
    const response = this.messages.response as { getHeaders?(): unknown };
    const headers = reader === this.server ? '' : this.quietly(() => JSON.stringify(response.getHeaders?.()));
    try {
      const isBody = typeof value === 'string' || ArrayBuffer.isView(value);
      return headers + digestOfText(isBody ? (value as string) : (JSON.stringify(value ?? undefined) ?? ''));
    } catch {
      // It can't be sent as it is, so somebody further out will replace it.
      return headers;
    }
  }
}
