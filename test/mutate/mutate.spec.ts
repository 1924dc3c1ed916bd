import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ownedDirectory } from '../../scripts/lib/child.mjs';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import { runNode } from './checks.mjs';
import { GUARDS } from './guards.mjs';
import { mismatchOf, mutate } from './mutate.mjs';

const SOURCE = 'const limit = 1; const unused = 2; if (limit !== 1) throw new Error("no limit"); console.log("ok");';
const check = { name: 'the program', args: ['program.js'], passed: /^ok$/m, noticed: /^Error: (no limit)/m };
const guard = { name: 'limit', file: 'program.js', replace: 'limit = 1', with: 'limit = 0', checks: [check] };
/** It ignores SIGTERM, and starts a process that shares its output and ends only with its input. */
const HANGS = `process.on('SIGTERM', () => {});
  child_process.spawn('sh', ['-c', 'read -r _'], { stdio: ['pipe', 'inherit', 'inherit'] });`;
const build = (directory: string) => runNode(['--check', 'program.js'], directory);

// prettier-ignore
it.each([
  ['names the check that notices', {}, 0, 'NOTICED limit, by the program: no limit'],
  ['fails on a survivor', { replace: 'unused = 2', with: 'unused = 3' }, 1, 'SURVIVED limit: the program passes without it'],
  ['fails if the check only crashes', { with: 'limit = missing' }, 1, 'SURVIVED limit: the program fails without it, but for another reason'],
  ['fails if the mutant does not build', { with: 'limit = =' }, 1, 'BROKEN the project does not build without limit'],
  ['fails on text that has gone', { replace: 'limit = 7' }, 1, 'OUTDATED limit: its text is in program.js 0 times, not once'],
  ['fails on text that is there twice', { replace: 'const' }, 1, 'OUTDATED limit: its text is in program.js 2 times, not once'],
  ['fails on a check that fails anyway', { checks: [{ ...check, args: ['absent.js'] }] }, 1, 'BROKEN the program fails with every guard in place'],
  ['fails on a check that runs nothing', { checks: [{ ...check, args: ['-e', '0'] }] }, 1, 'BROKEN the program checks nothing with every guard in place'],
  ['ends a check that hangs', { checks: [{ ...check, args: ['-e', HANGS], timeLimit: 500 }] }, 1, 'BROKEN the program runs out of time with every guard in place'],
])('mutate %s', async (_title, changes, problems, lastLine) => {
  const { path, remove } = ownedDirectory('mutate');
  const lines: string[] = [];
  try {
    writeFileSync(join(path, 'program.js'), SOURCE);
    const print = (text: string) => lines.push(text.split('\n')[0]!);

    expect(await mutate([{ ...guard, ...changes }], { directory: path, build, print })).toBe(problems);
    expect(lines.at(-1)).toBe(lastLine);
    expect(readFileSync(join(path, 'program.js'), 'utf8')).toBe(SOURCE);
  } finally {
    remove();
  }
});

it("every guard's row matches the source", () => {
  const mismatches = GUARDS.map((row) => [row.name, mismatchOf(row, projectRoot)]).filter(([, problem]) => problem);

  expect(mismatches).toEqual([]);
});
