import { runChaos } from './run.js';

it('G1, G4, G6, G7: hold through a short run of chaos', async () => {
  const report = await runChaos({ duration: 20_000, seed: 5, print: () => {} });

  expect(report.details).toEqual([]);
  expect(Object.keys(report.faults)).toEqual(expect.arrayContaining(['Redis killed', 'process killed']));
  expect(Object.keys(report.effects).sort()).toEqual(['loads', 'outages', 'queued invalidations']);
}, 120_000);
