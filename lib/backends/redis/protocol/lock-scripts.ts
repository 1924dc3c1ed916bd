import { script } from './script.js';

/** The end of a load that more processes wait for goes to the whole fleet, which keeps its lock short. */
const MAX_WAITERS = 64;
/** A dash and a sender. */
const WAITER_LENGTH = 17;

/** `layout.ts` describes a lock's fields. */
export const LOCKS = `
local function isOwn(lock, token)
  return lock and string.match(lock, '^[%l%d]+') == token
end

local function unlock(lockKey, lock, token)
  return isOwn(lock, token) and redis.call('DEL', lockKey) == 1
end

-- "*" stands for the whole fleet, which is who may be waiting for a lock that lists nobody.
local function waitersOf(lock)
  return string.match(lock or '', '^%w+ (%S+) ') or '*'
end

local function addWaiter(lockKey, lock, waiter, remaining)
  local owner, waiters, fence = string.match(lock, '^(%w+) (%S+) (%w+)$')
  if not waiters or waiters == '*' or string.find(waiters, waiter, 1, true) then return end
  local isFull = #waiters > ${MAX_WAITERS * WAITER_LENGTH}
  waiters = (isFull or waiter == '*') and '*' or waiters .. waiter .. '-'
  redis.call('SET', lockKey, owner .. ' ' .. waiters .. ' ' .. fence, 'PX', remaining)
end

local function tell(waiters, outcome, name)
  if waiters == '*' then return publish(outcome, name) end
  for waiter in string.gmatch(waiters, '%w+') do publish(outcome, name, waiter) end
end
`;

/** Extends the caller's own lock, and names its `holder` anew. Having written once, it may SET on a full server too. */
export const renew = script('renew', {
  keys: ['lockKey'],
  args: ['token', 'holder', 'lease'],
  helpers: LOCKS,
  step: `
  local lock = read(lockKey)
  if not isOwn(lock, token) then return end
  redis.call('PEXPIRE', lockKey, lease)
  local renamed = token .. holder .. string.match(lock, ' .*')
  if renamed ~= lock then redis.call('SET', lockKey, renamed, 'PX', lease) end`,
});

/** Frees the lock of a holder that has died, and gives 1, unless the lock's `owner` field has changed since it was seen. */
export const freeDead = script('freeDead', {
  keys: ['lockKey'],
  args: ['name', 'owner'],
  helpers: LOCKS,
  step: `
  local lock = read(lockKey)
  if string.match(lock or '', '^%w+') ~= owner then return 0 end
  redis.call('DEL', lockKey)
  tell(waitersOf(lock), 'abandoned', name)
  return 1`,
});

/** Takes or extends the lock on one server of a quorum, and gives 1 if the caller holds it. */
export const holdVote = script('holdVote', {
  keys: ['lockKey'],
  args: ['token', 'lease'],
  helpers: LOCKS,
  step: `
  if redis.call('PTTL', lockKey) > 0 and not isOwn(read(lockKey), token) then return 0 end
  redis.call('SET', lockKey, token .. ' ', 'PX', lease)
  return 1`,
});

/** Frees the caller's own lock on one server of a quorum. */
export const dropVote = script('dropVote', {
  keys: ['lockKey'],
  args: ['token'],
  helpers: LOCKS,
  step: `
  unlock(lockKey, read(lockKey), token)`,
});
