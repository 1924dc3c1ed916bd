import { NestFactory } from '@nestjs/core';
import { serve } from './serve';
import { ShopModule } from './shop.module';

void serve(NestFactory.create(ShopModule));
