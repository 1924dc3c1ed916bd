import { HttpException, Logger, VersioningType } from '@nestjs/common';
import {
  GUARDS_METADATA,
  INTERCEPTORS_METADATA,
  HOST_METADATA,
  RENDER_METADATA,
  VERSION_METADATA,
} from '@nestjs/common/constants.js';
import type { ApplicationConfig } from '@nestjs/core';
import { LRUCache } from 'lru-cache';
import { inspect } from 'node:util';
import { CacheError, type CachePolicy, type CacheService, type ResolvedPolicy } from '../index.js';
import { digest, type Input } from '../reads/inputs.js';
import { Novelty } from '../reads/novelty.js';
import { type Provider, scopedProvidersIn } from '../reads/scoped-providers.js';
import { checkDeclaration, type Declaration, metadataOf, pipesOf, takesWholeQuery } from './declaration.js';
import { type CachedResponseOptions, OWN_OPTIONS, policyOf } from './options.js';
import { type HttpRequest, type Platform, rawRequestOf } from './platform.js';
import { rootOf } from './query.js';
import type { Uncacheable } from './stored-response.js';
import type { Variant } from './variant.js';

/** Part of every entry's version, so that another format never meets this one. */
const FORMAT = 1;
/** Keys that are remembered as uncacheable, or by their `Vary`. The least recently used are looked up again. */
const MAX_HINTS = 5000;
const MAX_WARNINGS = 20;
/** For how long after its last uncacheable response a key's requests go straight to the handler. */
const PASS_TTL = 10_000;
const NOT_FOUND = [404, 410];

export const logger = new Logger('CachedResponse');

/** Where a request's response is stored. `delete(key)` reaches all its versions. */
export interface RequestKey {
  readonly key: string;
  /** The handler, and the variant: whatever else the response depends on. */
  readonly version: string;
  /** What the version holds of the request, of all that the route has been seen to read. */
  readonly inputs?: readonly Input[];
}

/** What a route is given of its app. */
export interface App {
  readonly cache: CacheService;
  readonly config: ApplicationConfig;
  readonly platform: Platform;
  readonly server: unknown;
  /** The name of each controller, once for each module that has it. */
  readonly controllerNames: readonly string[];
  readonly perRequest: readonly Provider[];
}

/** A handler of a controller in one app, with all that is the same for each of its requests. */
export class Route {
  readonly where: string;
  readonly resolved: ResolvedPolicy;
  /** For the cache. What is worked out from a request is not in it. */
  readonly policy: CachePolicy;
  readonly version: string;
  /** The classes whose code makes its responses; missing if a `version` of the app's stands for that. */
  readonly builtBy: readonly NewableFunction[] | undefined;
  readonly query: ReadonlySet<string> | undefined;
  /** The request headers in the key, in lower case; and what `Vary` says, which may be more. */
  readonly keyedHeaders: readonly string[];
  readonly vary: readonly string[];
  readonly apiVersionOf: ((request: HttpRequest) => unknown) | undefined;
  /** Whether only its path tells it from another route: a version in the URL, or a controller of the same name. */
  readonly isAmbiguous: boolean;
  /** Whether its controller names several hosts, or a pattern, as for tenants. */
  readonly hasManyHosts: boolean;
  /** Whether it has a guard that the app hasn't said it may do without. A CDN would run none. */
  readonly isGuarded: boolean;
  /** The policy's `ignore`, in lower case. */
  readonly ignored: ReadonlySet<string>;
  /** Whether what is read of the query is noted field by field. That takes a proxy, which `structuredClone` refuses. */
  readonly splitsQuery: boolean;
  /** The request-scoped providers that its controller, its pipes and the interceptors inside depend on. */
  readonly providers: readonly Provider[];
  /** Whether an interceptor or a template would be given the handler's value, of which a hit has none. */
  readonly needsValue: boolean;
  readonly lastOrigin: { protocol?: string; host?: string; origin?: string | undefined } = {};
  readonly novelty = new Novelty();
  /** By key, what the last response said: that it can't be stored, or which variant the entry is. */
  private hints: LRUCache<string, Uncacheable | Variant> | undefined;
  private readonly warnings = new Set<string>();

  constructor(
    readonly app: App,
    declared: Declaration,
    readonly options: CachedResponseOptions<HttpRequest, unknown>,
  ) {
    const { controller, handler, isOutermost } = declared;
    const name = `${controller.name}.${handler.name}`;
    const both = (key: string): unknown[] => metadataOf(declared, key);
    this.where = `@CachedResponse on ${name}`;

    const globalGuards = [...app.config.getGlobalGuards(), ...app.config.getGlobalRequestGuards()];
    this.isGuarded = both(GUARDS_METADATA).length > 0 || (globalGuards.length > 0 && options.private !== false);
    const { ttl, tags, resultTags, ...policy } = { name, ...policyOf(options) };
    this.resolved = resolve(app.cache, { ...policy, ttl, tags, resultTags }, this.where);
    this.ignored = new Set(this.resolved.ignore.map((ignored) => ignored.toLowerCase()));
    checkDeclaration(declared, options, this.ignored, this.where);
    const versions = [this.resolved.version, both(VERSION_METADATA), both(HOST_METADATA)];
    this.version = digest([FORMAT, name, inspect(versions, { depth: null, breakLength: Infinity })]).slice(0, 16);
    this.policy = { ...policy, version: this.version, immutable: true };
    if (ttl !== undefined && typeof ttl !== 'function') this.policy.ttl = ttl;
    if (Array.isArray(tags)) this.policy.tags = tags;
    this.query = options.query && new Set(options.query.map(rootOf));
    this.splitsQuery = Boolean(options.query ?? options.key) || !takesWholeQuery(declared);
    const parts: unknown[] = [controller, ...declared.inside, ...pipesOf(declared)];
    const around = [...both(INTERCEPTORS_METADATA), ...app.config.getGlobalInterceptors()];
    const classes = [...parts, ...around].map((part) => (typeof part === 'function' ? part : part!.constructor));
    this.builtBy = this.resolved.version === undefined ? [...new Set(classes)] : undefined;
    const own = app.perRequest.filter(({ metatype }) => parts.includes(metatype));
    this.providers = scopedProvidersIn([...own, ...app.config.getGlobalRequestPipes()], this.ignored);

    const versioning = app.config.getVersioning();
    const keyed = [...(options.vary ?? [])];
    if (versioning?.type === VersioningType.HEADER) keyed.push(versioning.header);
    if (versioning?.type === VersioningType.MEDIA_TYPE) keyed.push('Accept');
    if (versioning?.type === VersioningType.CUSTOM)
      this.apiVersionOf = (request) => versioning.extractor(rawRequestOf(request));
    this.isAmbiguous =
      app.controllerNames.filter((other) => other === controller.name).length > 1 ||
      (versioning?.type === VersioningType.URI &&
        both(VERSION_METADATA).concat(versioning.defaultVersion ?? []).length > 1);
    this.hasManyHosts = both(HOST_METADATA).some(
      (host, i) => i > 0 || typeof host !== 'string' || /[^\w.-]/.test(host),
    );
    this.keyedHeaders = keyed.map((header) => header.toLowerCase());
    // A browser or a CDN is not to give one user's response, or a stranger's, to the next.
    this.vary = options.cacheControl && options.private !== false ? [...keyed, 'Authorization', 'Cookie'] : keyed;
    this.needsValue = !isOutermost || Reflect.hasMetadata(RENDER_METADATA, handler);
  }

  /** The request-scoped providers behind an interceptor. */
  providersOf(interceptor: object): Provider[] {
    const parts = this.app.perRequest.filter(({ metatype }) => metatype === interceptor.constructor);
    return scopedProvidersIn(parts, this.ignored);
  }

  /** Runs the functions that its key is made by, so that the cache sees what they read of the async context. */
  readKey(request: HttpRequest): void {
    const { key, private: userOf } = this.options;
    if (typeof key === 'function') key(request);
    if (userOf) userOf(request);
  }

  scopeOrThrow(): string | false | undefined {
    return this.resolved.scope ?? this.app.cache.currentScope();
  }

  /** It is for the cache to refuse a request with no tenant, which it doesn't while it is off. */
  currentScope(): string | false | undefined {
    try {
      return this.scopeOrThrow();
    } catch {
      return undefined;
    }
  }

  hintFor(key: RequestKey): Uncacheable | Variant | undefined {
    return this.hints?.size ? this.hints.get(this.idOf(key)) : undefined;
  }

  /** Call it in the request's async context, and use what it gives in any. */
  hintWriter(key: RequestKey): (hint: Uncacheable | Variant | undefined) => void {
    const id = this.idOf(key);
    return (hint) => {
      if (hint === undefined) this.hints?.delete(id);
      else
        (this.hints ??= new LRUCache({ max: MAX_HINTS })).set(
          id,
          hint,
          typeof hint === 'string' ? { ttl: PASS_TTL } : {},
        );
    };
  }

  isFailure(error: unknown): boolean {
    try {
      return error instanceof CacheError || Boolean(this.resolved.isFailure(error));
    } catch {
      return true;
    }
  }

  /** An error may be about the request that met it, so others are given it only where the policy asks for that. */
  sharesError(error: unknown): boolean {
    if (error instanceof CacheError) return true;
    if (this.isFailure(error)) return this.resolved.errorTtl > 0;
    return (
      this.resolved.notFoundTtl > 0 && (!(error instanceof HttpException) || NOT_FOUND.includes(error.getStatus()))
    );
  }

  warnOnce(message: string): void {
    if (this.warnings.has(message) || this.warnings.size === MAX_WARNINGS) return;
    this.warnings.add(message);
    logger.warn(`${this.where}: ${message}`);
  }

  private idOf({ key, version }: RequestKey): string {
    return JSON.stringify([this.currentScope(), version, key]);
  }
}

function resolve(cache: CacheService, policy: CachePolicy, where: string): ResolvedPolicy {
  try {
    return cache.resolvePolicy(policy, where);
  } catch (error) {
    // The cache lists its own options only.
    const { message } = error as Error;
    if (!message.includes('is not an option')) throw error;
    throw new CacheError('INVALID_OPTION', `${message} Also: ${OWN_OPTIONS.join(', ')}.`);
  }
}
