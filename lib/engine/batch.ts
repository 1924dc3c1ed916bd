import { types } from 'node:util';
import type { Address } from '../policy/address.js';
import { invalidOption } from '../policy/checks.js';
import type { Policy } from '../policy/policy.js';
import { Deferred } from '../support/deferred.js';
import type { LoadContext } from './scope/load-context.js';
import type { Gatherer, Loaded, Run, RunPlan, Runs, SingleRun } from './load/run.js';
import type { Off } from './off.js';
import type { Reader } from './read.js';
import { ABSENT, CacheRequest, type Source } from './common/request.js';

/** A `getOrSetMany`, with one key for each id. */
export interface BatchCall {
  readonly ids: readonly unknown[];
  readonly keys: readonly string[];
  readonly policy: Policy;
  /** The address that an id has now. */
  addressOf(id: unknown): Address;
  /** Gives a `Map` by id. */
  load(ids: readonly unknown[], context: LoadContext): unknown;
}

/** Takes each id through the path of a single key. Gives their values in order, with `ABSENT` for those left out. */
export async function getOrSetMany(reader: Reader, runs: Runs, off: Off, call: BatchCall): Promise<unknown[]> {
  const { ids, keys, policy } = call;
  const source: Source = {
    mayOmit: true,
    share: 1 / ids.length,
    load: () => undefined,
    addressOf: (_, [id]) => call.addressOf(id),
  };
  const calls = ids.map(
    (id, index) => new CacheRequest(keys[index]!, call.addressOf(id), policy, source, undefined, [id]),
  );
  const waiting = reader.untilModeIsKnown(calls);
  const requests = waiting ? await waiting : calls;
  const mode = reader.modeOf(policy);
  if (mode === 'off') {
    return off.run(requests, (context) => load(call, ids, context).then((all) => ids.map((id) => valueIn(all, id))));
  }
  const [asked, answer] =
    mode === 'on'
      ? [requests, reader.serveOrLoad]
      : [requests.map((request) => request.with({ purpose: 'fill' })), reader.loadInShadow];
  const batch = new Batch(runs, call);
  runs.gather(source, batch);
  let answers: Promise<unknown>[];
  try {
    const looks = await Promise.all(asked.map((request) => reader.look(request)));
    answers = looks.map(async (look) => await answer(look));
  } finally {
    // Every id has looked before the loader starts, so that the misses load together.
    batch.open();
  }
  return Promise.all(answers);
}

/** An id whose claim was granted. */
interface Member {
  readonly request: CacheRequest;
  readonly plan: RunPlan;
  readonly previous: { readonly value: unknown } | undefined;
}

/** The ids that share one call of the loader. */
interface Round {
  readonly run: SingleRun;
  readonly isRefresh: boolean;
  readonly members: Member[];
  /** Those whose claims have yet to be answered. */
  readonly undecided: Set<Run>;
  readonly loaded: Deferred<Loaded>;
}

/** Gathers the ids that were granted, and runs the loader once for them all, in one slot. */
class Batch implements Gatherer {
  private round: Round | undefined;
  private isOpen = false;

  constructor(
    private readonly runs: Runs,
    private readonly call: BatchCall,
  ) {}

  open(): void {
    this.isOpen = true;
    if (this.round) this.startIfGathered(this.round);
  }

  enter(request: CacheRequest, isRefresh: boolean): Run {
    // Those who wait for a batch's misses are not to wait for its refreshes too.
    const round = this.round?.isRefresh === isRefresh ? this.round : this.newRound(request, isRefresh);
    const decide = (): void => void (round.undecided.delete(member) && this.startIfGathered(round));
    const member: Run = {
      slot: round.run.slot,
      addCaller: (parent) => round.run.addCaller(parent),
      start: async (own, plan, previous) => {
        round.members.push({ request: own, plan, previous });
        decide();
        return partOf(await round.loaded.promise, own);
      },
      end: decide,
    };
    round.undecided.add(member);
    return member;
  }

  private newRound(first: CacheRequest, isRefresh: boolean): Round {
    const run = this.runs.single(first);
    return (this.round = { run, isRefresh, members: [], undecided: new Set(), loaded: new Deferred() });
  }

  private startIfGathered(round: Round): void {
    const { run, members, isRefresh } = round;
    if (round.undecided.size > 0 || (!this.isOpen && round === this.round)) return;
    if (round === this.round) this.round = undefined;
    if (members.length === 0) return run.end();

    const requests = members.map(({ request }) => request);
    run.scope.ids = new Set(requests.map(({ address }) => address.id));
    const plan = { tags: members.flatMap(({ plan }) => plan.tags), entry: undefined, isRefresh };
    round.loaded.resolve(run.start(this.requestFor(requests), plan, previousOf(members)));
  }

  /** One request that stands for them all. It has the first one's address only while each id has its own. */
  private requestFor(requests: readonly CacheRequest[]): CacheRequest {
    const { call } = this;
    const ids = requests.map(({ args: [id] }) => id);
    const source: Source = {
      load: (_, context) => load(call, ids, context),
      addressOf({ address }) {
        const addresses = ids.map((id) => call.addressOf(id));
        return addresses.find((now, index) => now.id !== requests[index]!.address.id) ?? address;
      },
    };
    const times = requests.flatMap(({ mustOutlast }) => mustOutlast ?? []);
    return requests[0]!.with({
      source,
      held: undefined,
      mustOutlast: times.length > 0 ? Math.max(...times) : undefined,
    });
  }
}

async function load(call: BatchCall, ids: readonly unknown[], context: LoadContext): Promise<unknown> {
  const values = await call.load(ids, context);
  if (types.isMap(values)) return values;
  throw invalidOption(call.policy.name, 'the loader of a batch must return a Map by id.');
}

function valueIn(values: unknown, id: unknown): unknown {
  return types.isMap(values) && values.has(id) ? values.get(id) : ABSENT;
}

/** A `Map` by id, made when the loader first asks for it. */
function previousOf(members: readonly Member[]): { readonly value: unknown } {
  let values: Map<unknown, unknown> | undefined;
  return {
    get value() {
      const known = members.filter(({ previous }) => previous);
      return (values ??= new Map(known.map(({ request, previous }) => [request.args[0], previous!.value])));
    },
  };
}

function partOf(loaded: Loaded, request: CacheRequest): Loaded {
  const { settled } = loaded;
  if (settled.status === 'rejected') {
    const late = loaded.late?.then((whole) => whole && partOf(whole, request));
    return { ...loaded, request, isAboutOthers: true, late };
  }
  const value = valueIn(settled.value, request.args[0]);
  return { ...loaded, request, settled: { status: 'fulfilled', value } };
}
