import { Get, Headers } from '@nestjs/common';
import { Cached } from '../../lib/index.js';
import { isSecretName } from '../../lib/support/secret-names.js';
import { bootWith } from './app.js';

const Wrapped = (_target: object, _name: string, descriptor: PropertyDescriptor) => {
  const original = descriptor.value;
  descriptor.value = function (...args: unknown[]) {
    return original.apply(this, args);
  };
};

class Accounts {
  @Cached() async validate(user: string, /* , */ password?: string) {
    return [user, password];
  }
  @Cached() async find(query: unknown) {
    return query;
  }
  @Cached() async verify(token: string) {
    return this.find({ id: token.length });
  }
  @Cached() @Wrapped async wrapped({ a = [1, ')'] }: { a?: unknown }, apiKey: string) {
    return [a, apiKey];
  }
  @Cached() async any(...tokens: unknown[]) {
    return tokens;
  }
  @Cached() @Get() async me(@Headers('authorization') header: string) {
    return header;
  }
}
class Admins extends Accounts {}

it.each<[string, (service: Accounts, secret: string) => Promise<unknown>]>([
  ['a parameter', (service, secret) => service.validate('ann', secret)],
  ['the only parameter', (service, secret) => service.verify(secret)],
  ['a parameter of a wrapped method', (service, secret) => service.wrapped({}, secret)],
  ['a rest parameter', (service, secret) => service.any(null, secret)],
  ['a header', (service, secret) => service.me(secret)],
  ['a field', (service, apiKey) => service.find({ apiKey })],
  ['a nested field', (service, secret) => service.find([{ headers: { 'X-Auth-Token': secret } }])],
  ["a Map's value", (service, secret) => service.find(new Map([['client_secret', secret]]))],
])('a secret in %s is in no key or event, and still tells calls apart', async (_, call) => {
  const { service, cache } = await bootWith(Admins);
  const events: { type: string; key?: string }[] = [];
  cache.events$.subscribe((event) => events.push(event));

  for (const secret of ['hunter2', 'hunter22', 'hunter2']) await call(service, secret);

  expect(JSON.stringify(events)).not.toContain('hunter');
  const types = events.filter(({ key }) => key?.includes('(sha256:')).map(({ type }) => type);
  expect(types.filter((type) => type === 'load' || type === 'hit')).toEqual(['load', 'load', 'hit']);
});

it('a call that gives no secret keeps its key', async () => {
  const { service, cache } = await bootWith(Accounts);

  expect([
    cache.keyOf(service, service.validate, 'ann'),
    cache.keyOf(service, service.find, { hasPassword: true, token: null }),
    cache.keyOf(service, service.find, 'token'),
  ]).toEqual(['Accounts.validate("ann")', 'Accounts.find({hasPassword:true,token:null})', 'Accounts.find("token")']);
});

it('a name is judged by its words', () => {
  const secrets = 'password passwordHash newPass pwd APIKey API_KEY x-api-key refreshToken sessionId userPin2'.split(
    ' ',
  );
  const others = 'id key author bypass passenger shipping tokenCount sortKey pinned session'.split(' ');

  expect([...secrets, ...others].filter(isSecretName)).toEqual(secrets);
});
