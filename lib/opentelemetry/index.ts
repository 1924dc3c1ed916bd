export { StampedeTelemetryModule, type StampedeTelemetryOptions } from './telemetry.module.js';
