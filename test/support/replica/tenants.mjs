// The set-up for tenants in the docs, on nestjs-cls.
import { ClsModule, ClsServiceManager } from 'nestjs-cls';
import { Cached } from 'nestjs-stampede';
import { decorate } from './shop.mjs';

export const cls = ClsServiceManager.getClsService();
export const scope = () => cls.get('tenantId');
export const aroundRefresh = (run, refresh) =>
  cls.run({ ifNested: 'inherit' }, () => (cls.set('tenantId', refresh.scope), run()));

/** The docs' app, whose `'orders'` reads the tenant's database from the context. `databases` has a loader for each. */
export function tenantsApp(databases, ignore) {
  class Orders {
    list() {
      return databases[cls.get('database')]();
    }
  }
  decorate(Orders, { list: Cached(ignore ? { ttl: '1s', ignore } : '1s') });
  return {
    context: { scope, scopeTags: true, aroundRefresh },
    imports: [ClsModule.forRoot({ global: true })],
    providers: [{ provide: 'orders', useClass: Orders }],
  };
}
