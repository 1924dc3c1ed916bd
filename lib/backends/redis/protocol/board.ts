import { CacheUnavailableError } from '../../../errors.js';
import { type Board, type Edit, ORDERS } from '../../../protocol/board.js';
import { fieldsOf, type Message } from '../../../protocol/message.js';
import { type Batcher, MGET } from '../transport/batcher.js';
import type { Layout } from './layout.js';
import { script } from './script.js';
import { announce } from './scripts.js';

/** Each lost attempt is another process's success. */
const MAX_ATTEMPTS = 100;

/** Replaces a note that is still as it was read, and gives 1 if it did. It deletes first, so that a full server takes it. */
const replaceNote = script('replaceNote', {
  keys: ['noteKey'],
  args: ['expected', 'keepFor', 'text'],
  step: `
  if (read(noteKey) or '') ~= expected then return 0 end
  redis.call('DEL', noteKey)
  redis.call('SET', noteKey, text, 'PX', keepFor)
  return 1`,
});

/** The board in Redis: a string for each note. */
export class RedisBoard implements Board {
  readonly maxBytes = Infinity;
  /** An idle process sends only PING. */
  readonly noticesWithin = undefined;

  constructor(
    private readonly batcher: Batcher,
    private readonly layout: Layout,
  ) {}

  async update(name: string, edit: Edit): Promise<string | undefined> {
    const keys = [this.layout.note(name)] as const;
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const { text, now } = await this.batcher.run(MGET, keys, [], (reply, clock) => ({
        text: typeof reply === 'string' ? reply : undefined,
        now: clock.earliestOnServer(performance.now()),
      }));
      const note = edit(text, now);
      if (!note) return text;
      if (await this.batcher.run(replaceNote, keys, [text ?? '', note.keepFor, note.text], Boolean)) return note.text;
    }
    throw new CacheUnavailableError(`Redis refused ${MAX_ATTEMPTS} writes of one record in a row`);
  }

  async announce(message: Message = { kind: 'board' }): Promise<void> {
    await this.batcher.run(announce, [this.layout.note(ORDERS)], fieldsOf(message), Boolean);
  }
}
