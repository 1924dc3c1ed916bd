import { SingleFlight } from '../../../lib/support/single-flight.js';

it('a single flight keeps the flights that are running, however many have ended beside them', () => {
  const flights = new SingleFlight<{ end(): void }>();
  const keys = Array.from({ length: 5000 }, (_, index) => String(index));
  const isRunning = (key: string) => key.endsWith('00');
  for (const key of keys) {
    const flight = flights.join(key, (end) => ({ end }));
    if (!isRunning(key)) flight.end();
  }

  expect(keys.filter((key) => flights.get(key))).toEqual(keys.filter(isRunning));
});
