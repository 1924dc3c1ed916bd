import { METHOD_METADATA, ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { invalidOption } from '../../policy/checks.js';
import { isSecretName } from '../../support/secret-names.js';
import type { Places } from '../../values/keys/secrets.js';
import type { CachedMethod } from './cached-method.js';

/** A decorated parameter, as Nest records it under "kind:index". `data` is the property that it picks. */
interface Parameter {
  readonly index: number;
  readonly data?: unknown;
  readonly pipes?: readonly unknown[];
}

/** A kind of handler other than HTTP's. Its metadata is spelt out, since an app may lack its package. */
interface HandlerKind {
  readonly name: string;
  is(handler: object): boolean;
  /** By kind of parameter, the decorators that give what no key can be made from. */
  readonly unkeyable: Readonly<Record<number, string>>;
  /** Nest passes this among the `RAW_PLACES` if no parameter is decorated. */
  readonly raw: string;
}

const RAW_PLACES = [0, 1, 2, 3];
const RESOLVER_METADATA = ['graphql:resolver_type', 'graphql:resolve_property', 'graphql:resolve_reference'];
const GRPC_TRANSPORT = 4;

/** A microservice's `@Ctx()` is not here: with some transports, such as Redis, it is plain data and makes a key. */
const KINDS: readonly HandlerKind[] = [
  {
    name: 'a resolver',
    is: (handler) => RESOLVER_METADATA.some((name) => Reflect.hasMetadata(name, handler)),
    unkeyable: { 1: '@Context()', 2: '@Info()' },
    raw: 'the context',
  },
  {
    name: 'a WebSocket handler',
    is: (handler) => Reflect.hasMetadata('websockets:message_mapping', handler),
    unkeyable: { 0: '@ConnectedSocket()' },
    raw: 'the socket',
  },
  {
    name: 'a gRPC handler',
    is: (handler) => Reflect.getMetadata('microservices:transport', handler) === GRPC_TRANSPORT,
    unkeyable: {},
    raw: 'the call',
  },
];

/** Refuses a handler that can't be cached. Gives the places of the arguments that no key holds. */
export function checkHandler(method: CachedMethod): number[] {
  const { prototype, property } = method.declared;
  const handler = Reflect.get(prototype, property) as object;
  if (Reflect.hasMetadata(METHOD_METADATA, handler)) return checkRoute(method);
  const kind = KINDS.find((candidate) => candidate.is(handler));
  return kind ? checkOther(method, kind) : [];
}

/** The parameters whose decorator picks a secret, as `@Headers('authorization')` does. */
export function secretsOfHandler(method: CachedMethod): Places[] {
  const secrets = parametersOf(method).filter(({ data }) => typeof data === 'string' && isSecretName(data));
  return secrets.map(({ index }) => [index, index + 1]);
}

function checkRoute(method: CachedMethod): number[] {
  if ([RouteParamtypes.RESPONSE, RouteParamtypes.NEXT].some((kind) => parametersOf(method, kind).length > 0)) {
    throw invalidOption(
      method.declared.where,
      'a hit would lose what the handler does through @Res() or @Next(), such as its status and headers. Use ' +
        '@CachedResponse from "nestjs-stampede/http" with @Res({ passthrough: true }), or put @Cached on a method that the handler calls.',
    );
  }
  if (parametersOf(method, RouteParamtypes.REQUEST).length > 0) requireKey(method, 'a handler that takes @Req()');
  return [];
}

function checkOther(method: CachedMethod, { name, unkeyable, raw }: HandlerKind): number[] {
  const { prototype, property } = method.declared;
  if (parametersOf(method).length === 0) {
    // Only "none" can be relied on: a rest parameter is recorded as one, and a function's `length` leaves it out.
    const types = Reflect.getOwnMetadata('design:paramtypes', prototype, property) as unknown[] | undefined;
    if (types?.length === 0) return RAW_PLACES;
    requireKey(method, `${name} with no decorated parameter is passed ${raw}, so it`);
  }
  for (const [kind, decorator] of Object.entries(unkeyable)) {
    // A property of it, or what a pipe makes of it, may well be plain data.
    const isWhole = parametersOf(method, Number(kind)).some(({ data, pipes }) => !data && !pipes?.length);
    if (isWhole) requireKey(method, `${name} that takes ${decorator}`);
  }
  return [];
}

function requireKey({ key, declared }: CachedMethod, subject: string): void {
  if (key !== undefined) return;
  throw invalidOption(declared.where, `${subject} needs a "key" that picks what identifies the request.`);
}

/** Each kind of handler gives the same numbers to other kinds of parameter. */
function parametersOf({ declared: { prototype, property } }: CachedMethod, kind?: number): Parameter[] {
  const all = (Reflect.getMetadata(ROUTE_ARGS_METADATA, prototype.constructor, property) ?? {}) as object;
  return Object.entries(all as Record<string, Parameter>)
    .filter(([name]) => kind === undefined || name.startsWith(`${kind}:`))
    .map(([, parameter]) => parameter);
}
