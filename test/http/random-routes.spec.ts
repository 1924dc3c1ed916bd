// Seeded routes that read random parts of a request, and clients that differ in all of them.
import { Controller, createParamDecorator, Get, Inject, Injectable, NotFoundException } from '@nestjs/common';
import { Req, Res, Scope, UseInterceptors } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import fc from 'fast-check';
import { setImmediate as turn } from 'node:timers/promises';
import { map, tap } from 'rxjs';
import { CachedResponse } from '../../lib/http/index.js';
import { send, sendHttp2 } from './client.js';
import { PLATFORMS, start } from './site.js';

const SEED = Number(process.env.HTTP_SEED ?? 1);
const CLIENTS = 6;

type Read = (request: any, response: any) => unknown;
const rawOf = (message: any) => message.raw ?? message;

/** The same for every client. */
const COMMON: Record<string, Read> = {
  nothing: () => 'fixed',
  url: ({ url }) => url,
  params: ({ params }) => ({ ...params }),
  unsetHeader: ({ headers }) => headers['x-never'],
  unsetProperty: ({ never }) => never,
  logger: (request) => typeof request.audit.warn,
};
const PERSONAL: Record<string, Read> = {
  header: ({ headers }) => headers['accept-language'],
  sometimes: ({ headers }) => headers['x-theme'] === 'b' && headers['accept-language'],
  allHeaders: ({ headers }) => Object.keys(headers).filter((name) => name.startsWith('x-')),
  byGuard: ({ account }) => account?.id,
  byMiddleware: (request) => rawOf(request).region,
  locals: (_, response) => rawOf(response).locals.region,
};
const READS = { ...COMMON, ...PERSONAL };
const PLACES = ['handler', 'decorator', 'inside', 'around', 'aroundInPlace', 'notFound', 'provider'] as const;
const OPTIONS: Record<string, object> = {
  none: {},
  shared: { private: false },
  perAccount: { private: ({ account }: any) => account?.id ?? 'nobody' },
  perTenant: { key: ({ account, url }: any) => `${account?.tenant} ${url}` },
};

interface Plan {
  options: string;
  reads: (readonly [place: (typeof PLACES)[number], name: string])[];
}

/** Each read once by itself in each place, so that none hides behind another; and then mixtures. */
const plans: Plan[] = [
  ...PLACES.flatMap((place) =>
    Object.keys(PERSONAL).map((name): Plan => ({ options: 'none', reads: [[place, name]] })),
  ),
  ...Object.keys(OPTIONS).map((options): Plan => ({ options, reads: [['handler', 'byGuard']] })),
  ...[COMMON, READS].flatMap((reads) => {
    const read = fc.tuple(
      fc.constantFrom(...PLACES.slice(0, reads === COMMON ? -2 : undefined)),
      fc.constantFrom(...Object.keys(reads)),
    );
    const options = fc.constantFrom(...Object.keys(OPTIONS).slice(0, reads === COMMON ? 2 : undefined));
    return fc.sample(fc.record({ options, reads: fc.array(read, { minLength: 1, maxLength: 3 }) }), {
      seed: SEED,
      numRuns: 10,
    });
  }),
];
const isCommon = ({ options, reads }: Plan) =>
  ['none', 'shared'].includes(options) && reads.every(([place, name]) => name in COMMON && PLACES.indexOf(place) < 5);

function appOf(cached: (options: object) => MethodDecorator) {
  const runs = plans.map(() => 0);
  const parts = plans.map(({ options, reads }, index) => {
    const has = (place: string) => reads.some(([at]) => at === place);
    const at = (place: string, request: any, response = request.res ?? request.reply) =>
      reads.filter(([at]) => at === place).map(([, name]) => READS[name](request, response) ?? null);
    const inContext = (place: string, context: any) => at(place, context.getArgByIndex(0), context.getArgByIndex(1));
    const Taken = createParamDecorator((_, context) => inContext('decorator', context));
    const wrapping = (place: string) => ({
      intercept(context: any, next: any) {
        const read = inContext(place, context);
        return next.handle().pipe(map((data) => ({ data, read })));
      },
    });
    const inPlace = {
      intercept: (context: any, next: any) =>
        next.handle().pipe(tap((data: any) => (data.late = inContext('aroundInPlace', context)))),
    };

    @Injectable({ scope: has('provider') ? Scope.REQUEST : Scope.DEFAULT })
    class Provider {
      readonly read: unknown;
      constructor(request?: any) {
        // It is made before any guard runs.
        this.read =
          request &&
          reads
            .filter(([, name]) => !['logger', 'locals'].includes(name))
            .map(([, name]) => READS[name](request, undefined));
      }
    }
    if (has('provider')) Inject(REQUEST)(Provider, undefined, 0);
    else Reflect.defineMetadata('design:paramtypes', [], Provider);

    @Controller(`route${index}`)
    class Route {
      constructor(@Inject(Provider) private readonly provider: Provider) {}

      @Get(':id')
      @UseInterceptors(wrapping('inside'))
      @cached({ notFoundTtl: '1m', ...OPTIONS[options] })
      @UseInterceptors(wrapping('around'), inPlace)
      async show(@Req() request: any, @Res({ passthrough: true }) response: any, @Taken() taken: unknown) {
        runs[index]++;
        await turn();
        const missing = at('notFound', request, response);
        if (missing.length > 0) throw new NotFoundException(JSON.stringify(missing));
        return [at('handler', request, response), taken, this.provider.read];
      }
    }
    return { Route, Provider };
  });

  function prepare(app: any) {
    app.use((request: any, response: any, next: () => void) => {
      const region = request.headers['x-region'];
      response.locals ??= {};
      if (region) request.region = response.locals.region = region;
      next();
    });
    app.useGlobalGuards({
      canActivate(context: any) {
        const request = context.getArgByIndex(0);
        request.audit = { warn() {}, error() {} };
        if (request.headers['x-api-key']) request.account = { id: request.headers['x-api-key'], tenant: 'shop' };
        return true;
      },
    });
    const log = (context: any) =>
      Object.values(READS).map((read) => read(context.getArgByIndex(0), context.getArgByIndex(1)));
    app.useGlobalInterceptors({
      intercept: (context: any, next: any) => (log(context), next.handle().pipe(tap(() => log(context)))),
    });
  }
  return {
    runs,
    setup: { controllers: parts.map(({ Route }) => Route), providers: parts.map(({ Provider }) => Provider), prepare },
  };
}

const NAMES = ['accept-language', 'x-theme', 'x-api-key', 'x-region'];
const clientOf = (values: (string | undefined)[]) =>
  Object.fromEntries(NAMES.map((name, index) => [name, values[index]]).filter(([, value]) => value));
const drawn = fc.array(fc.constantFrom('a', 'b', undefined), { minLength: NAMES.length, maxLength: NAMES.length });
const clients = [[], [...'aaaa'], [...'bbbb'], ...fc.sample(drawn, { seed: SEED, numRuns: CLIENTS - 3 })].map(clientOf);

it.each([...PLATFORMS, 'Fastify with HTTP/2'])(
  'on %s, every client gets what it would with no cache',
  async (name) => {
    const [platform, ask, server] = name.endsWith('2') ? ['Fastify', sendHttp2, { http2: true }] : [name, send];
    const [plain, cached] = [appOf(() => () => {}), appOf(CachedResponse)];
    const [plainSite, site] = [
      await start(platform, { ...plain.setup, server }),
      await start(platform, { ...cached.setup, server }),
    ];
    const gistOf = async (port: number, path: string, headers: object) => {
      const { status, text } = await ask(port, path, headers);
      return `${status} ${text.replace(path, '')}`.replaceAll(path, '').replaceAll(`"${path.split('/')[2]}"`, '');
    };

    for (const [index, plan] of plans.entries()) {
      // The first to ask decides what is stored, so each route has another.
      const order = clients.map((_, place) => clients[(place + index) % CLIENTS]);
      const expected = await Promise.all(order.map((client) => gistOf(plainSite.port, `/route${index}/plain`, client)));
      const inTurn = [];
      for (const client of order) inTurn.push(await gistOf(site.port, `/route${index}/inTurn`, client));
      const atOnce = await Promise.all(order.map((client) => gistOf(site.port, `/route${index}/atOnce`, client)));

      expect({ SEED, plan, inTurn, atOnce }).toEqual({ SEED, plan, inTurn: expected, atOnce: expected });
      if (isCommon(plan)) expect({ SEED, plan, runs: cached.runs[index] }).toEqual({ SEED, plan, runs: 2 });
    }
    expect(plans.filter(isCommon).length).toBeGreaterThanOrEqual(10);
  },
  120_000,
);
