import { BadRequestException, NotFoundException } from '@nestjs/common';
import { defer, race, retry, Subject } from 'rxjs';
import { Gate, until } from '../support/gate.js';
import { page, PLATFORMS } from './site.js';

describe.each(PLATFORMS)('a request that meets an error, on %s', (platform) => {
  it('runs the handler again when an interceptor gives up on it and retries, and holds up no other', async () => {
    const deadlines: Subject<never>[] = [];
    const deadline = defer(() => deadlines[deadlines.push(new Subject()) - 1]);
    const impatient = { intercept: (_: any, next: any) => race(next.handle(), deadline).pipe(retry(1)) };
    const [hung, retried] = [new Gate(), new Gate()];
    const handle = async (_request: any, _response: any, run: number) => (
      await [hung, retried][run - 1]?.passed,
      { run }
    );
    const { get, handler, misses } = await page(platform, '1m', handle, {
      prepare: (app) => app.useGlobalInterceptors(impatient),
    });
    const first = get();
    await until(() => handler.runs === 1);
    const waiter = get();
    await until(() => misses() === 2);

    deadlines[0].error(new Error('too slow'));

    expect(await waiter).toMatchObject({ status: 200, text: '{"run":3}' });
    retried.open();
    expect(await first).toMatchObject({ text: '{"run":2}', cache: 'fwd=miss; detail=retry' });
    hung.open();
  });

  it('stores no retry, whose headers are mixed with those of the attempt before', async () => {
    const again = { intercept: (_: any, next: any) => next.handle().pipe(retry(1)) };
    const handle = (_request: any, response: any, run: number) => {
      response.header('X-Total-Count', '2');
      return run === 1 ? Promise.reject(new Error('down')) : 'body';
    };
    const { get } = await page(platform, '1m', handle, { prepare: (app) => app.useGlobalInterceptors(again) });

    const whole = { text: 'body', headers: { 'x-total-count': '2' } };
    expect([await get(), await get(), await get()]).toMatchObject([whole, whole, { ...whole, cache: 'hit' }]);
  });

  it.each<[string, object, number, (response: any) => unknown]>([
    ['errorTtl, for a thrown failure', { errorTtl: '1m' }, 500, () => Promise.reject(new Error('down'))],
    ['errorTtl, for a 503 that is sent', { errorTtl: '1m' }, 503, (response) => void response.status(503)],
    ['notFoundTtl', { notFoundTtl: '1m' }, 404, () => Promise.reject(new NotFoundException())],
  ])('has %s, after a response that could not be stored', async (_name, policy, status, fail) => {
    const { get, handler } = await page(platform, policy, (_request, response, run) =>
      run === 1 ? void response.status(202) : fail(response),
    );
    await get();

    const answers = [await get(), await get(), await get(), await get()];

    expect([answers.map((answer) => answer.status), handler.runs]).toEqual([Array(4).fill(status), 3]);
    expect(answers[3].cache).toBe('fwd=miss; detail=error');
  });

  it.each([
    ['gives none', 500, () => undefined],
    [
      'throws',
      400,
      () => {
        throw new BadRequestException();
      },
    ],
  ])('is not looked up, and runs no handler, if context.scope %s', async (_name, status, scope) => {
    const { get, handler } = await page(platform, '1m', undefined, { cache: { context: { scope } } });

    expect([await get(), handler.runs]).toMatchObject([{ status, cache: undefined }, 0]);
  });

  it('needs no tenant where the cache is off', async () => {
    const cache = { enabled: false, context: { scope: () => undefined } };
    const { get } = await page(platform, '1m', undefined, { cache });

    expect([await get(), await get('/page', {}, { method: 'HEAD' })]).toMatchObject([{ status: 200 }, { status: 200 }]);
  });

  it("is sent it as private on a user's route", async () => {
    const policy = { private: () => 'ann', notFoundTtl: '1m' };
    const { get } = await page(platform, policy, () => Promise.reject(new NotFoundException()));

    for (const answer of [await get(), await get()])
      expect(answer).toMatchObject({ status: 404, headers: { 'cache-control': 'private' } });
  });
});
