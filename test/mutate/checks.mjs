// The kinds of check that a guard can name. Each runs in a copy of the project.
import { spawnOwned } from '../../scripts/lib/child.mjs';

const JEST = ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning', 'node_modules/jest/bin/jest.js'];
/** A test that fails may leave a handle open, and jest would wait for it. */
const JEST_FLAGS = ['--runInBand', '--forceExit', '--verbose', '--no-color'];
const TIME_LIMIT_MS = 5 * 60_000;

/**
 * @typedef {object} Check
 * @property {string} name Checks with one name are one run, which is tried only once without a mutation.
 * @property {string[]} args For Node.
 * @property {RegExp} passed What it prints when it has really checked something, and passed.
 * @property {RegExp} noticed What it prints when it fails for the right reason. The first group is reported.
 * @property {number} [timeLimit] In milliseconds. Five minutes by default.
 */

/** The tests of one file whose titles contain `title`. */
export const spec = (file, title) => ({
  name: `${file} "${title}"`,
  args: [...JEST, ...JEST_FLAGS, '--runTestsByPath', file, '-t', escape(title)],
  passed: /^Tests:.* \d+ passed/m,
  noticed: /✕ (.*?)(?: \(\d+ ms\))?$/m,
});

/** The first 50 seeds of the simulation, which must find `guarantee` broken. */
export const simulation = (guarantee, file = 'simulation') => ({
  ...spec(`test/simulation/${file}.spec.ts`, 'seeds 1 to 50'),
  name: file === 'simulation' ? 'the simulation' : `the simulation of ${file}`,
  noticed: new RegExp(`"violation": "(${guarantee}\\b.{0,80})`),
});

/** A short run of chaos, which must report a violation that starts with `violation`. */
export const chaos = (violation) => ({
  name: 'chaos',
  args: ['test/chaos/cli.mjs', '--skip-build', '--duration', '20s', '--seed', '217'],
  passed: /^PASSED$/m,
  noticed: new RegExp(`^FAILED (${escape(violation)}.*)`, 'm'),
});

/** Runs Node in `directory`, and gives all that it printed. It is killed once it `isOverdue`. */
export function runNode(args, directory, timeLimit = TIME_LIMIT_MS) {
  const child = spawnOwned(process.execPath, args, { cwd: directory, stdio: ['ignore', 'pipe', 'pipe'] });
  const streams = [child.stdout, child.stderr];
  let output = '';
  let isOverdue = false;
  for (const stream of streams) stream.setEncoding('utf8').on('data', (text) => (output += text));
  const timer = setTimeout(() => {
    isOverdue = true;
    child.kill('SIGKILL');
    // A process that it started may hold them open.
    for (const stream of streams) stream.destroy();
  }, timeLimit);
  return new Promise((resolve, reject) => {
    child.once('error', reject);
    child.once('close', (code) => resolve({ hasSucceeded: code === 0 && !isOverdue, isOverdue, output }));
  }).finally(() => clearTimeout(timer));
}

const escape = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
