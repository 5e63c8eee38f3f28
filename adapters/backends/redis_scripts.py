"""What the Redis backend runs on the server. Each script is atomic.

KEYS are a store's three keys: the hash of its manifest and events, the bitmap of the numbers that belong
in that hash, and the lease (a token, then the writer's name). A script that writes takes the caller's lease
as ARGV[1]. It returns a rival's lease, or MOVED, or nothing if it did its work.

When memory is full, Redis refuses a script whole, before it starts, unless its flags say otherwise.
"""

from longhold.adapters.backends.claims import TOKEN_LENGTH

MOVED = 1

_UNLESS_HELD = """
local lease = redis.call('GET', KEYS[3])
if lease and lease ~= ARGV[1] then return lease end
"""

LOOK = """#!lua flags=no-writes
return {redis.call('HGET', KEYS[1], 'manifest'), redis.call('HLEN', KEYS[1]), redis.call('BITCOUNT', KEYS[2])}
"""

# ARGV[2] is the lease's length in milliseconds, and ARGV[3] whether a namesake's may be taken over.
CLAIM = f"""#!lua flags=allow-oom
local lease, name = redis.call('GET', KEYS[3]), ARGV[1]:sub({TOKEN_LENGTH + 1})
if lease and lease ~= ARGV[1] and not (ARGV[3] == '1' and lease:sub({TOKEN_LENGTH + 1}) == name) then
  return lease
end
redis.call('SET', KEYS[3], ARGV[1], 'PX', ARGV[2])
"""

RELEASE = f"""#!lua flags=allow-oom
{_UNLESS_HELD}
redis.call('DEL', KEYS[3])
"""

# ARGV[2] is the manifest that must be there, and ARGV[3] the new one. Pairs of number and event follow.
# The highest number goes first: if it is past a bitmap's limit, that fails before any write.
PERSIST = f"""#!lua
{_UNLESS_HELD}
if (redis.call('HGET', KEYS[1], 'manifest') or '') ~= ARGV[2] then return {MOVED} end
for at = #ARGV - 1, 4, -2 do
  redis.call('SETBIT', KEYS[2], ARGV[at], '1')
  redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 1])
end
redis.call('HSET', KEYS[1], 'manifest', ARGV[3])
"""

DELETE = f"""#!lua flags=allow-oom
{_UNLESS_HELD}
for at = 2, #ARGV do
  if redis.call('GETBIT', KEYS[2], ARGV[at]) == 1 then redis.call('SETBIT', KEYS[2], ARGV[at], '0') end
  redis.call('HDEL', KEYS[1], ARGV[at])
end
"""

CLEAR = f"""#!lua flags=allow-oom
{_UNLESS_HELD}
redis.call('UNLINK', KEYS[1], KEYS[2])
"""
