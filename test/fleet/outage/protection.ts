import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ownedDirectory } from '../../../scripts/lib/child.mjs';
import type { Fleet } from '../../support/fleet.js';
import type { Address, Protection, Topology } from '../../support/topologies.js';

export const OPERATOR_PASSWORD = 'operator-secret';
export const APP_USER = { username: 'app', password: 'app-secret' };

/** The commands that the docs tell an operator to allow. */
export const LEAST_COMMANDS =
  '+eval +evalsha +time +mget +set +del +unlink +pttl +pexpire +scan +publish +subscribe +ping';
export const CLUSTER_COMMANDS = '+cluster|slots +asking';

export const PASSWORD: Protection = {
  args: () => ['--requirepass', OPERATOR_PASSWORD, '--masterauth', OPERATOR_PASSWORD],
  client: { password: OPERATOR_PASSWORD },
};

/** A password, and TLS alone on every link, with a certificate made for this test. */
export function passwordAndTls(fleet: Fleet): Protection {
  const { path, remove } = ownedDirectory('tls');
  fleet.afterTest(remove);
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=redis -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', `${request} -keyout key.pem -out cert.pem`.split(' '), { cwd: path, stdio: 'pipe' });
  const [key, cert] = [join(path, 'key.pem'), join(path, 'cert.pem')];
  const files = ['--tls-key-file', key, '--tls-cert-file', cert, '--tls-ca-cert-file', cert];
  const links = '--port 0 --tls-auth-clients no --tls-replication yes --tls-cluster yes'.split(' ');
  return {
    args: (port) => [...PASSWORD.args(port), ...files, ...links, '--tls-port', String(port)],
    client: { ...PASSWORD.client, tls: { ca: readFileSync(cert, 'utf8') } },
  };
}

/** Gives the app's user these rules and no others, on every server, and returns the address with that user. */
export async function allow(topology: Topology, rules: string): Promise<Address> {
  const setUser = ['SETUSER', APP_USER.username, 'reset', 'on', `>${APP_USER.password}`, ...rules.split(' ')];
  for (const server of topology.servers) await topology.command(server, 'ACL', ...setUser);
  const { address } = topology;
  if (!('clusterNodes' in address)) return { ...address, ...APP_USER };
  return { ...address, redisOptions: { ...address.redisOptions, ...APP_USER } };
}

export const leastRules = (namespace: string): string => `~${namespace}:* &${namespace}:* ${LEAST_COMMANDS}`;
