"""Asks a peer what its host cache holds."""

import socket

import msgspec

from inference.peers.pool import Stock
from inference.peers.wire import MAX_LIST_BYTES, STALL_SECONDS, TAG_BYTES, Credentials, Wire

_decode = msgspec.msgpack.Decoder(list[Stock]).decode


def inventory(
    address: tuple[str, int], credentials: Credentials, block_bytes: int, deadline: float
) -> list[Stock]:
    """The last used first. Raises OSError or BrokenExchange if anything goes wrong."""
    with socket.create_connection(address, STALL_SECONDS) as connection:
        wire = Wire(connection, deadline)
        tagger = wire.ask(credentials, block_bytes, keys=())
        listing = wire.receive(wire.receive_count(tagger, b"reply", MAX_LIST_BYTES))
        tagger.verify(b"list", listing, wire.receive(TAG_BYTES))
        return _decode(listing)
