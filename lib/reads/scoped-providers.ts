import { Scope } from '@nestjs/common';
import { ContextIdFactory, type ModulesContainer, REQUEST } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import { isLogger as canLog } from './inputs.js';
import type { Personal } from './request-reads.js';

/** A provider, controller, pipe or interceptor, as Nest keeps it. */
export type Provider = InstanceWrapper<unknown>;

/** The app's controllers, pipes and interceptors that Nest makes anew for each request. */
export function perRequestParts(modules: ModulesContainer): Provider[] {
  return [...modules.values()]
    .flatMap(({ controllers, injectables }) => [...controllers.values(), ...injectables.values()])
    .filter((part) => !part.isDependencyTreeStatic());
}

/**
 * The request-scoped providers among these and all that they inject, but for loggers and those that are `ignored`. They
 * are made before any guard runs, and a guard may fill them, so what they know of a request can't be watched.
 */
export function scopedProvidersIn(parts: readonly Provider[], ignored: ReadonlySet<string>): Provider[] {
  const reached = new Set<Provider>();
  const visit = (provider: Provider): void => {
    const name = nameOf(provider);
    if (reached.has(provider) || provider.token === REQUEST || provider.isDependencyTreeStatic()) return;
    if (ignored.has(name.toLowerCase()) || isLogger(name, provider.metatype?.prototype)) return;
    reached.add(provider);
    dependenciesOf(provider).forEach(visit);
  };
  parts.forEach(visit);
  return [...reached].filter(
    (provider) => provider.scope === Scope.REQUEST || dependenciesOf(provider).some(({ token }) => token === REQUEST),
  );
}

/** The first of the providers that, for this request, holds anything but what it injects and the values in `known`. */
export function unknownProvider(
  providers: readonly Provider[],
  request: object,
  known: ReadonlySet<unknown>,
): Personal | undefined {
  const found = providers.find((provider) => {
    const instance = instanceOf(provider, request);
    if (isLogger(nameOf(provider), instance) || known.has(instance)) return false;
    // A factory's closure and a class's #private fields can't be looked into.
    if (known.size === 0 || !instance || provider.inject || hasPrivateFields(provider.metatype)) return true;
    const injected = dependenciesOf(provider).map((dependency) => instanceOf(dependency, request));
    return Object.entries(instance).some(
      ([name, value]) =>
        value !== undefined && !known.has(value) && !injected.includes(value) && !isLogger(name, value),
    );
  });
  return found && personalOf(found);
}

/** How a warning names a provider. */
export function personalOf(provider: Provider): Personal {
  return { label: `provider.${nameOf(provider)}`, name: nameOf(provider) };
}

/** Its fields can't be watched, so its name must say that it is a logger and no more. */
const isLogger = (name: string, value: unknown): boolean => /logger|^log$/i.test(name) && canLog(name, value);

const nameOf = ({ name }: Provider): string => String(name);

function dependenciesOf(provider: Provider): Provider[] {
  const properties = provider.getPropertiesMetadata() ?? [];
  return [...(provider.getCtorMetadata() ?? []), ...properties.map(({ wrapper }) => wrapper)].filter(Boolean);
}

function instanceOf(provider: Provider, request: object): unknown {
  const own = ContextIdFactory.getByRequest(request);
  const id = own.getParent?.({ token: provider.token, isTreeDurable: provider.isDependencyTreeDurable() }) ?? own;
  const { instance, isResolved } = provider.getInstanceByContextId(id);
  return isResolved ? instance : undefined;
}

function hasPrivateFields(type: unknown): boolean {
  if (typeof type !== 'function' || type === Function.prototype) return false;
  // As they are written, and as TypeScript and SWC compile them for older targets.
  return /\.#\w|_class_?private/i.test(String(type)) || hasPrivateFields(Object.getPrototypeOf(type));
}
