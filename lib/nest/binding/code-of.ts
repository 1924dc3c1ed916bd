// The code that a class's results come from. It is found by the module graph alone, so that all replicas agree on it.
import type { ModulesContainer } from '@nestjs/core';
import { PARAMTYPES_METADATA, PROPERTY_DEPS_METADATA, SELF_DECLARED_DEPS_METADATA } from '@nestjs/common/constants.js';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import type { Module } from '@nestjs/core/injector/module.js';
import { isObject } from '../../values/kinds.js';
import { instancesOf, modulesSeenBy, providersOf } from './providers.js';

/** A new release of this library or of Nest is no change of the app's code. */
const PLUMBING = ['StampedeModule', 'InternalCoreModule'];

/** The source texts of a class, of its parents, and of the providers that it injects at any depth. */
export function codeOf(type: object, modules: ModulesContainer): string[] {
  const all = [...modules.values()];
  const texts = new Set(sourcesOf(type));
  const own = providersOf(all).filter((provider) => provider.metatype === type || typeMadeBy(provider) === type);
  // What Nest didn't make, as an instance given to `bind`, may have been handed any provider of its parameters' types.
  const reached = new Set(
    own.length > 0
      ? own
      : tokensOf(type).flatMap((token) => all.flatMap((module) => module.providers.get(token) ?? [])),
  );
  for (const provider of reached) {
    const { host, metatype, inject } = provider;
    if (!host || PLUMBING.includes(host.metatype.name)) continue;
    const types = [metatype, provider.token, typeMadeBy(provider)];
    for (const text of [...types.flatMap(sourcesOf), ...codeInValueOf(provider)]) texts.add(text);
    for (const token of inject?.map(tokenIn) ?? tokensOf(metatype)) {
      const injected = host.providers.get(token) ?? importedBy(host, token);
      if (injected) reached.add(injected);
    }
  }
  return [...texts].sort();
}

/** The class of what a factory has made, or of a value. */
function typeMadeBy(provider: InstanceWrapper): unknown {
  if (provider.metatype && !provider.inject) return undefined;
  const [instance] = instancesOf(provider);
  return isObject(instance) ? Reflect.getPrototypeOf(instance)?.constructor : instance;
}

/** A plain object's functions; and the schema that a Prisma client was generated from, since its rows have no class. */
function codeInValueOf(provider: InstanceWrapper): string[] {
  try {
    const [instance] = instancesOf(provider);
    if (!isObject(instance)) return [];
    const model: unknown = Reflect.get(instance, '_runtimeDataModel');
    if (isObject(model) && 'models' in model) return [JSON.stringify(model.models)];
    const isPlain = Reflect.getPrototypeOf(Reflect.getPrototypeOf(instance) ?? instance) === null;
    const fields = isPlain ? Object.values(Object.getOwnPropertyDescriptors(instance)) : [];
    return fields.flatMap(({ value }) => sourcesOf(value));
  } catch {
    // A proxy of nestjs-cls throws outside a request.
    return [];
  }
}

function sourcesOf(type: unknown): string[] {
  if (typeof type !== 'function' || type === Function.prototype) return [];
  return [Function.prototype.toString.call(type), ...sourcesOf(Reflect.getPrototypeOf(type))];
}

function tokensOf(type: unknown): Token[] {
  if (typeof type !== 'function') return [];
  const listed = <Item>(name: string): Item[] => (Reflect.getMetadata(name, type) as Item[] | undefined) ?? [];
  const parameters = [...listed<unknown>(PARAMTYPES_METADATA)];
  for (const { index, param } of listed<{ index: number; param: unknown }>(SELF_DECLARED_DEPS_METADATA)) {
    parameters[index] = param;
  }
  return [...parameters, ...listed<{ type: unknown }>(PROPERTY_DEPS_METADATA).map((field) => field.type)].map(tokenIn);
}

type Token = InstanceWrapper['token'];

/** A dependency may be optional, or a `forwardRef`. */
function tokenIn(dependency: unknown): Token {
  if (!isObject(dependency)) return dependency as Token;
  const { token, forwardRef } = dependency as { token?: Token; forwardRef?: () => Token };
  return forwardRef?.() ?? token!;
}

function importedBy(host: Module, token: Token): InstanceWrapper | undefined {
  const owner = modulesSeenBy(host).find(({ exports, providers }) => exports.has(token) && providers.has(token));
  return owner?.providers.get(token);
}
