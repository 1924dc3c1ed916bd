import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { GraphQLModule } from '@nestjs/graphql';
import { MercuriusDriver } from '@nestjs/mercurius';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { serve } from './serve';
import { ShopModule } from './shop.module';
import { ShopResolver } from './shop.resolver';
import { TelemetryModule } from './telemetry.module';

@Module({
  imports: [ShopModule, TelemetryModule, GraphQLModule.forRoot({ driver: MercuriusDriver, autoSchemaFile: true })],
  providers: [ShopResolver],
})
class AppModule {}

void serve(NestFactory.create(AppModule, new FastifyAdapter()));
