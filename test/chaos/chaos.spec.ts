import { runChaos } from './run.js';

it('G1 to G10: hold through a short run of chaos, beside replicas of the previous release', async () => {
  const report = await runChaos({
    duration: 20_000,
    seed: 217,
    topology: 'server',
    releases: 'mixed',
    print: () => {},
  });

  expect(report.details).toEqual([]);
  expect(report.failures).toEqual([]);
  expect(Object.keys(report.faults)).toEqual(expect.arrayContaining(['Redis killed', 'process killed']));
  expect(Object.keys(report.operations)).toEqual(expect.arrayContaining(['put', 'markTagsStale']));
  expect(Object.keys(report.effects)).toEqual(
    expect.arrayContaining([
      'loads',
      'outages',
      'queued invalidations',
      'adds that stored',
      'loads that failed',
      'loads whose tenant moved on',
      "waits for another process's load",
      "reads of a put's value",
      'entries that said they were stale',
      "reads of what the other build's process had loaded",
      ...['v0', 'v1'].map((build) => `reads of a changed class in build ${build}`),
      ...['delete', 'set', 'markStale', 'clear'].map((operation) => `nested parts changed by ${operation}`),
      ...['pages', 'sections', 'rows', 'menus', 'lists', 'items'].flatMap((level) => [
        `nested ${level}: hit`,
        `nested ${level}: miss`,
      ]),
    ]),
  );
}, 120_000);
