import { Args, Field, Int, ObjectType, Query, Resolver } from '@nestjs/graphql';
import { Cached } from 'nestjs-stampede';
import { Database } from './products.service.js';

@ObjectType()
export class Offer {
  @Field(() => String) id!: string;
  @Field(() => Int) revision!: number;
}

@Resolver(() => Offer)
export class ShopResolver {
  constructor(private readonly database: Database) {}

  @Query(() => Offer)
  @Cached('10m')
  async offer(@Args('id') id: string): Promise<Offer> {
    return { id, revision: await this.database.revision() };
  }
}
