import { type DynamicModule, Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { StampedeTelemetryModule } from 'nestjs-stampede/opentelemetry';
import { MonitoringController } from './monitoring.controller.js';

@Module({ imports: [TerminusModule], controllers: [MonitoringController] })
export class MonitoringModule {
  static forRoot(): DynamicModule {
    // The app serves /metrics on its own port, so the exporter needs no server.
    const exporter = new PrometheusExporter({ preventServerStart: true });
    return {
      module: MonitoringModule,
      imports: [StampedeTelemetryModule.forRoot({ meterProvider: new MeterProvider({ readers: [exporter] }) })],
      providers: [{ provide: PrometheusExporter, useValue: exporter }],
    };
  }
}
