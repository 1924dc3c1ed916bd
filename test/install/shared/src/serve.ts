import type { INestApplication } from '@nestjs/common';

/** Serves until SIGTERM. It never calls `process.exit`, so a handle left open keeps the process alive. */
export async function serve(created: Promise<INestApplication>): Promise<void> {
  const app = await created;
  await app.listen(Number(process.env.PORT), '127.0.0.1');
  process.once('SIGTERM', () => void app.close());
  console.log('Listening');
}
