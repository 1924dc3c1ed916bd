// Who may be given a response, going by what its route has read.
import { idOf, type Input, isOfTheUrl, type Messages, printable, valueOf } from '../reads/inputs.js';
import { type Allowance, type Dependencies, type Personal, RequestReads } from '../reads/request-reads.js';
import { personalOf, unknownProvider } from '../reads/scoped-providers.js';
import type { HttpRequest } from './platform.js';
import type { Route } from './route.js';
import type { Uncacheable } from './stored-response.js';

type Asked = Messages & { readonly request: HttpRequest };

/** Hidden from the handler of a load, or answered without it. */
const CONDITIONS = ['if-none-match', 'if-modified-since'];

/** What the route's `private`, `key` and scope functions read of a request. */
export interface Declared {
  readonly ofUser: readonly Input[];
  readonly ofKey: readonly Input[];
}

/** Runs those functions once more, to see what they read. */
export function declaredBy(route: Route, request: HttpRequest, reads: RequestReads): Declared {
  const { key, private: userOf } = route.options;
  return {
    ofUser: reads.of(() => userOf && userOf(request)),
    ofKey: reads.of(() => [typeof key === 'function' && key(request), route.currentScope()]),
  };
}

/** What they allow the handler to read. */
export function allowanceOf({ ignored, splitsQuery }: Route, { ofUser, ofKey }: Declared): Allowance {
  const owned = new Set(propertiesIn(ofUser));
  return { ignored, owned, keyed: new Set(propertiesIn(ofKey).filter((name) => !owned.has(name))), splitsQuery };
}

/** What a run has depended on that its key lacks. `isChanged` tells of response headers that the run has added to. */
export function dependenciesOf(route: Route, reads: RequestReads, isChanged: (name: string) => boolean): Dependencies {
  const { states, personal } = reads.dependencies(([kind, name]) =>
    kind === 'header'
      ? CONDITIONS.includes(name) || route.keyedHeaders.includes(name)
      : kind === 'sent' && isChanged(name),
  );
  const [scoped] = reads.replacers().flatMap((interceptor) => route.providersOf(interceptor));
  return { states, personal: personal ?? (scoped && personalOf(scoped)) };
}

/** Whether every request with the route's key has the same for this input, unless middleware has changed the URL. */
export function isInKey({ options, query }: Route, { ofKey }: Declared, input: Input): boolean {
  const [, name, field] = input;
  if (options.key === undefined && isOfTheUrl(input)) return name !== 'query' || !query || query.has(field!);
  return ofKey.some((read) => idOf(read) === idOf(input) || (read[1] === 'query' && name === 'query'));
}

/** A request-scoped provider of the route that holds something which its `private`, `key` and scope functions lack. */
export function personalProviderOf(route: Route, asked: Asked): Personal | undefined {
  const { request } = asked;
  const reads = new RequestReads(asked);
  let declared: Declared;
  try {
    declared = declaredBy(route, request, reads);
  } finally {
    reads.stop();
  }
  const { private: userOf } = route.options;
  const valuesOf = (inputs: readonly Input[]): unknown[] => inputs.map((input) => valueOf(asked, input));
  // A key may be made of only a part of an object.
  const ofKey = [...valuesOf(declared.ofKey), route.currentScope()].filter((value) => typeof value !== 'object');
  const known = [...valuesOf(declared.ofUser), userOf && userOf(request), ...ofKey];
  return unknownProvider(route.providers, request, new Set(known.filter(Boolean)));
}

/** Warns once, and gives the reason for `Cache-Status`. */
export function keptPrivate(route: Route, { label, name }: Personal): Uncacheable {
  const shown = printable(label);
  const remedy = label.startsWith('request.')
    ? `To cache it for each client, read that in "private" or "key", as in private: (request) => request.${printable(name)}?.id. If`
    : 'To cache it for each client, take that from the request in "private" or "key". If that is done, or';
  route.warnOnce(
    `its responses are not cached, for it reads ${shown}, which may differ by client. ${remedy} the response is the ` +
      `same whatever it holds, write ignore: ['${printable(name)}'].`,
  );
  return `read:${shown}`;
}

/** The same, for a header that differs on nearly every request. */
export function keptUnique(route: Route, [, name]: Input): Uncacheable {
  route.warnOnce(
    `its responses are not cached, for it reads the header ${printable(name)}, which differs on nearly every request. ` +
      `If the response is the same whatever it holds, write ignore: ['${printable(name)}'].`,
  );
  return `read:header.${printable(name)}`;
}

function propertiesIn(inputs: readonly Input[]): string[] {
  return inputs.flatMap(([kind, name]) => (kind === 'request' ? [name] : []));
}
