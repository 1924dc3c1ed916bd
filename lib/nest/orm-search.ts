import { Scope } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import type { AppCache } from './app-cache.js';
import { instancesOf } from './binding/providers.js';
import { addFoundIntegration } from './integrations.js';
import { type AddIntegration, type FoundOrm, isObject, ormsIn } from './known-orms.js';

/** The token of the provider by which the boot waits for a search. Nothing injects it, so it can wait for all others. */
export const ORM_SEARCH = Symbol.for('nestjs-stampede.orm-search');

/**
 * Looks for the app's ORMs in each provider, and in its fields, as soon as Nest has made it. The cache can't wait for
 * that itself, since an ORM's provider may depend on the cache.
 */
export class OrmSearch {
  /** Never rejects. */
  readonly done: Promise<unknown>;
  private readonly seen = new WeakSet<object>();

  constructor(
    private readonly cache: AppCache,
    modules: ModulesContainer,
  ) {
    for (const { source } of cache.settings.integrations) {
      // It may be given as an extended client, or as a proxy.
      if (source) for (const orm of attempt(() => ormsIn(source))) this.seen.add(orm.source);
    }
    const providers = [...modules.values()]
      .flatMap((module) => [...module.providers.values()])
      .filter(({ token, scope = Scope.DEFAULT }) => token !== ORM_SEARCH && scope === Scope.DEFAULT);
    this.done = Promise.all(providers.map((provider) => this.search(provider)));
  }

  private async search(provider: InstanceWrapper): Promise<void> {
    // What has been made already is searched before the cache's first call.
    const early = this.searchIn(provider);
    await provider.settlementSignal?.asPromise();
    await Promise.all([early, this.searchIn(provider)]);
  }

  private searchIn(provider: InstanceWrapper): Promise<unknown> {
    const [instance] = instancesOf(provider);
    const objects = [instance, ...attempt(() => fieldsOf(instance))].filter(isObject);
    return Promise.all(objects.flatMap((object) => attempt(() => ormsIn(object))).map((orm) => this.use(orm)));
  }

  private async use({ name, source, integrate }: FoundOrm): Promise<void> {
    if (this.seen.has(source)) return;
    this.seen.add(source);
    if (!integrate) return this.warn(name);
    const add: AddIntegration = async (make) => {
      try {
        await addFoundIntegration(this.cache, make());
      } catch (error) {
        this.warn(name, error);
      }
    };
    this.cache.loadingIntegrations++;
    await integrate(add).catch((error: unknown) => this.warn(name, error));
    this.cache.loadingIntegrations--;
  }

  private warn(name: string, cause?: unknown): void {
    this.cache.warnOnce(
      `The app has ${name}, which the cache has no integration for. Its transactions are not followed, so a row that ` +
        `is rolled back can be cached. "Other libraries and versions" in docs/orms.md has the lines that follow them. ` +
        `If you have seen to that, write integrations: [].${cause instanceof Error ? ` (${cause.message})` : ''}`,
    );
  }
}

/** Runs no getter. */
function fieldsOf(instance: unknown): unknown[] {
  if (typeof instance !== 'object' || instance === null || ArrayBuffer.isView(instance)) return [];
  return Object.keys(instance).map((name): unknown => Object.getOwnPropertyDescriptor(instance, name)?.value);
}

/** A provider may be a proxy that throws outside a request. */
function attempt<Item>(look: () => Item[]): Item[] {
  try {
    return look();
  } catch {
    return [];
  }
}
