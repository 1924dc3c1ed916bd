import type { IncomingMessage, ServerResponse } from 'node:http';
import { Controller, Get, Req, Res } from '@nestjs/common';
import {
  HealthCheck,
  type HealthCheckResult,
  HealthCheckService,
  type HealthIndicatorResult,
  HealthIndicatorService,
} from '@nestjs/terminus';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { CacheService } from 'nestjs-stampede';
import { Pool } from 'pg';

@Controller()
export class MonitoringController {
  constructor(
    private readonly checks: HealthCheckService,
    private readonly indicators: HealthIndicatorService,
    private readonly exporter: PrometheusExporter,
    private readonly cache: CacheService,
    private readonly pool: Pool,
  ) {}

  @Get('metrics')
  metrics(@Req() request: IncomingMessage, @Res() response: ServerResponse): void {
    this.exporter.getMetricsRequestHandler(request, response);
  }

  @Get('health')
  @HealthCheck()
  health(): Promise<HealthCheckResult> {
    return this.checks.check([() => this.checkCache(), () => this.checkDatabase()]);
  }

  /** Never "down": the site works without Redis, and a failed probe would take every replica out at once. */
  private checkCache(): HealthIndicatorResult {
    const indicator = this.indicators.check('cache');
    const { status, reason } = this.cache.health();
    return status === 'up' ? indicator.up() : indicator.degraded({ reason });
  }

  private checkDatabase(): Promise<HealthIndicatorResult> {
    const indicator = this.indicators.check('database');
    return this.pool.query('SELECT 1').then(
      () => indicator.up(),
      (error: Error) => indicator.down({ reason: error.message }),
    );
  }
}
