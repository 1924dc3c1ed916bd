import { page } from './site.js';

/** As release 0.2 stored them, by their versions. Never edit them to make the test pass. */
const STORED = {
  'Qpc8f08r_BILa-Po': String.raw`{"headers":[["content-type","text/html; charset=utf-8"]],"body":"old en","encoding":"utf8","etag":"W/\"6-GdryV+7VuEDqEHzaCx9tetGNHOs\"","vary":["Accept-Language"],"variant":{"names":["accept-language"],"digest":"UoE7EUS7kLAje2QC-VOYL_LfWDJ_0IeK-NBAIxvtT6Q"},"maxAge":60}`,
  '2vh2Z2NgM2VzYwl_UxGGB5RE54G6-54KsDBFEqgaHZQ': String.raw`{"headers":[["content-type","text/html; charset=utf-8"]],"body":"old de","encoding":"utf8","etag":"W/\"6-4tp+DkPFhc+xMJZlVNB5wPTeJXE\"","vary":["Accept-Language"],"variant":{"names":["accept-language"],"digest":"RC-g5uY6OEq0oKsKFSR5KwR3NvuRZdBgsXB2mULxcnk"},"maxAge":60}`,
};

it.each([
  ['are served', {}, ['old en', 'old de']],
  ['are left behind by a new version', { version: '2' }, ['new', 'new']],
])('the responses that release 0.2 stored %s', async (_name, options, expected) => {
  const { get, cache } = await page('Express', options, () => 'new');
  for (const [version, json] of Object.entries(STORED))
    await cache.getOrSet('http://a.test/page', () => JSON.parse(json), { version });
  const ask = async (language: string) => (await get('/page', { host: 'a.test', 'accept-language': language })).text;

  expect([await ask('en'), await ask('de')]).toEqual(expected);
});
