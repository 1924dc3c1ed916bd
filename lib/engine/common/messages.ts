import type { Message } from '../../protocol/message.js';

type Listener = (message: Message) => void;

/** Hands each message to those who listen for the id, key or tag that it names; one that names none goes to all. */
export class MessageRouter {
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

  publish(message: Message): void {
    const topic = topicOf(message);
    const listeners =
      topic === undefined
        ? new Set([...this.listeners.values()].flatMap((set) => [...set]))
        : this.listeners.get(topic);
    listeners?.forEach((listener) => listener(message));
  }
}

function topicOf(message: Message): string | undefined {
  if (message.kind === 'ended') return message.id;
  if (message.kind === 'key') return message.key;
  return message.kind === 'tag' ? message.tag : undefined;
}
