export { CacheOutage } from './cache-outage.js';
export { StampedeTestingModule } from './testing.module.js';
