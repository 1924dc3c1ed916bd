import type { Message } from './message.js';

/** The note that holds what protocol/orders.ts describes. */
export const ORDERS = 'orders';

/** A text, and for how many milliseconds the store is to keep it. */
export interface Note {
  readonly text: string;
  readonly keepFor: number;
}

/** Is given a note's text and the store's time, and gives a note to put in its place, or nothing. It may run again. */
export type Edit = (text: string | undefined, now: number) => Note | undefined;

/** A few named notes by which a fleet is operated. They belong to no key, so `clear` leaves them alone. */
export interface Board {
  /** The most that a note may have, as UTF-8. */
  readonly maxBytes: number;
  /**
   * For a backend that looks at `ORDERS` by itself: within this long it tells of any change there, with a `board` message
   * of its own, even if the note was lost or no message arrives.
   */
  readonly noticesWithin: number | undefined;
  /** Reads a note and changes it, atomically. Gives the text that it has afterwards. */
  update(name: string, edit: Edit): Promise<string | undefined>;
  /** Sends the other processes a message, by default `board`. */
  announce(message?: Message): Promise<void>;
}
