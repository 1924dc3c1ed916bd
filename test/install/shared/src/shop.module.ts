import { Controller, Get, Module, Param, Post } from '@nestjs/common';
import { Cached, CacheService, type CacheStats, StampedeModule } from 'nestjs-stampede';
import type { Observable } from 'rxjs';
import { BasketService, Database, Product, ProductsService } from './products.service.js';

@Controller()
export class ShopController {
  constructor(
    private readonly products: ProductsService,
    private readonly database: Database,
    private readonly cache: CacheService,
  ) {}

  @Get('products/:id')
  async find(@Param('id') id: string): Promise<string> {
    return (await this.products.find(id)).describe();
  }

  @Post('products/:id')
  change(@Param('id') id: string): Promise<string> {
    return this.products.change(id);
  }

  @Get('observable')
  observable(): Observable<number> {
    return this.products.revision();
  }

  @Cached('10m')
  @Get('handler/:page')
  async handler(@Param('page') page: string): Promise<string> {
    return `page ${page}, revision ${await this.database.revision()}`;
  }

  @Get('stats')
  stats(): CacheStats {
    return this.cache.stats();
  }
}

@Controller()
export class BasketController {
  constructor(private readonly basket: BasketService) {}

  @Get('request-scoped')
  revision(): Promise<number> {
    return this.basket.revision();
  }
}

@Module({
  imports: [
    StampedeModule.forRootAsync({
      // A busy machine must not look like an outage or a dead holder.
      useFactory: () => ({
        redis: process.env.REDIS_URL,
        namespace: 'shop',
        redisTimeout: '30s',
        lock: { lease: '30s' },
      }),
    }),
    StampedeModule.forFeature({ classes: [Product] }),
  ],
  controllers: [ShopController, BasketController],
  providers: [Database, ProductsService, BasketService],
  exports: [Database],
})
export class ShopModule {}
