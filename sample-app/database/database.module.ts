import { type DynamicModule, Logger, Module, type OnApplicationShutdown } from '@nestjs/common';
import { Pool } from 'pg';

export const POOL_SIZE = 10;
export const CONNECTION_TIMEOUT_MS = 2000;

/** Provides the one `pg` pool that every route shares. */
@Module({})
export class DatabaseModule implements OnApplicationShutdown {
  static forRoot(url: string): DynamicModule {
    return {
      module: DatabaseModule,
      global: true,
      providers: [{ provide: Pool, useFactory: () => createPool(url) }],
      exports: [Pool],
    };
  }

  constructor(private readonly pool: Pool) {}

  onApplicationShutdown(): Promise<void> {
    return this.pool.end();
  }
}

function createPool(connectionString: string): Pool {
  const pool = new Pool({
    connectionString,
    max: POOL_SIZE,
    connectionTimeoutMillis: CONNECTION_TIMEOUT_MS,
    idleTimeoutMillis: 0,
  });
  // Without a listener, the loss of an idle connection would end the process.
  return pool.on('error', (error) => Logger.warn(`Lost an idle connection: ${error.message}`, DatabaseModule.name));
}
