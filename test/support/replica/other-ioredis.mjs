// A second copy, as when another package of the app pins its own version.
export { Redis as OtherRedis } from 'ioredis-5';
