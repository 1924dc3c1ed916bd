import { HttpException, HttpStatus } from '@nestjs/common';

/** A 4xx status is the origin's answer, but for the two that say it is struggling. */
export function isFailure(error: unknown): boolean {
  if (!(error instanceof HttpException)) return true;
  const status: HttpStatus = error.getStatus();
  return (
    Math.floor(status / 100) !== 4 || status === HttpStatus.REQUEST_TIMEOUT || status === HttpStatus.TOO_MANY_REQUESTS
  );
}
