import { isDeepStrictEqual } from 'node:util';
import type { IntegrationHost } from '../../index.js';
import type { Manager } from './internals.js';

/** A load's manager has its request's schema and filters, which may stand for a tenant that its key doesn't hold. */
export function noteSettings(
  { _schema: schema, filters, filterParams }: Manager,
  global: Manager,
  host: IntegrationHost,
): void {
  if (schema !== global._schema) host.readsSetting('schema');
  for (const name in filters) if (filters[name] !== global.filters[name]) host.readsSetting(name);
  for (const [name, parameters] of Object.entries(filterParams)) {
    if (isDeepStrictEqual(parameters, global.filterParams[name])) continue;
    // Only a query that has the filter reads them.
    Object.defineProperty(filterParams, name, {
      get: () => (host.readsSetting(name), parameters),
      set: (value: unknown) => void Object.defineProperty(filterParams, name, { value, writable: true }),
    });
  }
}
