import { TAG_MEMORY } from '../../../policy/policy.js';
import { MAX_STEPS, SHORT_STEP } from '../../../protocol/tag-version.js';
import { LOCKS } from './lock-scripts.js';
import { script } from './script.js';

const RECORDS = ['entryKey', 'lockKey', 'fenceKey'];

const ENTRIES = `
local function asFence(record)
  return record and string.match(record, '^%w+$')
end

-- The entry's id, unless it is foreign text or has a version whose fence has changed.
local function idOf(entry, fence)
  if not entry then return nil end
  local id, ownFence = string.match(entry, '^1 (%w+) %d+ ([%w-]+) ')
  if ownFence == '-' or ownFence == fence then return id end
end

local function hasVersion(fenceKey)
  return string.sub(fenceKey, -1) == 'g'
end

-- Whether a load may still write. Storing an entry with a version leaves the fence, which the other versions share. So
-- such a load is granted "fence/id", with the id of the entry that it found, and another entry overtakes it too.
local function isCurrent(entryKey, fenceKey, fence, granted)
  if not hasVersion(fenceKey) then return fence == granted end
  local ownFence, seen = string.match(granted, '^(%w+)/(%w*)$')
  return fence == ownFence and (idOf(read(entryKey), fence) or seen) == seen
end

-- The first write is a SET, which a full server refuses. Once a script has written, Redis lets it write on.
local function write(entryKey, fenceKey, fence, id, storedAt, body, keepFor)
  local ownFence = hasVersion(fenceKey) and (fence or newToken() .. id) or '-'
  redis.call('SET', entryKey, '1 ' .. id .. ' ' .. storedAt .. ' ' .. ownFence .. ' ' .. body, 'PX', keepFor)
  if hasVersion(fenceKey) then keep(fenceKey, fence, ownFence, keepFor) else redis.call('DEL', fenceKey) end
end
`;

/** Gives 1 if the entry is the one that the caller knows, and else the entry, if there is one. */
export const confirm = script('confirm', {
  keys: ['entryKey', 'fenceKey'],
  args: ['knownId'],
  helpers: ENTRIES,
  step: `
  local entry, fence = read(entryKey, fenceKey)
  local id = idOf(entry, fence)
  return id == knownId and 1 or id and entry`,
});

/**
 * Gives the entry, unless it is the one that the caller replaces. Else gives the lock's remaining lease and owner if a live
 * load holds it, or takes it and gives the fence, after a "+" if that entry is there. A lock whose fence has changed guards
 * a load that can't commit any more. A busy lock takes the caller in among its waiters. A process that lacks a channel of
 * its own can't be told there, and may not publish on the others', so with `hasChannel` 0 the whole fleet is told.
 */
export const claim = script('claim', {
  keys: RECORDS,
  words: ['token', 'holder', 'lease', 'keepFor', 'force', 'hasChannel', 'replaces'],
  args: [],
  helpers: LOCKS + ENTRIES,
  step: `
  local entry, found = read(entryKey, fenceKey)
  found = asFence(found)
  local id = idOf(entry, found)
  if id and id ~= replaces and replaces ~= '*' then return entry end

  local fence = found or newToken()
  local function lockFor(waiters)
    return token .. holder .. ' ' .. (hasChannel == '1' and waiters or '*') .. ' ' .. fence
  end
  if not redis.call('SET', lockKey, lockFor('-'), 'NX', 'PX', lease) then
    local remaining, held = redis.call('PTTL', lockKey), read(lockKey) or ''
    local isLive = remaining > 0 and string.match(held, ' (%w+)$') == fence
    if not isLive then
      -- No message tells the old lock's waiters that @CachePut has taken its fence.
      redis.call('SET', lockKey, lockFor(waitersOf(held)), 'PX', lease)
    elseif force == '0' then
      addWaiter(lockKey, held, hasChannel == '1' and ARGV[2] or '*', remaining)
      return { remaining, string.match(held, '^%w*') }
    end
  end
  keep(fenceKey, found, fence, keepFor)
  return (id and '+' or '') .. (hasVersion(fenceKey) and fence .. '/' .. (id or '') or fence)`,
});

/** Stores the entry unless its load was overtaken, and gives 1 if it did. Either way frees the caller's own lock. */
export const commit = script('commit', {
  keys: RECORDS,
  words: ['token', 'granted', 'id', 'keepFor', 'name'],
  args: ['body'],
  helpers: LOCKS + ENTRIES,
  step: `
  local fence, lock = read(fenceKey, lockKey)
  local isStored = isCurrent(entryKey, fenceKey, fence, granted)
  if isStored then write(entryKey, fenceKey, fence, id, now, body, keepFor) end
  if unlock(lockKey, lock, token) then
    tell(waitersOf(lock), isStored and 'stored' or 'overtaken', name)
  elseif isStored then
    publish('stored', name)
  end
  return isStored and 1`,
});

/**
 * Frees the caller's own lock, and drops the entry if `outdatedFence` is current. An empty `outcome` is not published.
 * Whoever has a copy of the entry must hear that it was dropped, and that its renewal failed, in order to back off.
 */
export const release = script('release', {
  keys: RECORDS,
  args: ['name', 'token', 'outdatedFence', 'outcome'],
  helpers: LOCKS + ENTRIES,
  step: `
  local fence, lock = read(fenceKey, lockKey)
  local isDropped = isCurrent(entryKey, fenceKey, fence, outdatedFence) and redis.call('DEL', entryKey) == 1
  if not (unlock(lockKey, lock, token) or isDropped) or outcome == '' then return end
  local concernsCopies = isDropped or outcome == 'failed' and redis.call('PTTL', entryKey) > 0
  tell(concernsCopies and '*' or waitersOf(lock), outcome, name)`,
});

/** Stores the entry if there is none but the one that it replaces, and gives 1 if it did, or -1 if it is late. */
export const add = script('add', {
  hasDeadline: true,
  keys: RECORDS,
  args: ['name', 'replaces', 'id', 'keepFor', 'body'],
  helpers: ENTRIES,
  step: `
  if isLate then return -1 end
  local entry, fence = read(entryKey, fenceKey)
  if (idOf(entry, fence) or replaces) ~= replaces then return 0 end
  write(entryKey, fenceKey, asFence(fence), id, now, body, keepFor)
  publish('stored', name)
  return 1`,
});

/**
 * Deletes, sets or ages an entry. Each removes the key's fences, which overtakes its loads and ends its other versions.
 * `otherFenceKey` is whichever of the two fences this entry does not use. A late `set` deletes: 1. it is held up on its
 * way; 2. another process changes the key, and is told that this is done; 3. it arrives, with the older value. So does
 * one whose `plainFence`, if it has one, is no longer the key's.
 */
export const change = script('change', {
  invalidates: true,
  hasDeadline: true,
  keys: ['entryKey', 'fenceKey', 'plainEntryKey', 'otherFenceKey'],
  args: ['name', 'kind', 'plainFence', 'id', 'keepFor', 'body'],
  helpers: `${ENTRIES}
-- Ends the entry's freshness now, from when its stale windows count. Its id keeps how old it was by then.
local function age(entryKey, fenceKey, entry, oldId, id)
  local storedAt, ttl, revalidate, ifError, restAt = string.match(entry, '^1 %w+ (%d+) [%w-]+ (%d+) (%d+) (%d+) ()')
  if not storedAt then return end
  local expiry = math.min(storedAt + ttl, tonumber(now))
  local keepFor = expiry + math.max(tonumber(revalidate), tonumber(ifError)) - now
  local body = '0 ' .. revalidate .. ' ' .. ifError .. ' ' .. string.sub(entry, restAt)
  local lived = (string.match(oldId, 'Z(%d+)') or 0) + math.max(expiry - storedAt, 0)
  id = id .. 'Z' .. string.format('%.0f', lived) .. string.match(oldId, '%u*$')
  if keepFor > 0 and keepFor < 1e13 then write(entryKey, fenceKey, nil, id, expiry, body, keepFor) end
end
`,
  step: `
  local isOvertaken = plainFence ~= '' and plainFence ~= read(hasVersion(fenceKey) and otherFenceKey or fenceKey)
  if kind == 'set' and not isLate and not isOvertaken then
    write(entryKey, fenceKey, nil, id, now, body, keepFor)
  elseif kind == 'markStale' then
    local entry, fence = read(entryKey, fenceKey)
    redis.call('DEL', entryKey, fenceKey)
    local oldId = idOf(entry, fence)
    if oldId then age(entryKey, fenceKey, entry, oldId, id) end
  else
    redis.call('DEL', entryKey, fenceKey)
  end
  redis.call('DEL', otherFenceKey)
  if plainEntryKey ~= entryKey then redis.call('DEL', plainEntryKey) end
  publish('key', name)`,
});

/** Gives a key a new fence. `id` tells apart two that one command makes. */
export const rotateFence = script('rotateFence', {
  keys: ['fenceKey'],
  args: ['id', 'keepFor'],
  step: `
  local fence = newToken() .. id
  redis.call('SET', fenceKey, fence, 'PX', keepFor)
  return fence`,
});

/** Gives a fence, made if missing. */
export const keepFence = script('keepFence', {
  keys: ['fenceKey'],
  args: ['keepFor'],
  helpers: ENTRIES,
  step: `
  local found = asFence(read(fenceKey))
  local fence = found or newToken()
  keep(fenceKey, found, fence, keepFor)
  return fence`,
});

/** Gives a tag's record, made if missing: when it was last invalidated, or 0, then a space and a token. */
export const keepTag = script('keepTag', {
  keys: ['tagKey'],
  args: ['keepFor'],
  step: `
  local found = string.match(read(tagKey) or '', '^%d+ %w+$')
  local record = found or '0 ' .. newToken()
  keep(tagKey, found, record, keepFor)
  return record`,
});

/** Gives a tag a new version. It deletes first, so that a full server lets the write through. */
export const invalidateTag = script('invalidateTag', {
  invalidates: true,
  keys: ['tagKey'],
  args: ['name', 'memory'],
  step: `
  redis.call('DEL', tagKey)
  redis.call('SET', tagKey, micros .. ' ' .. ARGV[2], 'PX', memory)
  publish('tag', name)`,
});

/** Gives a tag a soft version, as `softVersion` does, and never less time to live. It too deletes first. */
export const markTagStale = script('markTagStale', {
  invalidates: true,
  keys: ['tagKey'],
  args: ['name'],
  step: `
  local at, token = string.match(read(tagKey) or '', '^(%d+) (%w+)$')
  local parts = { micros .. ' ' .. ARGV[2] }
  if at then
    parts[2] = string.match(token, 'H%d+H[%l%d]+') or 'H' .. at .. 'H' .. token
    parts[3] = 'F' .. at .. 'T' .. micros
    for text, from, to in string.gmatch(token, '(F(%d+)T(%d+))') do
      if to - from >= ${SHORT_STEP} and #parts - 2 < ${MAX_STEPS} then parts[#parts + 1] = text end
    end
  end
  local keepFor = math.max(redis.call('PTTL', tagKey), ${TAG_MEMORY})
  redis.call('DEL', tagKey)
  redis.call('SET', tagKey, table.concat(parts), 'PX', keepFor)
  publish('tag', name)`,
});

/** Deletes a record; but not a tag invalidated after `sparedAfter`, which a load with `resultTags` may yet ask about. */
export const sweep = script('sweep', {
  invalidates: true,
  keys: ['key'],
  args: ['sparedAfter'],
  step: `
  local invalidatedAt = sparedAfter ~= '' and tonumber(string.match(read(key) or '', '^(%d+) %w+$') or 0)
  if not invalidatedAt or invalidatedAt <= tonumber(sparedAfter) then redis.call('UNLINK', key) end`,
});

/** Sends the whole fleet a message. The key only picks a server. */
export const announce = script('announce', {
  keys: ['key'],
  args: ['kind', 'name'],
  step: `
  publish(kind, name)`,
});

/** Tries, on a key that is nobody's, the commands that the others need. */
export const probe = script('probe', {
  keys: ['key'],
  args: [],
  step: `
  keep(key, false, '', 1000)
  keep(key, read(key), '', 2000)
  redis.call('DEL', key)`,
});
