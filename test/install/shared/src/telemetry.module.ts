import { Controller, Get, Module } from '@nestjs/common';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { StampedeTelemetryModule } from 'nestjs-stampede/opentelemetry';

class OnDemandReader extends MetricReader {
  protected async onShutdown(): Promise<void> {}
  protected async onForceFlush(): Promise<void> {}
}

const reader = new OnDemandReader();
const spans = new InMemorySpanExporter();

@Controller()
export class TelemetryController {
  @Get('telemetry')
  async read(): Promise<object> {
    const { resourceMetrics } = await reader.collect();
    const metrics = resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    return {
      loads: metrics.find(({ descriptor }) => descriptor.name === 'stampede.loads')?.dataPoints,
      spans: spans.getFinishedSpans().map(({ name }) => name),
    };
  }
}

@Module({
  imports: [
    StampedeTelemetryModule.forRoot({
      meterProvider: new MeterProvider({ readers: [reader] }),
      tracerProvider: new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }),
    }),
  ],
  controllers: [TelemetryController],
})
export class TelemetryModule {}
