import { spec } from './checks.mjs';

const SPEC = 'test/e2e/instrumented.spec.ts';

/** @type {import('./guards.mjs').Guard[]} */
export const PROXY_GUARDS = [
  {
    name: 'proxy-instance',
    file: 'lib/nest/binding/links.ts',
    replace: 'proxyOf(instance) ?? instance',
    with: 'instance',
    checks: [spec(SPEC, 'a class shares its entries')],
  },
  {
    name: 'proxy-binder',
    file: 'lib/nest/binding/binder.ts',
    replace: '(providers.get(this.token)?.instance as Binder | undefined)?.classes === this.classes',
    with: 'providers.get(this.token)?.instance === this',
    checks: [spec(SPEC, 'still checks decorated classes')],
  },
  {
    name: 'proxy-handler',
    file: 'lib/http/interceptor.ts',
    replace: ' ?? this.routes.get(Reflect.getMetadata(DECLARED_HANDLER, handler))',
    with: '',
    checks: [spec(SPEC, 'caches a response')],
  },
  {
    name: 'proxy-data-source',
    file: 'lib/integrations/typeorm/typeorm-integration.ts',
    replace: 'dataSource = dataSource.manager.connection;',
    with: '',
    checks: [spec('test/integrations/typeorm.spec.ts', 'TypeORM 1 G5: beside @nestjs/typeorm')],
  },
];
