// npm run bench [-- <section>...] [--rounds N] [--write]
import { parseArgs } from 'node:util';
import { COLD_RUNS, EMPTYINGS } from './cold-runs.mjs';
import { prepare } from './lib/prepare.mjs';

/** Each section is the function of its name in this file of sections/. */
const SECTIONS = {
  local: 'speed',
  redis: 'speed',
  miss: 'speed',
  scaling: 'scaling',
  tags: 'speed',
  large: 'large',
  bursts: 'bursts',
  heap: 'bursts',
  cost: 'cost',
  fleet: 'fleet',
  copies: 'fleet',
  takeover: 'fleet',
  thousand: 'fleet',
  responses: 'http',
  orm: 'orm',
  blog: 'blog',
  postgres: 'postgres',
  churn: 'postgres',
  follow: 'follow',
  steady: 'follow',
  protection: 'protection',
  outage: 'outage',
  cold: 'cold',
};
const DEFAULT_ROUNDS = '15';
const DEFAULT_RUNS = 'stampede,cache-manager,bentocache,dedupe';
const DEFAULT_WAYS = 'flush,version';
const MAX_ROUNDS = 99;
const MAX_TOGETHER = 8;
const USAGE = `Usage: npm run bench -- [section...] [--rounds N] [--write]
  section     ${Object.keys(SECTIONS).join(', ')}; all of them if none is named
  --rounds N  turns for each contender, from 1 to ${MAX_ROUNDS}; ${DEFAULT_ROUNDS} by default
  --write     put the figures into docs/benchmarks.md, where it has a table for them
For the section cold, with commas between names:
  --only NAMES  of ${Object.keys(COLD_RUNS).join(', ')}; ${DEFAULT_RUNS} by default
  --empty WAYS  of ${Object.keys(EMPTYINGS).join(', ')}; ${DEFAULT_WAYS} by default
  --together N  how many run at once, from 1 to ${MAX_TOGETHER}; 1 by default`;

function countOf(option, text, most) {
  const number = Number(text);
  if (Number.isInteger(number) && number >= 1 && number <= most) return number;
  throw new Error(`--${option} is "${text}", which is not a whole number from 1 to ${most}.`);
}

function namesOf(option, text, known) {
  const names = [...new Set(text.split(','))];
  const unknown = names.find((name) => !Object.hasOwn(known, name));
  if (unknown !== undefined) throw new Error(`--${option} has no choice "${unknown}".`);
  return names;
}

function parseCommandLine() {
  const options = {
    rounds: { type: 'string', default: DEFAULT_ROUNDS },
    only: { type: 'string', default: DEFAULT_RUNS },
    empty: { type: 'string', default: DEFAULT_WAYS },
    together: { type: 'string', default: '1' },
    write: { type: 'boolean' },
    help: { type: 'boolean' },
  };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const unknown = positionals.find((name) => !Object.hasOwn(SECTIONS, name));
  if (unknown !== undefined) throw new Error(`There is no section "${unknown}".`);
  const sections = Object.entries(SECTIONS).filter(([name]) => positionals.length === 0 || positionals.includes(name));
  return {
    ...values,
    rounds: countOf('rounds', values.rounds, MAX_ROUNDS),
    only: namesOf('only', values.only, COLD_RUNS),
    empty: namesOf('empty', values.empty, EMPTYINGS),
    together: countOf('together', values.together, MAX_TOGETHER),
    sections,
  };
}

let command;
try {
  command = parseCommandLine();
} catch (error) {
  console.error(`${error.message}\n${USAGE}`);
  process.exit(2);
}

if (command.help) {
  console.log(USAGE);
} else {
  prepare();
  const { runSections } = await import('./lib/run-sections.mjs');
  await runSections(command);
}
