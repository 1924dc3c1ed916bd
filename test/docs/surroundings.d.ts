// What the examples in the docs take for granted: the reader's own app. The library itself they must import.

declare const cache: import('nestjs-stampede').CacheService;

declare const db: {
  findProduct(id: string): Promise<Product>;
  findProducts(ids: string[]): Promise<Product[]>;
  listProducts(category: string): Promise<Product[]>;
  listOrders(customer: string): Promise<{ productId: string }[]>;
  insertProduct(product: Product): Promise<void>;
  renameProduct(id: string, name: string): Promise<void>;
  bestsellers(signal?: AbortSignal): Promise<Product[]>;
  findCoupon(code: string): Promise<{ percent: number } | null>;
  countries(): Promise<string[]>;
  withUnitOfWork<T>(run: () => Promise<T>): Promise<T>;
};

declare class Product {
  name: string;
  id: string;
  category: string;
}

declare class Invoice {}

declare class Decimal {
  constructor(text: string);
}

declare class ProductsService {}

declare class ConfigService {
  get(name: string): string | undefined;
}

declare class PrismaModule {}

declare class PrismaService {
  $connect(): Promise<void>;
  author: { findUnique(args: object): Promise<object | null> };
}
