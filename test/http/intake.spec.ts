import { jest } from '@jest/globals';
import { Subject } from 'rxjs';
import { turnToStore } from '../../lib/http/intake.js';

const FILLS_THE_ROOM = 8 * 1024 * 1024;

let events$: Subject<object>;
let admitted: string[];

beforeEach(() => {
  jest.useFakeTimers();
  [events$, admitted] = [new Subject(), []];
});

afterEach(async () => {
  events$.complete();
  await jest.runAllTimersAsync();
  jest.useRealTimers();
});

function offer(key: string, { hasTimedOut = false } = {}) {
  const load: any = { signal: { aborted: hasTimedOut } };
  void turnToStore({ events$ } as any, load, key, FILLS_THE_ROOM).then(() => admitted.push(key));
}

async function admittedAfter(duration: number) {
  await jest.advanceTimersByTimeAsync(duration);
  return admitted;
}

describe('G7: a large body keeps its room', () => {
  it('until its load has ended, however slow the store is', async () => {
    offer('slow');
    offer('next');
    expect(await admittedAfter(30_000)).toEqual(['slow']);

    events$.next({ type: 'load', key: 'slow' });
    expect(await admittedAfter(0)).toEqual(['slow', 'next']);
  });

  it('for two seconds, if its load has timed out', async () => {
    offer('late', { hasTimedOut: true });
    offer('next');
    expect(await admittedAfter(1999)).toEqual(['late']);
    expect(await admittedAfter(1)).toEqual(['late', 'next']);
  });
});
