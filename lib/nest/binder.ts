import type { OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import type { Module } from '@nestjs/core/injector/module.js';
import type { AppCache } from './app-cache.js';
import { BoundClass } from './bound-class.js';
import { BINDER, links, noteOpened } from './links.js';

/**
 * Links one app's decorated instances to its cache. They are injected with this, which depends on no option, so that a
 * provider that the options are made from can have cached methods too.
 */
export class Binder implements OnModuleInit, OnApplicationShutdown {
  readonly [BINDER] = true;
  /** Set once the options are known. */
  cache: AppCache | undefined;
  isClosed = false;
  /** The class that each default key's `Class.method` stands for. */
  readonly keyOwners = new Map<string, object>();

  private readonly classes = new WeakMap<object, BoundClass>();
  private readonly madePerRequest = new WeakSet<object>();

  constructor(private readonly modules: ModulesContainer) {
    noteOpened(this);
  }

  /** Checks every decorated class before the first connection is opened. */
  async onModuleInit(): Promise<void> {
    try {
      for (const provider of this.providers()) this.adopt(provider);
    } catch (error) {
      await this.cache?.onApplicationShutdown();
      throw error;
    }
    await this.cache?.open();
  }

  onApplicationShutdown(): void {
    this.isClosed = true;
  }

  bind(instance: object): void {
    const bound = this.classOf(instance);
    bound.check();
    links.set(instance, bound);
  }

  classOf(instance: object): BoundClass {
    const prototype = Object.getPrototypeOf(instance) as object;
    let bound = this.classes.get(prototype);
    if (!bound) this.classes.set(prototype, (bound = new BoundClass(prototype, this)));
    return bound;
  }

  provides(instance: object): boolean {
    return this.providers().some((provider) => instancesOf(provider).includes(instance));
  }

  /** Also true of a class that depends on one that is. */
  isRequestScoped(type: object): boolean {
    return (
      this.madePerRequest.has(type) ||
      this.providers().some((provider) => provider.metatype === type && !provider.isDependencyTreeStatic())
    );
  }

  private adopt(provider: InstanceWrapper): void {
    const isPerRequest = !provider.isDependencyTreeStatic();
    if (provider.isFactory && (isPerRequest || provider.isTransient)) this.watchFactory(provider, isPerRequest);
    for (const instance of instancesOf(provider)) this.adoptInstance(instance);
  }

  private adoptInstance(instance: unknown): void {
    if (!isDecorated(instance)) return;
    const linked = links.get(instance);
    if (linked && !linked.binder.isClosed) linked.check();
    else this.bind(instance);
  }

  /** Nest injects nothing into what a factory makes, and lists none of what it makes after boot. */
  private watchFactory(provider: InstanceWrapper, isPerRequest: boolean): void {
    const factory = provider.metatype as (...args: unknown[]) => unknown;
    provider.metatype = async (...args: unknown[]) => {
      const instance = await factory(...args);
      if (isPerRequest && isDecorated(instance) && !links.has(instance)) this.madePerRequest.add(instance.constructor);
      this.adoptInstance(instance);
      return instance;
    };
  }

  /** Of every module that could inject this binder. Nest lists a global module among each module's imports. */
  private providers(): InstanceWrapper[] {
    return [...this.modules.values()]
      .filter((module) => [...module.imports].some((imported) => this.isExportedBy(imported, new Set())))
      .flatMap((module) => [
        ...module.providers.values(),
        ...module.controllers.values(),
        ...module.injectables.values(),
      ]);
  }

  private isExportedBy(module: Module, visited: Set<Module>): boolean {
    if (module.providers.get(BINDER)?.instance === this) return true;
    if (visited.has(module)) return false;
    visited.add(module);
    return [...module.imports].some((next) => module.exports.has(next.metatype) && this.isExportedBy(next, visited));
  }
}

/** Where a class has no instance yet, Nest keeps a blank one with its prototype. */
function instancesOf(provider: InstanceWrapper<unknown>): unknown[] {
  return [provider.instance, ...provider.getStaticTransientInstances().map((host) => host?.instance)];
}

function isDecorated(instance: unknown): instance is object {
  return typeof instance === 'object' && instance !== null && BINDER in instance;
}
