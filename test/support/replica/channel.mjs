import { types } from 'node:util';

/** Calls in both directions between a test and a replica, over the IPC channel of `peer`. */
export class Channel {
  #peer;
  #pending = new Map();
  #lastId = 0;
  #closedBy;

  /** `answer` is given the arguments of each `call` from the other side. */
  constructor(peer, answer) {
    this.#peer = peer;
    peer.on('message', async ({ id, request, ...outcome }) => {
      if (!request) return this.#settle(id, outcome);
      try {
        this.#send({ id, value: await answer(...request) });
      } catch (error) {
        this.#send({ id, failed: true, ...pack(error) });
      }
    });
  }

  call(...request) {
    return new Promise((resolve, reject) => {
      if (this.#closedBy) throw this.#closedBy;
      const id = ++this.#lastId;
      this.#send({ id, request });
      this.#pending.set(id, { resolve, reject });
    });
  }

  /** Rejects every unanswered call, and every later one. */
  close(error) {
    this.#closedBy = error;
    for (const { reject } of this.#pending.values()) reject(error);
    this.#pending.clear();
  }

  #send(message) {
    // A send fails only when the other process has ended, which `close` reports.
    this.#peer.send(message, () => {});
  }

  #settle(id, { failed, value, error }) {
    const call = this.#pending.get(id);
    this.#pending.delete(id);
    if (failed) call?.reject(error ? Object.assign(new Error(), error) : value);
    else call?.resolve(value);
  }
}

/** Structured cloning would lose an error's `code` and `status`, and its name unless that is a built-in one. */
function pack(thrown) {
  if (!types.isNativeError(thrown)) return { value: thrown };
  const { name, message, stack, code, status } = thrown;
  return { error: { name, message, stack, code, status } };
}
