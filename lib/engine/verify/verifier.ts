import { AsyncResource } from 'node:async_hooks';
import { Semaphore } from '../../support/semaphore.js';
import type { Timers } from '../../support/timers.js';
import type { WaitGroup } from '../../support/wait-group.js';
import { HeldArguments } from '../../values/keys/arguments.js';
import type { Admission } from '../admission/admission.js';
import type { CachedEntry } from '../common/cached-entry.js';
import type { CacheRequest, Source } from '../common/request.js';
import type { EngineSettings } from '../common/settings.js';
import type { Flights } from '../load/flights.js';
import type { RefreshQueue } from '../load/refresh-queue.js';
import { runUnderNothing } from '../scope/frames.js';
import type { Comparer } from './comparer.js';

/** Further hits are not verified. Each that waits keeps its request's context alive. */
const MAX_QUEUED = 100;

/** One for all the caches of a process, since they may well share an origin. */
const turns = new Semaphore(1);

interface Hit {
  readonly request: CacheRequest;
  readonly entry: CachedEntry;
}

/** One load: for a hit, or for the hits of one batch. */
interface Job {
  readonly hits: Hit[];
  readonly ended: Promise<void>;
}

/** The policy's `verify`: loads a sample of the hits again, one at a time, while the origin has room to spare. */
export class Verifier {
  private readonly jobsOfBatches = new WeakMap<Source, Job>();
  private queued = 0;
  private isClosed = false;
  private leaveTurn: (() => void) | undefined;

  constructor(
    private readonly flights: Flights,
    private readonly refreshes: RefreshQueue,
    private readonly comparer: Comparer,
    private readonly admission: Admission,
    private readonly timers: Timers,
    private readonly pending: WaitGroup,
    private readonly settings: Pick<EngineSettings, 'classes' | 'random' | 'verifiesInCall'>,
  ) {}

  /** Call it in the hit's async context. With `verifiesInCall`, it gives what the hit is to wait for. */
  sample(hit: CacheRequest, entry: CachedEntry): Promise<void> | undefined {
    const { classes, random, verifiesInCall } = this.settings;
    // A page that is built again from its cached parts proves nothing unless those are verified too.
    if (hit.parent?.purpose !== 'verify' && random() >= hit.policy.verify.rate) return undefined;
    // 1. a tenant's request has its hit, and gives its connection back; 2. another takes that; 3. this load uses it.
    if (!verifiesInCall && !this.refreshes.accepts(hit)) return undefined;
    const job = this.jobsOfBatches.get(hit.source) ?? this.newJob(hit);
    if (!job) return undefined;
    const held = hit.held ?? HeldArguments.of(hit.args, classes);
    const alone = { parent: undefined, dependent: undefined, mustOutlast: undefined };
    job.hits.push({ request: hit.with({ ...alone, held, purpose: 'verify' }), entry });
    return verifiesInCall ? job.ended : undefined;
  }

  /** A load that is still running no longer holds up the other caches of the process. */
  close(): void {
    this.isClosed = true;
    this.leaveTurn?.();
  }

  private newJob({ source }: CacheRequest): Job | undefined {
    const { verifiesInCall } = this.settings;
    if (this.queued >= MAX_QUEUED && !verifiesInCall) return undefined;
    const hits: Hit[] = [];
    const context = new AsyncResource('StampedeVerify');
    // The hit may have been made by a load, of which this one is no part.
    const run = (): Promise<void> => context.runInAsyncScope(() => runUnderNothing(() => this.run(hits)));
    this.queued++;
    this.pending.add();
    // By then the hit has been answered, and the rest of its batch has gathered.
    const ended = Promise.resolve()
      .then(() => (this.jobsOfBatches.delete(source), verifiesInCall ? run() : this.inTurn(run)))
      .finally(() => (this.queued--, this.pending.done()));
    if (source.mayOmit) this.jobsOfBatches.set(source, { hits, ended });
    return { hits, ended };
  }

  private inTurn(run: () => Promise<void>): Promise<void> {
    return turns.run(() => new Promise((leave) => void run().then((this.leaveTurn = leave), () => leave())));
  }

  private async run(queued: readonly Hit[]): Promise<void> {
    const hits = queued.filter(({ entry }) => entry.isFresh(this.timers.now()));
    const first = hits[0]?.request;
    if (!first || this.isClosed) return;
    const verify = async (): Promise<unknown> =>
      this.admission.hasRoomToSpare(first.policy) && Promise.all(hits.map((hit) => this.verify(hit)));
    await this.refreshes.inOwnContext(first, verify);
  }

  private async verify({ request, entry }: Hit): Promise<void> {
    const load = await this.flights.loadApart(request);
    const comparing = this.comparer.compare(request, entry, load);
    // One that has passed its `timeout` is still at the origin, so it keeps the turn.
    await (this.settings.verifiesInCall ? comparing : load.loaded?.late);
  }
}
