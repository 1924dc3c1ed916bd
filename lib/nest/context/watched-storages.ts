// Lets a load's reads of nestjs-cls, and of an `AsyncLocalStorage` among the app's providers, be noted.
import { Scope } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { STATIC_CONTEXT } from '@nestjs/core/injector/constants.js';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import { AsyncLocalStorage } from 'node:async_hooks';
import type { ContextSource } from '../../engine/scope/context-reads.js';
import { observedStore } from '../../engine/load/load-tracker.js';
import { isObject } from '../../values/kinds.js';
import { providersOf } from '../binding/providers.js';
import { isHarmless } from './harmless-reads.js';

type Store = Record<string | symbol, unknown> | undefined;

/** What is used of nestjs-cls's `ClsService`. */
interface Cls {
  readonly als: AsyncLocalStorage<Store>;
  get: (key?: string | symbol) => unknown;
  getId: () => unknown;
  has: (key: string | symbol) => boolean;
  set: (key: string | symbol, value: unknown) => void;
  isActive: () => boolean;
  run: (...args: unknown[]) => unknown;
  enter: (...args: unknown[]) => unknown;
}

/** Outside a request, a key is read and found absent. */
const NO_STORE = {};
/** nestjs-cls has one storage for all the apps of a process. */
const watched = new WeakSet<object>();

/** Finds the storages that are providers of an app, or fields of one, as Nest makes those. */
export class WatchedStorages {
  private readonly seen = new WeakSet<object>();
  private moduleCount = 0;
  /** The providers that had no instance yet at the last look. */
  private awaited: InstanceWrapper[] = [];

  constructor(private readonly modules: ModulesContainer) {}

  update(): void {
    if (this.modules.size !== this.moduleCount) {
      this.moduleCount = this.modules.size;
      const added = [...this.modules.values()].filter((module) => !this.seen.has(module));
      for (const module of added) this.seen.add(module);
      this.awaited.push(...providersOf(added).filter((provider) => !provider.isTransient));
    }
    if (this.awaited.length > 0) this.awaited = this.awaited.filter((provider) => !watchIfMade(provider));
  }
}

/** Says whether there is nothing more to wait for. */
function watchIfMade(provider: InstanceWrapper<unknown>): boolean {
  try {
    const { instance, isResolved } = provider.getInstanceByContextId(STATIC_CONTEXT);
    if (isResolved && isObject(instance)) watchProvider(instance, String(provider.name));
    return isResolved === true || provider.scope === Scope.REQUEST;
  } catch {
    // It has failed in a lazy module, or is a proxy of nestjs-cls, which throws outside a request.
    return true;
  }
}

function watchProvider(instance: object, name: string): void {
  const holders = [instance];
  for (
    let type: unknown = Reflect.getPrototypeOf(instance)?.constructor;
    typeof type === 'function';
    type = Reflect.getPrototypeOf(type)
  ) {
    holders.push(type);
  }
  const fields = holders
    .flatMap((holder) => Object.values(Object.getOwnPropertyDescriptors(holder)))
    .map(({ value }) => value as unknown);
  for (const storage of [instance, ...fields]) {
    if (!(storage instanceof AsyncLocalStorage) || watched.has(storage)) continue;
    watched.add(storage);
    if (isCls(instance)) watchCls(instance);
    else watchStorage(storage, name);
  }
}

function isCls(instance: Partial<Cls>): instance is Cls {
  return instance.als instanceof AsyncLocalStorage && 'isActive' in instance && 'setIfUndefined' in instance;
}

function watchStorage(storage: AsyncLocalStorage<unknown>, name: string): void {
  const source: ContextSource = { name, isCopied: false, getStore: storage.getStore.bind(storage), isHarmless };
  storage.getStore = () => observedStore(source, source.getStore());
}

/** By its methods, for its storage is also read whole whenever a nested context begins, as for a transaction. */
function watchCls(cls: Cls): void {
  const { als, get, getId, set, isActive, run, enter } = cls;
  const source: ContextSource = { name: 'ClsService', isCopied: true, getStore: () => als.getStore(), isHarmless };
  const unwatched = Object.create(cls, { get: { value: get }, isActive: { value: isActive } }) as Cls;
  const store = (): Store => observedStore(source, als.getStore()) as Store;
  const valueAt = (key: string | symbol): unknown =>
    (typeof key === 'symbol' ? [key] : key.split('.')).reduce<unknown>(
      (value, step) => (value as Store)?.[step],
      observedStore(source, als.getStore() ?? NO_STORE),
    );
  cls.get = (key) => (key ? valueAt(key) : store());
  cls.getId = () => getId.call({ als: { getStore: store } });
  cls.has = (key) => valueAt(key) !== undefined;
  cls.isActive = () => store() !== undefined;
  cls.set = (key, value) => {
    const top = typeof key === 'symbol' ? key : key.split('.')[0]!;
    const isWhole = top === key || als.getStore()?.[top] === undefined;
    set.call(cls, key, value);
    // Again through the view, which so learns that the value is the load's own.
    if (isWhole) store()![top] = als.getStore()![top];
  };
  cls.run = (...args) => run.apply(unwatched, args);
  cls.enter = (...args) => enter.apply(unwatched, args);
}
