import type { Address } from '../../policy/address.js';
import type { HeldArguments } from '../../values/keys/arguments.js';
import { nearestObjects } from '../../values/keys/nearest-objects.js';
import type { CacheRequest, Source } from '../common/request.js';
import type { EngineSettings } from '../common/settings.js';
import type { Telemetry } from '../common/telemetry.js';

/** How many places in one method's arguments are remembered as being edited. */
const MAX_EDITED_PATHS = 100;

/** A caller's object that running loads were given as it is. */
interface LentObject {
  /** Knows how it was then. */
  readonly held: HeldArguments;
  /** Each with what to do if it is seen to have changed. */
  readonly loads: Map<CacheRequest, () => void>;
}

/**
 * G10: a value is stored only under the key that it was loaded for.
 * 1. a job sets tenant a, and its read queues a refresh; 2. the job sets tenant b; 3. the refresh loads b's rows.
 */
export class KeyGuard {
  /** By object, so that a call costs the same however many loads are watched. */
  private readonly lent = new Map<object, LentObject>();
  private readonly editedPaths = new WeakMap<Source, Set<string>>();

  constructor(
    private readonly telemetry: Telemetry,
    private readonly settings: Pick<EngineSettings, 'classes' | 'context'>,
  ) {}

  /** The request with the arguments to load with: its caller's own, but for those that have changed or are known to. */
  withSettledArguments(request: CacheRequest): CacheRequest {
    return request.held ? request.with({ args: request.held.forLoad(this.editedPaths.get(request.source)) }) : request;
  }

  /** Whether the request would still be cached, at its address, if it were made now. Call it in the load's async context. */
  holds(request: CacheRequest): boolean {
    const address = addressNow(request);
    if (address?.id === request.address.id) return !this.hasEnteredTransaction();

    const edits = request.held?.edits() ?? [];
    const hasLeftScope = address ? address.scope !== request.address.scope : edits.length === 0;
    if (request.isScopedByContext && hasLeftScope) {
      const remedy = ' Give each tenant a context of its own.';
      this.warn(request, '"context.scope" changed between a call and the end of its load', remedy);
    } else if (!this.learn(request.source, edits)) {
      this.warn(request, 'its key changed while it ran', '');
    }
    return false;
  }

  isInScope(scope: string | undefined): boolean {
    try {
      return this.settings.context.scope() === scope;
    } catch {
      return false;
    }
  }

  /** Whether `observe` has anything to look for. */
  get isWatching(): boolean {
    return this.lent.size > 0;
  }

  /**
   * A load that runs while its caller goes on may miss a change that is undone in time: 1. a loop calls with
   * `filter.id` a, which starts a refresh; 2. it sets b and calls, and the refresh reads b; 3. it sets a again.
   */
  watch(request: CacheRequest, onMismatch: () => void): (() => void) | undefined {
    const { held } = request;
    if (!held) return undefined;
    const objects = held.lent();
    for (const object of objects) {
      this.check(object);
      if (!this.lent.has(object)) this.lent.set(object, { held, loads: new Map() });
      this.lent.get(object)!.loads.set(request, onMismatch);
    }
    return () => objects.forEach((object) => this.unwatch(object, request));
  }

  /** Looks at the objects that a call is made with, for a load may have them too. */
  observe(call: CacheRequest): void {
    for (const object of nearestObjects(call.args, this.settings.classes)) this.check(object, call);
  }

  private check(object: object, call?: CacheRequest): void {
    const lent = this.lent.get(object);
    if (!lent?.held.hasChanged(object)) return;
    for (const [request, onMismatch] of lent.loads) {
      if (request.source === call?.source && request.address.id === call.address.id) continue;
      this.learn(request.source, request.held!.edits());
      this.unwatch(object, request);
      onMismatch();
    }
  }

  private unwatch(object: object, request: CacheRequest): void {
    const loads = this.lent.get(object)?.loads;
    if (loads?.delete(request) && loads.size === 0) this.lent.delete(object);
  }

  /** 1. a read queues a refresh; 2. its request begins a transaction; 3. the refresh reads a row that is rolled back. */
  private hasEnteredTransaction(): boolean {
    try {
      return this.settings.context.isInTransaction();
    } catch {
      // It needs a request, and `aroundRefresh` has left that behind.
      return false;
    }
  }

  /** Says whether the next load will be spared these edits. */
  private learn(source: Source, edits: readonly string[]): boolean {
    const paths = this.editedPaths.get(source) ?? new Set();
    this.editedPaths.set(source, paths);
    for (const path of edits) if (paths.size < MAX_EDITED_PATHS) paths.add(path);
    return edits.length > 0 && edits.every((path) => paths.has(path));
  }

  private warn({ policy }: CacheRequest, cause: string, remedy: string): void {
    this.telemetry.warnOnce(`${policy.name}: a result was neither stored nor shared, for ${cause}.${remedy}`);
  }
}

export function addressNow(request: CacheRequest): Address | undefined {
  try {
    return request.source.addressOf(request, request.held?.forKey() ?? request.args);
  } catch {
    return undefined;
  }
}
