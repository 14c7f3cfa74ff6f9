"""What is kept of a request, so that a similar one can be verified against it."""

import msgspec

from router.results.near.meaning import Meaning
from router.results.near.picture import Picture


class Likeness(msgspec.Struct, frozen=True, array_like=True):
    meaning: Meaning | None  # of the last user message
    pictures: list[Picture]


decode_likeness = msgspec.msgpack.Decoder(Likeness).decode
