-- Returns the type and the size of each key, and whether counting stopped short, all at one instant: a job that moves from one to another counts once.
-- ARGV[1] is the consumer group for streams.

local commands = {list = 'LLEN', zset = 'ZCARD', hash = 'HLEN', set = 'SCARD'}
local mostCounted = 10000

-- A stream's work is what its group has yet to read, and what it has read and not acknowledged.
local function work(stream)
  for _, fields in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    local group = {}
    for i = 1, #fields, 2 do group[fields[i]] = fields[i + 1] end
    if group.name == ARGV[1] then
      -- The lag is unknown before Redis 7, and after an entry was deleted. In 7.0 it can include trimmed entries.
      local unread = group.lag or #redis.call('XRANGE', stream, '(' .. group['last-delivered-id'], '+', 'COUNT', mostCounted)
      return math.min(unread, redis.call('XLEN', stream)) + group.pending, not group.lag and unread == mostCounted
    end
  end
  return -1
end

local sizes = {}
for _, key in ipairs(KEYS) do
  local kind, size = redis.call('TYPE', key).ok, -1
  local isPartial = false
  if commands[kind] then
    size = redis.call(commands[kind], key)
  elseif kind == 'stream' then
    size, isPartial = work(key)
  elseif kind == 'none' then
    size = 0
  end
  table.insert(sizes, kind)
  table.insert(sizes, size)
  table.insert(sizes, isPartial and 1 or 0)
end
return sizes
