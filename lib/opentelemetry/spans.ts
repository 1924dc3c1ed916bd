import type { Attributes, Histogram, Meter, SpanStatusCode, Tracer } from '@opentelemetry/api';
import type { Trace } from '../engine/common/telemetry.js';

/** In seconds, up to the default `timeout` and `wait`. The SDK's own suit milliseconds. */
const BUCKETS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];

/** Gives each load and each wait for a lock a span, and records how long it took. */
export function traceWith(tracer: Tracer, meter: Meter, common: Attributes, failed: SpanStatusCode): Trace {
  const histogram = (name: string, description: string): Histogram =>
    meter.createHistogram(name, { description, unit: 's', advice: { explicitBucketBoundaries: BUCKETS } });
  const durations = {
    load: histogram('stampede.load.duration', 'How long loaders took'),
    wait: histogram('stampede.wait.duration', "How long waits for another process's lock took"),
  };

  return (kind, name, run) => {
    const attributes: Attributes = { ...common, name };
    return tracer.startActiveSpan(`stampede.${kind} ${name}`, { attributes }, async (span) => {
      const startedAt = performance.now();
      try {
        return await run();
      } catch (error) {
        // The class alone: a message may quote a key or a value.
        attributes['error.type'] = (error as object | undefined)?.constructor?.name ?? '_OTHER';
        span.setAttributes(attributes).setStatus({ code: failed });
        throw error;
      } finally {
        durations[kind].record((performance.now() - startedAt) / 1000, attributes);
        span.end();
      }
    });
  };
}
