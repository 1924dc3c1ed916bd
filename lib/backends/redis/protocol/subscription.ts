import type { RedisOptions } from 'ioredis';
import { type Message, messagesIn } from '../../../protocol/message.js';
import { Connection } from '../transport/connection.js';
import type { ServerSettings } from '../transport/server.js';
import type { Topology } from '../transport/topology.js';

/** Receives what is published to the fleet, and to this process alone, on a connection of its own. */
export class Subscription {
  readonly connection: Connection;
  /** Where the connection was last opened. */
  place: RedisOptions = {};
  private isOwnChannelAllowed = false;

  constructor(
    topology: Topology,
    label: string,
    ownChannel: string,
    settings: ServerSettings,
    onMessage: (message: Message) => void,
  ) {
    const { channel, sender } = settings;
    const connection: Connection = (this.connection = new Connection(settings.timeout, {
      locate: (attempt) => ({
        options: (this.place = topology.locate(attempt)),
        label: `the subscription to Redis at ${label}`,
      }),
      greet: async (client) => {
        client.on('message', (_channel: string, payload: string) => {
          if (!payload.startsWith(sender)) messagesIn(payload).forEach(onMessage);
        });
        // Scripts pass over a refused PUBLISH, so this is where it shows.
        await client.publish(channel, `${sender}[]`);
        // An ACL may allow the common channel alone, which is enough.
        const [, isAllowed] = await Promise.all([
          client.subscribe(channel),
          client.subscribe(ownChannel).then(Boolean, () => false),
        ]);
        this.isOwnChannelAllowed = isAllowed;
      },
      beat: () => {
        if (topology.hasLost(this.place, connection.peer)) connection.drop('its server is no longer a master');
        return connection.send((client) => client.ping());
      },
      onChange() {
        // When the whole server has gone, that is what the log should say, so its own connection reports first.
        if (!connection.isUp) {
          setImmediate(() => settings.onChange());
          return;
        }
        // Whatever was published while it was down is lost.
        onMessage({ kind: 'all' });
        settings.onChange();
      },
    }));
    // A Cluster's masters are known only by then.
    void topology.opened.then(() => connection.open());
  }

  /** Whether it is subscribed, now, to the channel of this process. */
  get hasOwnChannel(): boolean {
    return this.connection.isUp && this.isOwnChannelAllowed;
  }
}
