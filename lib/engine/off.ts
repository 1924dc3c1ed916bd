import type { Timers } from '../support/timers.js';
import { passOnResult } from './common/own-code.js';
import { ABSENT, type CacheRequest } from './common/request.js';
import { passOnTags } from './common/tags.js';
import type { LoadTracker } from './load/load-tracker.js';
import type { Finder } from './lookup/finder.js';
import type { LoadContext } from './scope/load-context.js';

/**
 * Calls whose `mode` is off: the loader runs at once, with no limit or deadline. To a page it is the page's own code.
 * The page still takes on the part's key, tags and ttl, so whatever ended it before goes on ending it.
 */
export class Off {
  constructor(
    private readonly tracker: LoadTracker,
    private readonly finder: Finder,
    private readonly timers: Timers,
  ) {}

  /** `load` gives one value for each of the calls, which have one policy. */
  async run(calls: readonly CacheRequest[], load: (context: LoadContext) => Promise<unknown[]>): Promise<unknown[]> {
    const requests = calls.map((call) => this.tracker.linkToParent(call));
    const { policy, parent, dependent } = requests[0]!;
    let ttl: number | undefined;
    const context = this.tracker.bypass(policy, {
      calls: parent?.isCheck ? 0 : calls.length,
      isOwnCode: true,
      onTtl: (set) => (ttl = set),
    });
    requests.forEach(passOnTags);
    if (dependent?.takesKeys) await Promise.all(requests.map((request) => this.finder.dependOnKey(request)));
    let values: unknown[] | undefined;
    try {
      return (values = await load(context));
    } finally {
      const now = this.timers.now();
      requests.forEach((request, index) => passOnResult(request, values ? values[index] : ABSENT, ttl, now));
    }
  }
}
