export type { PostgresConnection, PostgresStoreOptions } from './options.js';
export { postgresIntegration, type PostgresIntegrationOptions } from './postgres-integration.js';
export { postgresStore } from './postgres-store.js';
