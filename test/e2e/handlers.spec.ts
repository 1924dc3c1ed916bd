// Handlers other than HTTP's: resolvers, gateways and microservices.
import { Controller, type Type } from '@nestjs/common';
import { Args, Context, Field, GraphQLModule, Info, ObjectType, Parent, Query } from '@nestjs/graphql';
import { ResolveField, ResolveReference, Resolver } from '@nestjs/graphql';
import { Ctx, GrpcMethod, MessagePattern, Payload, RedisContext } from '@nestjs/microservices';
import { ExpressAdapter } from '@nestjs/platform-express';
import { ConnectedSocket, MessageBody, SubscribeMessage } from '@nestjs/websockets';
import type { GraphQLResolveInfo } from 'graphql';
import { Cached } from '../../lib/index.js';
import { bootWith, serve, warnings } from './app.js';

// Later than the rest: on Node 24, jest can't let Apollo require lru-cache while it is importing that for lib/.
const { ApolloDriver } = await import('@nestjs/apollo');

const undecorated: ParameterDecorator = () => {};

describe.each<[string, MethodDecorator, ParameterDecorator, string]>([
  ['a query with @Context()', Query('find'), Context(), 'a resolver that takes @Context()'],
  ['a query with @Info()', Query('find'), Info(), 'a resolver that takes @Info()'],
  ['a field resolver with @Context()', ResolveField('find', () => String), Context(), 'takes @Context()'],
  ['a reference resolver with @Info()', ResolveReference(), Info(), 'takes @Info()'],
  ['a query with bare parameters', Query('find'), undecorated, 'is passed the context, so it'],
  ['a gateway with @ConnectedSocket()', SubscribeMessage('find'), ConnectedSocket(), 'takes @ConnectedSocket()'],
  ['a gateway with bare parameters', SubscribeMessage('find'), undecorated, 'is passed the socket, so it'],
  ['a gRPC handler with bare parameters', GrpcMethod('Shop'), undecorated, 'is passed the call, so it'],
])('%s', (_, Handler, Parameter, problem) => {
  function handlers(key?: () => string): Type {
    class Shop {
      @Handler @Cached({ key }) async find(@Parameter given: unknown) {
        return given;
      }
    }
    return Shop;
  }

  it('is refused at boot without a key', async () => {
    await expect(bootWith(handlers())).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringContaining(`${problem} needs a "key"`),
    });
  });

  it('boots with a key', async () => {
    const { service } = await bootWith(handlers(() => 'one'));

    expect([await service.find(1), await service.find(2)]).toEqual([1, 1]);
  });
});

it('a rest parameter is not taken for no parameter, whichever decorator comes first', async () => {
  class Shop {
    @Cached() @Query('find') async find(...args: unknown[]) {
      return args[1];
    }
  }

  await expect(bootWith(Shop)).rejects.toThrow('is passed the context');
});

it("a message's body, and a context that is plain data, make a key", async () => {
  let loads = 0;
  @Controller()
  class Shop {
    @SubscribeMessage('find') @Cached() async bySocket(@MessageBody() id: string) {
      return `${id} ${++loads}`;
    }
    @MessagePattern('find.*') @Cached() async byRedis(@Payload() id: string, @Ctx() context: RedisContext) {
      return `${id} ${context.getChannel()} ${++loads}`;
    }
    @GrpcMethod('Shop') @Cached() async byGrpc(@Payload() id: string) {
      return `${id} ${++loads}`;
    }
  }
  const { service } = await bootWith(Shop);
  const calls = async () => [
    await service.bySocket('tea'),
    await service.byRedis('tea', new RedisContext(['find.a'])),
    await service.byRedis('tea', new RedisContext(['find.b'])),
    await service.byGrpc('tea'),
  ];

  expect(await calls()).toEqual(['tea 1', 'tea find.a 2', 'tea find.b 3', 'tea 4']);
  expect(await calls()).toEqual(['tea 1', 'tea find.a 2', 'tea find.b 3', 'tea 4']);
});

it('a resolver is cached by its arguments, its parent, a property of the context or what a pipe gives', async () => {
  let loads = 0;
  const fieldName = { transform: (info: GraphQLResolveInfo) => info.fieldName };

  @ObjectType()
  class Item {
    @Field() id!: string;
  }

  @Resolver(() => Item)
  class Items {
    @Query(() => Item) @Cached() async item(@Args('id') id: string) {
      return { id };
    }
    @ResolveField(() => String) @Cached() async label(@Parent() item: Item) {
      return `${item.id} ${++loads}`;
    }
    @Query(() => String) @Cached() async mine(@Context('user') user: string) {
      return `${user} ${++loads}`;
    }
    @Query(() => String) @Cached() async piped(@Info(fieldName) name: string) {
      return `${name} ${++loads}`;
    }
    // Nest passes these the root, the arguments, the context and the info all the same.
    @Query(() => String) @Cached() async motto() {
      return `motto ${++loads}`;
    }
    @Query(() => String) @Cached({ key: 'banner' }) async banner() {
      return `banner ${++loads}`;
    }
  }

  const context = ({ req }: any) => ({ user: req.headers.user });
  const imports = [GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true, context })];
  const { request } = await serve(new ExpressAdapter(), { imports, providers: [Items] });
  const fields = ['item(id: "a") { label }', 'item(id: "b") { label }', 'mine', 'piped', 'motto', 'banner'];
  async function ask(user: string) {
    const answers = [];
    for (const field of fields) {
      const headers = { 'content-type': 'application/json', user };
      const body = JSON.stringify({ query: `{ answer: ${field} }` });
      const { data, errors }: any = await (await request('/graphql', { method: 'POST', headers, body })).json();
      answers.push(errors?.[0].message ?? data.answer.label ?? data.answer);
    }
    return answers;
  }

  expect(await ask('ann')).toEqual(['a 1', 'b 2', 'ann 3', 'piped 4', 'motto 5', 'banner 6']);
  expect(await ask('bob')).toEqual(['a 1', 'b 2', 'bob 7', 'piped 4', 'motto 5', 'banner 6']);
  expect(warnings()).toEqual([]);
});
