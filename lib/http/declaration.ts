// What Nest's metadata says of a cached route.
import type { Type } from '@nestjs/common';
import { GUARDS_METADATA, PIPES_METADATA, ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { invalidOption } from '../policy/checks.js';
import type { CachedResponseOptions } from './options.js';

/** A method of a controller. */
export type Handler = { readonly name: string };

/** Where `@CachedResponse` stands. */
export interface Declaration {
  readonly controller: Type;
  readonly handler: Handler;
  readonly property: string;
  readonly isOnController: boolean;
  /** Whether no interceptor is around it. */
  readonly isOutermost: boolean;
  /** The interceptors inside it. */
  readonly inside: readonly unknown[];
}

/** A decorated parameter. `data` is the field that it picks. */
interface Parameter {
  readonly kind: number;
  readonly data?: unknown;
  readonly pipes?: readonly unknown[];
}

const OF_THE_URL: Readonly<Record<number, string>> = {
  [RouteParamtypes.QUERY]: 'query',
  [RouteParamtypes.PARAM]: 'params',
};

/** The two ways to say whose response it is. */
export const CHOICE =
  'Set "private": (request) => userId to cache it for each user, or "private": false if it is the same for all.';

/** The controller's metadata of this name, and then the handler's. */
export function metadataOf({ controller, handler }: Declaration, key: string): unknown[] {
  return [controller, handler].flatMap((target) => (Reflect.getMetadata(key, target) as unknown) ?? []);
}

/** The pipes of the controller, the handler and its parameters. */
export function pipesOf(declared: Declaration): unknown[] {
  return [...metadataOf(declared, PIPES_METADATA), ...parametersOf(declared).flatMap(({ pipes = [] }) => pipes)];
}

/** Whether the handler is given the query as one object. */
export function takesWholeQuery(declared: Declaration): boolean {
  return parametersOf(declared).some(({ kind, data }) => OF_THE_URL[kind] === 'query' && !data);
}

/** Refuses options that can't be what was meant for this handler. */
export function checkDeclaration(
  declared: Declaration,
  options: Pick<CachedResponseOptions, 'key' | 'private'>,
  ignored: ReadonlySet<string>,
  where: string,
): void {
  if (options.private === undefined && metadataOf(declared, GUARDS_METADATA).length > 0)
    throw invalidOption(where, `it has a guard, so its response may depend on who asks. ${CHOICE}`);
  if (options.private === false && declared.isOnController && Reflect.hasMetadata(GUARDS_METADATA, declared.handler)) {
    throw invalidOption(
      where,
      `its controller says "private": false, but it has a guard of its own. Give it a @CachedResponse of its own. ${CHOICE}`,
    );
  }
  if (typeof options.key !== 'string') return;
  for (const { kind, data } of parametersOf(declared)) {
    const holder = OF_THE_URL[kind];
    const field = typeof data === 'string' ? data : undefined;
    if (!holder || ignored.has(holder) || (holder === 'query' && field && ignored.has(field.toLowerCase()))) continue;
    const read = `request.${holder}${field ? `.${field}` : ''}`;
    throw invalidOption(
      where,
      `"key" is one text for all its URLs, but the handler takes ${read}. Leave "key" out, or write ` +
        `key: (request) => \`${options.key}:\${${field ? read : `JSON.stringify(${read})`}}\`.`,
    );
  }
}

function parametersOf({ controller, property }: Declaration): Parameter[] {
  const all = (Reflect.getMetadata(ROUTE_ARGS_METADATA, controller, property) ?? {}) as Record<string, Parameter>;
  return Object.entries(all).map(([name, parameter]) => ({ ...parameter, kind: Number(name.split(':')[0]) }));
}
