"""How entries and buckets are laid out in Redis."""

from collections.abc import Iterator

from router.results.tiers.backlog import Write
from router.results.tiers.link import Command
from router.results.tiers.record import BUCKET_ENTRIES, FORMAT, VERSION_END, VERSION_START, encode

IDLE_SECONDS = 1800.0
ENTRY_PREFIX = b"keepwarm:results:%d:entry:" % FORMAT
_BUCKET_PREFIX = b"keepwarm:results:%d:bucket:" % FORMAT

_SET_UNLESS_NEWER = f"""
local held = redis.call('GETRANGE', KEYS[1], 0, {VERSION_END - 1})
for at = {VERSION_START + 1}, #held do
  local theirs, ours = held:byte(at), ARGV[1]:byte(at)
  if theirs > ours then return end
  if theirs < ours then break end
end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])"""

_ADD_TO_BUCKET = f"""
redis.call('ZADD', KEYS[1], ARGV[1], ARGV[2])
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, {-BUCKET_ENTRIES - 1})
if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[3]) then
  redis.call('PEXPIRE', KEYS[1], ARGV[3])
end"""

_DELETE_IF_SAME = f"""
if redis.call('GETRANGE', KEYS[1], 0, {VERSION_END - 1}) == ARGV[1] then
  redis.call('DEL', KEYS[1])
end"""


def entry_name(key: bytes) -> bytes:
    return ENTRY_PREFIX + key.hex().encode()


def entry_key(name: bytes) -> bytes:
    try:
        return bytes.fromhex(name.removeprefix(ENTRY_PREFIX).decode())
    except ValueError:
        return b""


def bucket_name(bucket: bytes) -> bytes:
    return _BUCKET_PREFIX + bucket.hex().encode()


def writes(write: Write, now: float) -> Iterator[tuple[bytes, Command]]:
    """Each command with the name that it touches, which chooses its shard."""
    entry, name = write.entry, entry_name(write.entry.key)
    life_ms = int(1000 * (min(entry.expires_at, entry.used_at + IDLE_SECONDS) - now))
    if life_ms <= 0:
        if write.replace:
            yield name, ("DEL", name)
        return
    if write.replace:
        yield name, ("SET", name, encode(entry), "PX", life_ms)
    else:
        yield name, ("EVAL", _SET_UNLESS_NEWER, 1, name, encode(entry), life_ms)
    for bucket in map(bucket_name, entry.buckets):
        yield bucket, ("EVAL", _ADD_TO_BUCKET, 1, bucket, entry.stored_at, entry.key, life_ms)


def delete(name: bytes, record: bytes) -> Command:
    """Spares an entry that has replaced this record since it was read."""
    return "EVAL", _DELETE_IF_SAME, 1, name, record[:VERSION_END]
