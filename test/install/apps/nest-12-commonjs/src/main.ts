import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { serve } from './serve';
import { ShopModule } from './shop.module';

void serve(NestFactory.create(ShopModule, new FastifyAdapter()));
