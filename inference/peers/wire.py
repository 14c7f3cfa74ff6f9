"""The peer protocol's parts. One TCP connection carries one exchange:

    holder: nonce
    puller: nonce, count, tag(count), that many keys
    holder: how many of the leading keys it holds, tag(that); then for each: block, tag(block)

A count of 0 asks what the holder has. It answers with a length, tag(that), a msgpack list of that
many bytes, and tag(list).

Tags are keyed by the secret, the namespace and both nonces, so each side proves that it knows the
secret without sending it, and nothing can be replayed. A block's tag covers its key and checksum.
"""

import hashlib
import hmac
import secrets
import socket
import struct
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

NONCE_BYTES = 16
TAG_BYTES = 16
KEY_BYTES = 36  # a block's hash and the number of its group of layers
MAX_KEYS = 2**16
MAX_LIST_BYTES = 64 * MAX_KEYS
STALL_SECONDS = 2

_COUNT = struct.Struct("!I")
_VERSION = "keepwarm peers 1"


class BrokenExchange(Exception):
    """The other side left, or sent what does not check out."""


@dataclass(frozen=True)
class Credentials:
    secret: str = field(repr=False)
    namespace: str


class Tagger:
    def __init__(self, credentials: Credentials, block_bytes: int, nonces: bytes) -> None:
        context = f"{_VERSION} {credentials.namespace} {block_bytes} ".encode() + nonces
        self._key = hmac.digest(credentials.secret.encode(), context, "sha256")

    def tag(self, purpose: bytes, message: bytes) -> bytes:
        return hashlib.blake2b(
            message, key=self._key, person=purpose, digest_size=TAG_BYTES
        ).digest()

    def verify(self, purpose: bytes, message: bytes, tag: bytes | bytearray) -> None:
        if not hmac.compare_digest(self.tag(purpose, message), tag):
            raise BrokenExchange(f"a {purpose.decode()} failed its check")

    def count(self, purpose: bytes, count: int) -> bytes:
        return _COUNT.pack(count) + self.tag(purpose, _COUNT.pack(count))


class Wire:
    """Whole reads and writes on a socket, under a deadline in `time.monotonic()`'s terms."""

    def __init__(self, connection: socket.socket, deadline: float) -> None:
        # The kernel's timeouts rather than Python's: a whole block then moves in one call, and
        # the thread need not win the GIL back from the engine for every few packets.
        connection.settimeout(None)
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            connection.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", STALL_SECONDS, 0))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection = connection
        self.deadline = deadline

    def ask(self, credentials: Credentials, block_bytes: int, keys: Sequence[bytes]) -> Tagger:
        """The puller's opening."""
        nonce = secrets.token_bytes(NONCE_BYTES)
        tagger = Tagger(credentials, block_bytes, self.receive(NONCE_BYTES) + nonce)
        self.send(nonce, tagger.count(b"request", len(keys)), b"".join(keys))
        return tagger

    def send(self, *parts: bytes | memoryview) -> None:
        self._move(self._connection.sendmsg, [memoryview(part) for part in parts])

    def receive_into(self, *parts: bytearray | memoryview) -> None:
        self._move(
            lambda views: self._connection.recvmsg_into(views, 0, socket.MSG_WAITALL)[0],
            [memoryview(part) for part in parts],
        )

    def receive(self, size: int) -> bytes:
        buffer = bytearray(size)
        self.receive_into(buffer)
        return bytes(buffer)

    def receive_count(self, tagger: Tagger, purpose: bytes, limit: int) -> int:
        message = self.receive(_COUNT.size + TAG_BYTES)
        tagger.verify(purpose, message[: _COUNT.size], message[_COUNT.size :])
        count: int = _COUNT.unpack_from(message)[0]
        if count > limit:
            raise BrokenExchange(f"{count} blocks are more than {limit}")
        return count

    def _move(self, call: Callable[[list[memoryview]], int], views: list[memoryview]) -> None:
        while views := [view for view in views if view]:
            if time.monotonic() > self.deadline:
                raise TimeoutError("the deadline passed")
            try:
                moved = call(views)
            except BlockingIOError:
                raise TimeoutError(f"nothing moved for {STALL_SECONDS} s") from None
            if not moved:
                raise BrokenExchange("the connection closed early")
            for index, view in enumerate(views):
                views[index] = view[moved:]
                moved = max(0, moved - len(view))
