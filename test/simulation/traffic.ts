import { ABSENT } from '../../lib/engine/common/request.js';
import type { Options } from '../unit/support/app.js';
import { NEVER, type Read, type Source } from './history.js';
import type { Process, World } from './process.js';
import { type Fate, type InvalidationKind, TAGS, TIMEOUT } from './scenario.js';

const MISFORTUNE_RATE = 0.35;

/** A value names its source, so that the checks can tell how old it is. */
interface Value {
  readonly source: number;
  readonly isUnstored?: boolean;
  readonly method?: () => void;
}

class OriginFailure extends Error {}
class NotFound extends Error {
  constructor(readonly source: number) {
    super();
  }
}

/** The callers and the origin behind them. Both write down what they see. */
export class Traffic {
  private readonly sources: Source[] = [];

  constructor(private readonly world: World) {}

  async read(process: Process, kind: Read['kind'], key: string): Promise<void> {
    const { history, dice } = this.world;
    const { app } = process;
    const options = this.options();
    const { keys } = history.scenario;
    const asked = kind === 'readMany' ? keys.toSorted(() => dice.random() - 0.5) : [key];
    const fields = { process: process.id, kind, version: options.version, isLocal: options.local };
    const reads = asked.map((key) => history.begin(history.reads, { ...fields, key }));
    const loadOne = async () => {
      const value = (await this.load(process, reads)).get(key);
      if (value instanceof NotFound) throw value;
      return value;
    };
    const loadMany = async (missing: string[]) => {
      const values = await this.load(
        process,
        reads.filter(({ key }) => missing.includes(key)),
      );
      return new Map([...values].filter(([, value]) => !(value instanceof NotFound)));
    };

    let values: (Value | typeof ABSENT | undefined)[] = [];
    try {
      if (kind === 'readMany') values = await app.readMany(asked, loadMany, options);
      else values = [await (kind === 'get' ? app.get(key, options) : app[kind](key, loadOne, options))];
    } catch (error) {
      // A batch can share the load of a single call, and so its error, which names no key of its own.
      if (error instanceof NotFound)
        values = asked.map((key) => (this.sources[error.source]!.key === key ? error : ABSENT));
      else if (!(error instanceof OriginFailure)) reads[0]!.error = error;
    }
    for (const [index, read] of reads.entries()) {
      const value = values[index];
      if (typeof value === 'object') read.source = this.sources[value.source];
      read.end = history.now();
    }
  }

  async invalidate({ app, id, clock }: Process, kind: InvalidationKind, key: string): Promise<void> {
    const { history, dice } = this.world;
    const options = this.options();
    const tag = dice.pick(TAGS);
    const fields = { process: id, key, version: options.version };
    const invalidation = history.begin(history.invalidations, { ...fields, kind, tag, applied: NEVER });
    const set = async () => {
      const source = history.begin<Source>(this.sources, { ...fields, tags: this.tagsOf(key) });
      const result = await app.set(key, { source: this.sources.length - 1 }, options);
      source.end = history.now();
      return result;
    };
    const pause = () => new Promise<void>((wake) => clock.after(dice.between(0, history.scenario.longestLoad), wake));
    const write = async () => {
      await pause();
      invalidation.wrote = history.now();
      const source = history.begin<Source>(this.sources, { ...fields, tags: this.tagsOf(key) });
      source.end = source.start;
      await pause();
      return { source: this.sources.indexOf(source) };
    };
    const result = await {
      set,
      put: () => app.put(key, write, options),
      markTagsStale: () => app.markTagsStale(tag),
      delete: () => app.delete(key, options),
      markStale: () => app.markStale(key, options),
      invalidateTags: () => app.invalidateTags(tag),
      clear: () => app.clear(),
    }[kind]();
    invalidation.end = history.now();
    if (result === 'done') invalidation.applied = invalidation.end;
  }

  private async load(process: Process, causes: Read[]): Promise<Map<string, Value | NotFound>> {
    const { history, dice } = this.world;
    const { misfortunes, longestLoad } = history.scenario;
    const fate: Fate = misfortunes.length > 0 && dice.chance(MISFORTUNE_RATE) ? dice.pick(misfortunes) : 'value';
    const loads = causes.map((cause) => {
      const { key, version } = cause;
      return history.begin(history.loads, { process: process.id, key, version, tags: this.tagsOf(key), fate, cause });
    });
    const values = new Map(loads.map((load) => [load.key, resultOf(fate, this.sources.push(load) - 1)]));
    const duration = fate === 'hang' ? TIMEOUT : dice.between(0, longestLoad);
    await new Promise<void>((wake) => process.clock.after(duration, wake));
    for (const load of loads) load.end = history.now();
    if (fate === 'hang') await new Promise(() => {});
    if (fate === 'failure') throw new OriginFailure();
    return values;
  }

  private tagsOf(key: string): string[] {
    const { history, dice } = this.world;
    const { tags, hasResultTags } = history.scenario;
    return hasResultTags ? [...tags[key]!, dice.pick(TAGS)] : tags[key]!;
  }

  private options() {
    const { history, dice } = this.world;
    const { policy, tags, hasResultTags, versions, localShare } = history.scenario;
    return {
      ...policy,
      ttl: ({ isUnstored }: Value) => (isUnstored ? 0 : policy.ttl),
      tags: (key) => tags[key]!,
      resultTags: hasResultTags ? ({ source }: Value) => this.sources[source]!.tags : undefined,
      isFailure: (error) => !(error instanceof NotFound),
      version: dice.pick(versions),
      local: dice.chance(localShare),
    } satisfies Options;
  }
}

function resultOf(fate: Fate, source: number): Value | NotFound {
  if (fate === 'notFound') return new NotFound(source);
  return fate === 'uncopyable' ? { source, method() {} } : { source, isUnstored: fate === 'unstored' };
}
