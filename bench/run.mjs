// npm run bench [-- <section>...] [--rounds N] [--write]
import { parseArgs } from 'node:util';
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
  postgres: 'postgres',
  churn: 'postgres',
  protection: 'protection',
  outage: 'outage',
};
const DEFAULT_ROUNDS = '15';
const MAX_ROUNDS = 99;
const USAGE = `Usage: npm run bench -- [section...] [--rounds N] [--write]
  section     ${Object.keys(SECTIONS).join(', ')}; all of them if none is named
  --rounds N  turns for each contender, from 1 to ${MAX_ROUNDS}; ${DEFAULT_ROUNDS} by default
  --write     put the figures into docs/benchmarks.md, and draw docs/benchmarks.svg`;

function parseCommandLine() {
  const options = {
    rounds: { type: 'string', default: DEFAULT_ROUNDS },
    write: { type: 'boolean' },
    help: { type: 'boolean' },
  };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const unknown = positionals.find((name) => !Object.hasOwn(SECTIONS, name));
  if (unknown !== undefined) throw new Error(`There is no section "${unknown}".`);
  const rounds = Number(values.rounds);
  if (!Number.isInteger(rounds) || rounds < 1 || rounds > MAX_ROUNDS) {
    throw new Error(`--rounds is "${values.rounds}", which is not a whole number from 1 to ${MAX_ROUNDS}.`);
  }
  const sections = Object.entries(SECTIONS).filter(([name]) => positionals.length === 0 || positionals.includes(name));
  return { ...values, rounds, sections, partial: sections.length < Object.keys(SECTIONS).length };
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
