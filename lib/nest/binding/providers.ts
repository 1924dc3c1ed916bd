import type { ModulesContainer } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import type { Module } from '@nestjs/core/injector/module.js';

/** The providers of every module that could inject what `isWanted`, which some module provides under `token`. */
export function providersReaching(
  modules: ModulesContainer,
  token: symbol,
  isWanted: (provided: unknown) => boolean,
): InstanceWrapper[] {
  const exportsIt = (module: Module, visited: Set<Module>): boolean => {
    if (isWanted(module.providers.get(token)?.instance)) return true;
    if (visited.has(module)) return false;
    visited.add(module);
    return [...module.imports].some((next) => module.exports.has(next.metatype) && exportsIt(next, visited));
  };
  // Nest lists a global module among each module's imports.
  return providersOf(
    [...modules.values()].filter((module) => [...module.imports].some((imported) => exportsIt(imported, new Set()))),
  );
}

export function providersOf(modules: readonly Module[]): InstanceWrapper[] {
  return modules
    .flatMap(({ providers, controllers, injectables }) => [providers, controllers, injectables])
    .flatMap((wrappers) => [...wrappers.values()]);
}

/** Where a class has no instance yet, Nest keeps a blank one with its prototype. */
export function instancesOf(provider: InstanceWrapper<unknown>): unknown[] {
  try {
    return [provider.instance, ...provider.getStaticTransientInstances().map((host) => host?.instance)];
  } catch {
    // NestJS 10 overflows its stack when asked for the instance of a provider that failed, as in a lazy module.
    return [];
  }
}
