import { prepareSampleApp } from './demo/prepare.mjs';

prepareSampleApp();
await import('./lab/main.mjs');
