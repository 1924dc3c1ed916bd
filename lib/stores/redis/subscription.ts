import type { RedisOptions } from 'ioredis';
import type { Ending, Notice } from '../../engine/store.js';
import { Connection } from './connection.js';
import type { ServerSettings } from './server.js';
import type { Topology } from './topology.js';

const ENDINGS: readonly unknown[] = [
  'stored',
  'overtaken',
  'unstored',
  'answered',
  'failed',
  'abandoned',
] satisfies Ending[];

/**
 * Hears other processes' notices, on a connection of its own. A message is its sender's name, and then a JSON array of
 * kinds and names, in turn.
 */
export function subscribe(
  topology: Topology,
  label: string,
  settings: ServerSettings,
  tell: (notice: Notice) => void,
): Connection {
  const { channel, sender } = settings;
  let place: RedisOptions;
  const connection: Connection = new Connection(settings.timeout, {
    locate: (attempt) => ({
      options: (place = topology.locate(attempt)),
      label: `the subscription to Redis at ${label}`,
    }),
    async greet(client) {
      client.on('message', (_channel: string, message: string) => {
        if (!message.startsWith(sender)) noticesIn(message).forEach(tell);
      });
      // Scripts pass over a refused PUBLISH, so this is where it shows.
      await client.publish(channel, `${sender}[]`);
      return client.subscribe(channel);
    },
    beat() {
      if (topology.hasLost(place)) connection.drop('its node is no longer a master of the Cluster');
      return connection.send((client) => client.ping());
    },
    onChange() {
      // When the whole server has gone, that is what the log should say, so its own connection reports first.
      if (!connection.isUp) {
        setImmediate(() => settings.onChange());
        return;
      }
      // Whatever was published while it was down is lost.
      tell({ kind: 'all' });
      settings.onChange();
    },
  });
  // A Cluster's masters are known only by then.
  void topology.opened.then(() => connection.open());
  return connection;
}

/** A message that can't be read may have been any invalidation. Kinds that are not known here are passed over. */
function noticesIn(message: string): Notice[] {
  try {
    const fields = JSON.parse(message.slice(message.indexOf('['))) as unknown[];
    const notices: Notice[] = [];
    for (let index = 0; index < fields.length; index += 2) {
      const kind = fields[index];
      const name = String(fields[index + 1]);
      if (ENDINGS.includes(kind)) notices.push({ kind: 'ended', id: name, ending: kind as Ending });
      else if (kind === 'key') notices.push({ kind, key: name });
      else if (kind === 'tag') notices.push({ kind, tag: name });
      else if (kind === 'all') notices.push({ kind });
    }
    return notices;
  } catch {
    return [{ kind: 'all' }];
  }
}
