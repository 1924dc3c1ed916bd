import { prepareSampleApp } from './demo/prepare.mjs';

prepareSampleApp();
await import('./demo/main.mjs');
