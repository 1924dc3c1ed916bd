import type { Script } from '../transport/script.js';

/**
 * What every step may use. ARGV[1] is the channel and ARGV[2] names the sending process. Tokens are made here, from
 * that name and Redis's clock, so that a script that somehow runs twice can't bring an old one back.
 */
const PRELUDE = `
local time = redis.call('TIME')
local micros = time[1] .. string.sub('00000' .. time[2], -6)
local now = string.sub(micros, 1, -4)
local messages, messagesTo, unsent = {}, {}, {}

local function newToken()
  return ARGV[2] .. micros
end

-- The one way to PUBLISH. What a server refuses from a script goes back to the sender, which publishes it.
local function send(channel, payload)
  if type(redis.pcall('PUBLISH', channel, payload)) ~= 'number' then unsent[#unsent + 1] = { channel, payload } end
end

-- To the whole fleet, or to one process.
local function publish(kind, name, receiver)
  if receiver then messagesTo[receiver] = messagesTo[receiver] or {} end
  local fields = messagesTo[receiver] or messages
  fields[#fields + 1] = kind
  fields[#fields + 1] = name
end

-- Unlike GET, MGET takes a record of another type for a missing one.
local function read(...)
  return unpack(redis.call('MGET', ...))
end

local function keep(key, isThere, value, keepFor)
  if not isThere then
    redis.call('SET', key, value, 'PX', keepFor)
  elseif redis.call('PTTL', key) < tonumber(keepFor) then
    redis.call('PEXPIRE', key, keepFor)
  end
end
`;

const CODA = `
if #messages > 0 then send(ARGV[1], ARGV[2] .. cjson.encode(messages)) end
for receiver, fields in pairs(messagesTo) do send(ARGV[1] .. ':' .. receiver, ARGV[2] .. cjson.encode(fields)) end
if #unsent > 0 then replies[1] = { micros, unsent } end
return replies
`;

/**
 * Builds a script whose `step` is given each item's keys and arguments under these names, and with a deadline `isLate`.
 * Its `words` come as one argument before the others, since ioredis spends more on each than Lua does on splitting it.
 * Spaces part them, so only the last may hold one.
 */
export function script(
  name: string,
  parts: {
    keys: string[];
    words?: string[];
    args: string[];
    helpers?: string;
    step: string;
    hasDeadline?: boolean;
    invalidates?: boolean;
  },
): Script {
  const { keys, words, helpers = '', step, hasDeadline = false, invalidates = false } = parts;
  const args = words ? ['words', ...parts.args] : parts.args;
  const split = words
    ? `\nlocal ${words.join(', ')} = string.match(words, '^${'(%S*) '.repeat(words.length - 1)}(.*)')`
    : '';
  const values = [
    ...keys.map((_, index) => `KEYS[item * ${keys.length} + ${index + 1}]`),
    ...args.map((_, index) => `ARGV[item * ${args.length} + ${index + 3}]`),
  ];
  const lua = `${PRELUDE}${helpers}
${hasDeadline ? 'local isLate = tonumber(now) >= tonumber(ARGV[#ARGV])' : ''}
local function step(${[...keys, ...args].join(', ')})${split}${step}
end

local replies = { micros }
for item = 0, #KEYS / ${keys.length} - 1 do
  replies[item + 2] = step(${values.join(', ')}) or 0
end${CODA}`;
  return { command: `stampede_${name}`, lua, hasDeadline, invalidates };
}
