import type { OnApplicationBootstrap, OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import type { Module } from '@nestjs/core/injector/module.js';
import type { Policy } from '../../policy/policy.js';
import { codeMark } from '../../protocol/marks.js';
import type { AppCache } from '../app-cache.js';
import { DEFAULT_CACHE } from '../cache-name.js';
import { WatchedStorages } from '../context/watched-storages.js';
import { bindClass, type BoundClass } from './bound-class.js';
import { binderTokenOf, cacheUsesOf, unknownCache } from './cache-uses.js';
import { codeOf } from './code-of.js';
import { DefaultKeys, type LateScope } from './default-keys.js';
import { instancesOf, isMinifiedBuild, modulesSeenBy, providersOf } from './providers.js';
import { markIfProxy } from './proxies.js';

/** The mark that tells a `Binder` from a mock. */
export const IS_BINDER: unique symbol = Symbol.for('nestjs-stampede.binder');

const linksByName = new Map<string, WeakMap<object, Link>>();

/** Which cache of this name each instance has. Kept apart from the instance, so that it shows in no log or snapshot. */
export function linksTo(cacheName: string): WeakMap<object, Link> {
  let links = linksByName.get(cacheName);
  if (!links) linksByName.set(cacheName, (links = new WeakMap()));
  return links;
}

/** Weak, for many a test never closes its app. */
let binders: WeakRef<Binder>[] = [];

export function openBinders(): Binder[] {
  return binders.flatMap((reference) => reference.deref() ?? []).filter((binder) => !binder.isClosed);
}

/** What the instances of one class have of one cache. Nest may make them before the module's options. */
export class Link {
  private bound: BoundClass | undefined;
  private code: string | undefined;

  constructor(
    readonly binder: Binder,
    private readonly prototype: object,
  ) {}

  /** `undefined` while the options are being made. Throws as `bindClass` does: at boot, or else at the first call. */
  methods(): BoundClass | undefined {
    const { binder } = this;
    return (this.bound ??=
      binder.cache && bindClass(this.prototype, binder.cacheName, binder.cache, binder.defaultKeys, this.codeFor));
  }

  /** The mark of the class's entries. A `version` takes the place of its code there, but not of its name. */
  readonly codeFor = ({ version }: Pick<Policy, 'version'>): string => {
    const type = this.prototype.constructor;
    return version === undefined ? (this.code ??= this.binder.codeOf([type])) : codeMark([type.name]);
  };
}

/**
 * Links an app's decorated instances to one of its caches. They are injected with this, which depends on no option, so that a
 * provider that the options are made from can have cached methods too.
 */
export class Binder implements OnModuleInit, OnApplicationBootstrap, OnApplicationShutdown {
  readonly [IS_BINDER] = true;
  /** Set once the options are known. */
  cache: AppCache | undefined;
  isClosed = false;
  readonly defaultKeys = new DefaultKeys(
    (type) => this.lateScopeOf(type),
    () => isMinifiedBuild(this.modules),
  );

  private readonly classes = new WeakMap<object, Link>();
  private readonly scopesOfProducts = new WeakMap<object, LateScope>();
  private readonly strays = new WeakSet<object>();
  private readonly token: symbol;
  private readonly links: WeakMap<object, Link>;
  private isChecked = false;

  constructor(
    private readonly modules: ModulesContainer,
    readonly cacheName: string,
  ) {
    this.token = binderTokenOf(cacheName);
    this.links = linksTo(cacheName);
    binders = [...openBinders(), this].map((open) => new WeakRef(open));
  }

  /** Once the options are known. Nest makes an app's caches in no set order. */
  use(cache: AppCache): void {
    const storages = new WatchedStorages(this.modules);
    cache.watchContext = () => storages.update();
    this.cache = cache;
    const all = this.bindersOfApp();
    const main = all.find(({ cacheName }) => cacheName === DEFAULT_CACHE)?.cache;
    for (const { cacheName, cache } of all) if (main && cacheName !== DEFAULT_CACHE) cache?.takeContextOf(main);
  }

  /** Checks every decorated class, for all the app's caches, before the first connection is opened. */
  async onModuleInit(): Promise<void> {
    const all = this.bindersOfApp();
    try {
      if (!this.isChecked) this.assertNamedCaches();
      for (const binder of all) binder.adoptAll();
    } catch (error) {
      await this.failBoot(error);
    }
    await this.cache?.open();
  }

  /** By now the instances have the fields that an `onModuleInit` gives them. */
  async onApplicationBootstrap(): Promise<void> {
    // An interceptor may read the context before the first load.
    this.cache?.watchContext();
    for (const instance of this.providers().flatMap(instancesOf)) {
      const error = this.isUsedBy(instance) && this.defaultKeys.compare(instance);
      if (error) await this.failBoot(error);
    }
  }

  onApplicationShutdown(): void {
    this.isClosed = true;
  }

  /** The mark of entries that these classes build. */
  codeOf(types: readonly NewableFunction[]): string {
    return codeMark(types.flatMap((type) => [type.name, ...codeOf(type, this.modules)]));
  }

  bind(instance: object): void {
    this.linkFor(instance).methods();
    this.link(instance);
  }

  /** As `bind`, but leaves the checks of its class for later. */
  link(instance: object): void {
    this.links.set(instance, this.linkFor(instance));
    markIfProxy(instance);
  }

  /** The binder of each cache that an instance's decorators name. Throws if the app lacks a named one. */
  bindersFor(instance: object): Binder[] {
    return [...cacheUsesOf(instance)].flatMap(([name, where]) => {
      if (name === this.cacheName) return this;
      const all = this.bindersOfApp();
      const linked = linksTo(name).get(instance)?.binder;
      const found = all.find((binder) => binder === linked) ?? all.find(({ cacheName }) => cacheName === name);
      if (found || name === DEFAULT_CACHE) return found ?? [];
      throw unknownCache(where, name, all);
    });
  }

  linkFor(instance: object): Link {
    const prototype = Object.getPrototypeOf(instance) as object;
    let link = this.classes.get(prototype);
    if (!link) this.classes.set(prototype, (link = new Link(this, prototype)));
    return link;
  }

  provides(instance: object): boolean {
    if (this.strays.has(instance)) return false;
    if (this.providers().some((provider) => instancesOf(provider).includes(instance))) return true;
    this.strays.add(instance);
    return false;
  }

  /** Nest calls no hook when a boot fails. */
  private async failBoot(error: unknown): Promise<never> {
    await Promise.all(this.bindersOfApp().map(async ({ cache }) => cache?.onApplicationShutdown()));
    throw error;
  }

  private lateScopeOf(type: object): LateScope | undefined {
    const scopes = this.providers().map((provider) => provider.metatype === type && lateScopeOf(provider));
    return this.scopesOfProducts.get(type) ?? (scopes.find(Boolean) || undefined);
  }

  /** A class with no default cache only calls through, but a name that leads nowhere is likely misspelt. */
  private assertNamedCaches(): void {
    const all = this.bindersOfApp();
    for (const instance of providersOf([...this.modules.values()]).flatMap(instancesOf)) {
      for (const [name, where] of cacheUsesOf(instance)) {
        if (name === DEFAULT_CACHE || all.some((one) => one.cacheName === name && one.provides(instance as object)))
          continue;
        throw unknownCache(where, name, all);
      }
    }
  }

  private adoptAll(): void {
    if (this.isChecked) return;
    for (const provider of this.providers()) this.adopt(provider);
    this.isChecked = true;
  }

  private adopt(provider: InstanceWrapper): void {
    const scope = provider.isFactory ? lateScopeOf(provider) : undefined;
    if (scope) this.watchFactory(provider, scope);
    for (const instance of instancesOf(provider)) this.adoptInstance(instance, scope);
  }

  /** `scope` is that of the factory which gave it. */
  private adoptInstance(instance: unknown, scope?: LateScope): void {
    if (!this.isUsedBy(instance)) return;
    const linked = this.links.get(instance);
    if (scope && !linked) this.scopesOfProducts.set(instance.constructor, scope);
    if (linked && !linked.binder.isClosed) linked.methods();
    else this.bind(instance);
  }

  /** Nest injects nothing into what a factory makes, and lists none of what it makes after boot. */
  private watchFactory(provider: InstanceWrapper, scope: LateScope): void {
    const factory = provider.metatype as (...args: unknown[]) => unknown;
    provider.metatype = async (...args: unknown[]) => {
      const instance = await factory(...args);
      this.adoptInstance(instance, scope);
      return instance;
    };
  }

  /** Those of every module that could inject this binder. */
  private providers(): InstanceWrapper[] {
    // By a field, for Nest may provide a proxy of this binder.
    const providesThis = ({ providers }: Module): boolean =>
      (providers.get(this.token)?.instance as Binder | undefined)?.classes === this.classes;
    return providersOf([...this.modules.values()].filter((module) => modulesSeenBy(module).some(providesThis)));
  }

  private bindersOfApp(): Binder[] {
    return openBinders().filter(({ modules }) => modules === this.modules);
  }

  private isUsedBy(instance: unknown): instance is object {
    return typeof instance === 'object' && instance !== null && this.token in instance;
  }
}

/** A provider that depends on a request-scoped one is request-scoped too. */
function lateScopeOf(provider: InstanceWrapper): LateScope | undefined {
  if (!provider.isDependencyTreeStatic()) return 'request';
  return provider.isTransient ? 'transient' : undefined;
}
