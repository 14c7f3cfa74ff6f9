"""An entry as bytes, for Redis and disk: the format, a checksum, its version, then MessagePack."""

import struct
import zlib

import msgspec

from router.results.entry import Entry

FORMAT = 1
BUCKET_ENTRIES = 32  # each bucket remembers its newest
_HEAD = struct.Struct(">BI")
_VERSION = struct.Struct(">QdHQ")  # big-endian, so that versions compare as bytes
VERSION_START = _HEAD.size
VERSION_END = VERSION_START + _VERSION.size

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Entry).decode


def version(entry: Entry) -> tuple[int, float, int, int]:
    """Of two entries with one key, the greater is the one to keep. An entry can gain tags."""
    return entry.generation, entry.stored_at, len(entry.tags), entry.hits


def encode(entry: Entry) -> bytes:
    content = _VERSION.pack(*version(entry)) + _encode(entry)
    return _HEAD.pack(FORMAT, zlib.crc32(content)) + content


def decode(record: object, key: bytes) -> Entry | None:
    """None for anything but a whole record of that key."""
    if not isinstance(record, bytes) or len(record) <= VERSION_END:
        return None
    view = memoryview(record)
    if _HEAD.unpack_from(view) != (FORMAT, zlib.crc32(view[VERSION_START:])):
        return None
    try:
        entry = _decode(view[VERSION_END:])
    except msgspec.DecodeError:
        return None
    return entry if entry.key == key else None


def footprint(entry: Entry) -> int:
    """The bytes that it takes in memory, with its objects and its slots in the tables."""
    tags = sum(80 + len(tag) for tag in entry.tags) if entry.tags else 0
    return 950 + len(entry.body) + len(entry.likeness) + tags + 270 * len(entry.buckets)
