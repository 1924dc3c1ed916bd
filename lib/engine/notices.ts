import type { Notice } from './store.js';

type Listener = (notice: Notice) => void;

/** Hands each notice to those who listen for the id, key or tag that it names; one that names none goes to all. */
export class Notices {
  private readonly listeners = new Map<string, Set<Listener>>();

  on(topic: string, listener: Listener): void {
    const listeners = this.listeners.get(topic);
    if (listeners) listeners.add(listener);
    else this.listeners.set(topic, new Set<Listener>().add(listener));
  }

  off(topic: string, listener: Listener): void {
    const listeners = this.listeners.get(topic);
    if (listeners?.delete(listener) && listeners.size === 0) this.listeners.delete(topic);
  }

  tell(notice: Notice): void {
    const topic = topicOf(notice);
    const listeners =
      topic === undefined
        ? new Set([...this.listeners.values()].flatMap((set) => [...set]))
        : this.listeners.get(topic);
    listeners?.forEach((listener) => listener(notice));
  }
}

function topicOf(notice: Notice): string | undefined {
  if (notice.kind === 'ended') return notice.id;
  if (notice.kind === 'key') return notice.key;
  return notice.kind === 'tag' ? notice.tag : undefined;
}
