import { parseArgs } from 'node:util';
import { isName, MAX_KEY_LENGTH, MAX_TAGS } from '../policy/address.js';
import { durationCheck, MAX_TIMER } from '../policy/checks.js';
import { modeCheck } from '../policy/policy.js';
import { UsageError } from './output.js';

const OPTIONS = {
  redis: { type: 'string' },
  postgres: { type: 'string' },
  table: { type: 'string' },
  namespace: { type: 'string' },
  scope: { type: 'string' },
  'redis-timeout': { type: 'string' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'string' },
  value: { type: 'boolean' },
  stale: { type: 'boolean' },
  prefix: { type: 'string' },
  yes: { type: 'boolean' },
  limit: { type: 'string' },
  name: { type: 'string' },
  watch: { type: 'boolean' },
  replicas: { type: 'string' },
  database: { type: 'string' },
  print: { type: 'boolean' },
} as const;

type Option = keyof typeof OPTIONS;
type Values = { [Name in Option]?: (typeof OPTIONS)[Name]['type'] extends 'string' ? string : boolean };
type Token = NonNullable<ReturnType<typeof parseArgs>['tokens']>[number];

const COMMON: readonly Option[] = ['redis', 'postgres', 'table', 'namespace', 'redis-timeout', 'json'];
/** More than the outbox has room for would, in an outage, become a `clear` of everything. */
const MAX_KEYS = 10_000;
const DEFAULT_LISTED = 100;
const COMMANDS = {
  stats: { options: ['watch', 'replicas'], least: 0, most: 0, takes: 'only options, such as --watch' },
  mode: { options: ['name', 'replicas'], least: 1, most: 1, takes: 'one mode. A name goes after --name' },
  list: { options: ['prefix', 'limit', 'scope'], least: 0, most: 0, takes: 'only options, such as --prefix' },
  inspect: { options: ['version', 'value', 'scope'], least: 1, most: 1, takes: 'one key' },
  delete: { options: ['scope'], least: 1, most: MAX_KEYS, takes: `1 to ${MAX_KEYS} keys` },
  invalidate: { options: ['stale', 'scope'], least: 1, most: MAX_TAGS, takes: `1 to ${MAX_TAGS} tags` },
  clear: { options: ['prefix', 'yes', 'scope'], least: 0, most: 0, takes: 'only options, such as --prefix' },
  follow: { options: ['database', 'print'], least: 0, most: MAX_KEYS, takes: `up to ${MAX_KEYS} tables` },
  unfollow: { options: ['database', 'print'], least: 0, most: MAX_KEYS, takes: `up to ${MAX_KEYS} tables` },
} as const;

type Command = keyof typeof COMMANDS;

/** A command line, checked. */
export interface Invocation extends Values {
  readonly command: Command;
  /** Keys, tags, tables or a mode. */
  readonly names: readonly string[];
  readonly namespace: string;
  readonly timeout: number;
  readonly mostListed: number;
  /** How many replicas are to be waited for. */
  readonly expected: number;
}

/** Any argument may be a misplaced password, so no error repeats one. Those of `parseArgs`'s strict mode would. */
export function readArguments(args: string[]): Invocation | 'help' {
  const parsed = parseArgs({ args, options: OPTIONS, strict: false, allowPositionals: true, tokens: true });
  const values = parsed.values as Values;
  if (values.help) return 'help';
  const [first = '', ...names] = parsed.positionals;
  if (!Object.hasOwn(COMMANDS, first)) {
    throw new UsageError(`Give one of these commands: ${Object.keys(COMMANDS).join(', ')}. See --help.`);
  }
  const command = first as Command;
  checkOptions(command, parsed.tokens);
  checkNames(command, names);

  const { namespace = 'cache', prefix, scope, yes } = values;
  if (/[{}]/.test(namespace)) throw new UsageError('--namespace takes no braces.');
  const timeout = durationCheck(1, MAX_TIMER).parse(values['redis-timeout'] ?? '5s');
  if (timeout === undefined) throw new UsageError('--redis-timeout must be a duration, such as 5s.');
  if (command === 'clear' && prefix === undefined && scope === undefined && !yes) {
    throw new UsageError('This would clear the whole namespace, in every scope. Add --yes, or --prefix or --scope.');
  }
  if (command === 'mode' && names[0] !== 'null' && !modeCheck.parse(names[0])) {
    throw new UsageError('That is no mode. Give on, off or shadow; or null, to leave the mode to the policy.');
  }
  const mostListed = countIn(values, 'limit') ?? DEFAULT_LISTED;
  return { ...values, command, names, namespace, timeout, mostListed, expected: countIn(values, 'replicas') ?? 0 };
}

function countIn(values: Values, name: 'limit' | 'replicas'): number | undefined {
  if (values[name] === undefined) return undefined;
  const count = Number(values[name]);
  if (Number.isInteger(count) && count >= 1 && count <= MAX_KEYS) return count;
  throw new UsageError(`--${name} must be a whole number from 1 to ${MAX_KEYS}.`);
}

/** These act on the app's database, and on no cache. */
export function isForDatabase(command: Command): command is 'follow' | 'unfollow' {
  return command === 'follow' || command === 'unfollow';
}

function checkOptions(command: Command, tokens: readonly Token[]): void {
  const known = [...COMMANDS[command].options, ...(isForDatabase(command) ? [] : COMMON)];
  const seen = new Set<Option>();
  for (const token of tokens) {
    if (token.kind !== 'option') continue;
    const name = known.find((option) => option === token.name);
    if (!name) {
      const list = known.map((option) => `--${option}`).join(', ');
      throw new UsageError(`Argument ${token.index + 1} is not an option of ${command}. Its options: ${list}.`);
    }
    const problem = seen.has(name) ? 'is given twice' : problemWith(name, token.value, token.inlineValue);
    if (problem) throw new UsageError(`--${name} ${problem}.`);
    seen.add(name);
  }
}

/** A shell variable that is not set leaves a value empty or missing, and that must never widen a change. */
function problemWith(name: Option, value: string | undefined, isInline: boolean | undefined): string | undefined {
  if (OPTIONS[name].type === 'boolean') return value === undefined ? undefined : 'takes no value';
  if (!value) return 'needs a value that is not empty';
  if (!isInline && value.startsWith('-')) return `needs a value. Write one that starts with a dash as --${name}=-x`;
  return name === 'redis' || name === 'postgres' || name === 'database' || isName(value)
    ? undefined
    : `takes at most ${MAX_KEY_LENGTH} characters`;
}

function checkNames(command: Command, names: readonly string[]): void {
  const { least, most, takes } = COMMANDS[command];
  if (names.length < least || names.length > most) {
    throw new UsageError(`${command} takes ${takes}. It was given ${names.length}.`);
  }
  if (!names.every(isName)) throw new UsageError(`A key, tag or table must have 1 to ${MAX_KEY_LENGTH} characters.`);
}
