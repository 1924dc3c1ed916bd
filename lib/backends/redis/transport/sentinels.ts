import type { Redis, RedisOptions } from 'ioredis';
import { Connection } from './connection.js';

const DEFAULT_PORT = 26_379;

/**
 * Listens to each Sentinel for the address of a new master: in a planned failover the old one takes writes for some
 * seconds more. ioredis's own listener keeps the process alive, and is deaf while its connection is being replaced.
 */
export function watchSentinels(
  options: RedisOptions,
  timeout: number,
  onSwitch: (address: string) => void,
): Connection[] {
  return connectToEach(options, timeout, (client) => {
    // "name old-host old-port new-host new-port"
    client.on('message', (_channel: string, message: string) => {
      const words = message.split(' ');
      if (words.slice(0, -4).join(' ') === options.name) onSwitch(words.slice(-2).join(':'));
    });
    return client.subscribe('+switch-master');
  });
}

/**
 * The master's address as each Sentinel that answers has it, or `undefined` from one that is replacing the master. Only
 * the Sentinel that leads a failover knows of it, and it announces the switch a second or more after the promotion.
 */
export async function askSentinels(options: RedisOptions, timeout: number): Promise<(string | undefined)[]> {
  const connections = connectToEach(options, timeout, () => Promise.resolve());
  const answers = await Promise.allSettled(
    connections.map((connection) => connection.send((client) => client.call('SENTINEL', 'MASTER', options.name ?? ''))),
  );
  for (const connection of connections) connection.close();
  return answers.flatMap((answer) => (answer.status === 'fulfilled' ? [addressIn(answer.value)] : []));
}

function addressIn(reply: unknown): string | undefined {
  // RESP3 may give a map, where RESP2 gives names and values in turn.
  const words = (Array.isArray(reply) ? reply : Object.entries(reply as object).flat()) as string[];
  const field = (name: string): string => words.find((_, index) => index % 2 === 1 && words[index - 1] === name) ?? '';
  return field('flags').includes('failover_in_progress') ? undefined : `${field('ip')}:${field('port')}`;
}

function connectToEach(
  options: RedisOptions,
  timeout: number,
  greet: (client: Redis) => Promise<unknown>,
): Connection[] {
  const { sentinels, protocol, sentinelUsername: username, sentinelPassword: password, sentinelTLS: tls } = options;
  return (sentinels ?? []).map(({ host, port = DEFAULT_PORT, family = options.family }) => {
    const connection: Connection = new Connection(timeout, {
      locate: () => ({ options: { host, port, family, protocol, username, password, tls }, label: 'a Sentinel' }),
      greet,
      beat: () => connection.send((client) => client.ping()),
      onChange() {},
    });
    connection.open();
    return connection;
  });
}
