import { Injectable, Scope } from '@nestjs/common';
import { Cached, CacheEvict, LoadSignal } from 'nestjs-stampede';
import { defer, Observable } from 'rxjs';

export class Product {
  readonly addedAt = new Date(0);

  constructor(
    readonly id: string,
    readonly revision: number,
  ) {}

  describe(): string {
    return `${this.id}, revision ${this.revision}, added in ${this.addedAt.getUTCFullYear()}`;
  }
}

/** The slow source: a server of the test's, which counts the loads. */
@Injectable()
export class Database {
  async revision(signal?: AbortSignal): Promise<number> {
    const response = await fetch(process.env.DATABASE_URL!, { signal });
    return Number(await response.text());
  }
}

@Injectable()
export class ProductsService {
  constructor(private readonly database: Database) {}

  @Cached({ ttl: '10m', tags: (id) => [`product:${id.toLowerCase()}`] })
  async find(id: string, @LoadSignal() signal?: AbortSignal): Promise<Product> {
    return new Product(id, await this.database.revision(signal));
  }

  @Cached('10m')
  revision(): Observable<number> {
    return defer(() => this.database.revision());
  }

  @CacheEvict({ tags: (id) => [`product:${id.toLowerCase()}`] })
  async change(id: string): Promise<string> {
    return id;
  }
}

@Injectable({ scope: Scope.REQUEST })
export class BasketService {
  constructor(private readonly database: Database) {}

  @Cached({ ttl: '10m', key: 'basket' })
  revision(): Promise<number> {
    return this.database.revision();
  }
}
