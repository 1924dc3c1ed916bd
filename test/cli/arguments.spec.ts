import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readArguments } from '../../lib/cli/arguments.js';
import { HELP } from '../../lib/cli/help.js';
import { masked, UsageError } from '../../lib/cli/output.js';
import { readServerOption } from '../../lib/cli/server-option.js';
import { PAGES, textOf, useScratchFolder } from '../docs/pages.js';
import { failure, stampede } from './command.js';

const URL = 'redis://app:secret@redis.example';
const folder = useScratchFolder();

function refusalOf(read: () => unknown): string {
  try {
    read();
  } catch (error) {
    expect(error).toBeInstanceOf(UsageError);
    return (error as Error).message;
  }
  throw new Error('It was accepted.');
}

it.each([
  [[], 'Give one of these commands'],
  [[URL, 'clear'], 'Give one of these commands'],
  [['constructor'], 'Give one of these commands'],
  [['inspect'], 'takes one key'],
  [['inspect', 'page', URL], 'takes one key'],
  [['delete', 'page', ''], '1 to 1024 characters'],
  [['delete', 'page', `--redis:${URL}`], 'Argument 3 is not an option of delete'],
  [['delete', 'page', '-asecret'], 'Argument 3 is not an option of delete'],
  [['delete', 'page', '--version', '2'], 'Argument 3 is not an option of delete'],
  [['delete', 'page', `--json=${URL}`], '--json takes no value'],
  [['delete', 'page', '--redis-timeout', URL], 'must be a duration'],
  [['delete', 'page', '--namespace', '{"password":"secret"}'], 'no braces'],
  [['delete', ...Array<string>(10_001).fill('page')], 'takes 1 to 10000 keys'],
  [['mode'], 'takes one mode'],
  [['mode', 'off', 'Products.find'], 'A name goes after --name'],
  [['mode', URL], 'That is no mode. Give on, off or shadow'],
  [['mode', 'off', '--name', ''], '--name needs a value'],
  [['mode', 'off', '--scope', 'acme'], 'Argument 3 is not an option of mode'],
  [['stats', '--replicas', 'all'], '--replicas must be a whole number'],
  [['list', '--limit', '1.5'], '--limit must be a whole number'],
  [['list', '--limit', '10001'], '--limit must be a whole number'],
  [['clear', '--yes=false'], '--yes takes no value'],
  [['clear', '--yes', 'products'], 'takes only options'],
  [['clear', '--yes', '--prefx', 'a'], 'Argument 3 is not an option of clear'],
  [['clear', '--yes', '--prefix', ''], '--prefix needs a value'],
  [['clear', '--yes', '--scope'], '--scope needs a value'],
  [['clear', '--scope', '--yes'], '--scope needs a value'],
  [['clear', '--scope', 'a', '--scope', 'b'], '--scope is given twice'],
])('G8: wrong arguments, case %#, are refused and not repeated', (args, problem) => {
  const message = refusalOf(() => readArguments(args));

  expect(message).toContain(problem);
  expect(message).not.toContain('secret');
});

it.each([
  ['http://app:secret@redis.example', 'another scheme'],
  ['redis://secret:1234#5@redis.example', 'percent-encode'],
  ['{"host":"redis.example","password":secret}', 'not valid JSON'],
  ['{"password":"secret"}', 'names no host'],
  ['6379', 'names no host'],
])('G8: the server %s is refused and not repeated', (text, problem) => {
  const message = refusalOf(() => readServerOption(text));

  expect(message).toContain(problem);
  expect(message).not.toContain('secret');
});

it.each([
  [URL, 'redis://***@redis.example'],
  ['redis://redis.example?password=secret', 'redis://redis.example?password=***'],
  ['{"sentinelPassword" : "secret"}', '{"sentinelPassword" :***'],
  ['password-reset:ann@shop.example', 'password-reset:ann@shop.example'],
])('G8: the name %s is shown as %s', (name, shown) => expect(masked(name)).toBe(shown));

it('has no default server', async () => {
  expect(await stampede(['inspect', 'page'])).toEqual(failure(2, 'Give --redis, or set REDIS_URL'));
});

it('prints a help whose every command and option is in the docs, and loads nothing of NestJS', async () => {
  const hooks = `export function resolve(name, context, next) {
    if (/^@nestjs|^reflect-metadata/.test(name)) throw new Error(name);
    return next(name, context);
  }`;
  writeFileSync(join(folder, 'hooks.mjs'), hooks);
  const preload = join(folder, 'register.mjs');
  writeFileSync(preload, `import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);`);

  const result = await stampede(['clear', '--help'], { NODE_OPTIONS: `--import ${JSON.stringify(preload)}` });

  expect(result).toMatchObject({ code: 0, stdout: `${HELP}\n` });
  const named = HELP.match(/(?<=^ +)(--)?[a-z][a-z-]+(?= <| {2}| \[)/gm)!;
  const docs = PAGES.filter((page) => /command-line|following-the-database/.test(page))
    .map(textOf)
    .join();
  expect(named).toEqual(expect.arrayContaining(['stats', '--watch', '--json']));
  expect(named.filter((name) => !docs.includes(name))).toEqual([]);
});
