import { ApolloDriver } from '@nestjs/apollo';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { GraphQLModule } from '@nestjs/graphql';
import { serve } from './serve.js';
import { ShopModule } from './shop.module.js';
import { ShopResolver } from './shop.resolver.js';
import { TelemetryModule } from './telemetry.module.js';

@Module({
  imports: [ShopModule, TelemetryModule, GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true })],
  providers: [ShopResolver],
})
class AppModule {}

await serve(NestFactory.create(AppModule));
