import { Program, serversAmong, untilEnded } from '../support/program.js';

let site: Program;
afterEach(() => site.kill());

it('runs the site alone with no server at hand, follows its embedded database by row, and ends its database with it', async () => {
  site = new Program(['dist/sample-app/main.js'], { PORT: '0' });
  const url = await site.printed(/http:\/\/127\.0\.0\.1:\d+/);

  expect(await (await fetch(url)).text()).toContain('Most read');
  const read = async (path: string) => (await fetch(url + path)).text();
  const loads = async () =>
    /^stampede_misses_total\{[^}]*name="NewsService\.article".* (\d+)$/m.exec(await read('/metrics'))![1];
  for (const id of [1, 2]) await read(`/articles/${id}`);
  const loadsBefore = Number(await loads());
  const body = JSON.stringify({ title: 'Corrected', body: 'Text' });
  await fetch(`${url}/articles/1`, { method: 'PUT', headers: { 'content-type': 'application/json' }, body });
  expect(await read('/articles/1')).toContain('Corrected');
  await read('/articles/2');
  expect(Number(await loads())).toBe(loadsBefore + 1);
  expect(site.output).not.toMatch(/WARN|ERROR/);

  const processes = site.descendants();
  site.kill('SIGTERM');
  await site.exitCode;
  expect(serversAmong(processes)).toEqual(['embedded-server']);
  await untilEnded(processes);
}, 180_000);
