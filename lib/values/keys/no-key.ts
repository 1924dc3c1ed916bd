import { CacheError } from '../../errors.js';

/** No key tells this call from others. A read runs uncached in place of throwing it. */
export class NoKey extends CacheError {
  override name = 'CacheError';

  constructor(message: string) {
    super('INVALID_KEY', message);
  }
}
