import { createRequire } from 'node:module';

/** The ioredis that nestjs-stampede runs on. The one in bench/node_modules is the older one that BentoCache needs. */
export const { Redis } = createRequire(new URL('../../package.json', import.meta.url))('ioredis');
