import type { ModulesContainer } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import type { Module } from '@nestjs/core/injector/module.js';
import { hasMinifiedName } from '../../values/minified.js';

/** Where Nest looks for what a module injects: its imports, which include global modules, and the modules that those export. */
export function modulesSeenBy(host: Module): Module[] {
  const seen = new Set(host.imports);
  for (const module of seen) {
    for (const next of module.imports) if (module.exports.has(next.metatype)) seen.add(next);
  }
  return [...seen];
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

/** Judged by the modules, whose real names are long. An entity may well be called `Tag`. */
export function isMinifiedBuild(modules: ModulesContainer): boolean {
  return [...modules.values()].some(({ metatype }) => hasMinifiedName(metatype));
}
