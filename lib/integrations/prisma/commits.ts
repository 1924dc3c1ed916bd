import { hook, type Unhook } from '../../support/hook.js';
import type { Engine, Query } from './client.js';

/**
 * Prisma's codes for a write that was refused and left nothing behind: bad input, a broken constraint, a missing row, a
 * conflict. After any other error it may have been committed, as when the reply is lost or can't be read.
 */
const REFUSALS = /^P20(00|02|03|04|09|11|12|14|17|18|19|20|25|34)$/;

const isRefusal = (error: unknown): boolean => REFUSALS.test(String((error as { code?: unknown } | null)?.code));

/** Invalidates what a write wrote once it is committed, and before its caller resumes. */
export class Commits {
  /** For each open transaction, the tags that it has written, then those of each open savepoint. */
  private readonly open = new Map<string, Set<string>[]>();

  constructor(
    private readonly writtenBy: (query: Query) => readonly string[],
    private readonly invalidate: (tags: readonly string[]) => Promise<void>,
  ) {}

  hookInto(engine: Engine): Unhook[] {
    return [
      hook(engine, 'request', (_, [query, { interactiveTransaction }], send) =>
        this.send(send, this.writtenBy(query), interactiveTransaction?.id),
      ),
      hook(engine, 'requestBatch', (_, [queries, { transaction }], send) => {
        const tags = [...new Set(queries.flatMap(this.writtenBy))];
        if (transaction?.kind === 'itx') return this.send(send, tags, transaction.options.id);
        const isAtomic = transaction?.kind === 'batch';
        return this.send(send, tags, undefined, (results) => isAtomic && results.some(isRefusal));
      }),
      hook(engine, 'transaction', (_, [action, , { id }], send) =>
        action === 'start' ? this.start(send) : action === 'commit' ? this.commit(send, id) : this.rollBack(send, id),
      ),
    ];
  }

  private send<Result>(
    send: () => Promise<Result>,
    tags: readonly string[],
    id: string | undefined,
    wasRefused?: (result: Result) => boolean,
  ): Promise<Result> {
    if (tags.length === 0) return send();
    if (!this.defer(tags, id)) return this.invalidateAfter(send, tags, wasRefused);
    // 1. A write of several statements starts in a savepoint. 2. The savepoint is rolled back, and its tags dropped.
    // 3. The write's other statements run in the transaction around it, which commits them.
    return send().finally(() => this.defer(tags, id));
  }

  private defer(tags: Iterable<string>, id: string | undefined): boolean {
    const written = id === undefined ? undefined : this.open.get(id)?.at(-1);
    if (written) for (const tag of tags) written.add(tag);
    return written !== undefined;
  }

  private async invalidateAfter<Result>(
    send: () => Promise<Result>,
    tags: readonly string[],
    wasRefused?: (result: Result) => boolean,
  ): Promise<Result> {
    const result = await send().catch(async (error: unknown) => {
      if (!isRefusal(error)) await this.invalidate(tags);
      throw error;
    });
    if (!wasRefused?.(result)) await this.invalidate(tags);
    return result;
  }

  private async start(send: () => Promise<unknown>): Promise<unknown> {
    const transaction = (await send()) as { id: string };
    this.open.set(transaction.id, [...(this.open.get(transaction.id) ?? []), new Set()]);
    return transaction;
  }

  private async commit(send: () => Promise<unknown>, id: string): Promise<unknown> {
    const levels = this.open.get(id) ?? [];
    if (levels.length > 1) {
      // If this fails, Prisma rolls the savepoint back.
      const result = await send();
      this.defer(levels.pop() ?? [], id);
      return result;
    }
    this.open.delete(id);
    const tags = [...(levels[0] ?? [])];
    return tags.length > 0 ? this.invalidateAfter(send, tags) : send();
  }

  private async rollBack(send: () => Promise<unknown>, id: string): Promise<unknown> {
    const levels = this.open.get(id) ?? [];
    const dropped = levels.pop() ?? [];
    if (levels.length === 0) this.open.delete(id);
    return send().catch((error: unknown) => {
      this.defer(dropped, id);
      throw error;
    });
  }
}
