"""Pulls blocks from a peer straight into slots of the host cache."""

import os
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from inference.peers.pool import HostPool, checksum
from inference.peers.wire import STALL_SECONDS, TAG_BYTES, Credentials, Wire

# One connection moves what one core can copy, which is less than a GPU computes.
MAX_STREAMS = 8
_MIN_STREAM_BYTES = 8 * 2**20


def pull(
    address: tuple[str, int],
    credentials: Credentials,
    pool: HostPool,
    wanted: Sequence[tuple[bytes, int]],
    deadline: float,
) -> int:
    """Fills the slot given with each key, and returns how many leading keys the peer still held.

    Raises OSError or BrokenExchange if anything else goes wrong. However it ends, nothing writes
    to the slots afterwards.
    """
    worthwhile = max(1, len(wanted) * pool.block_bytes // _MIN_STREAM_BYTES)
    streams = min(MAX_STREAMS, len(os.sched_getaffinity(0)), len(wanted), worthwhile)

    def first_missing(stream: int) -> int:
        received = _pull_stream(address, credentials, pool, wanted[stream::streams], deadline)
        return stream + received * streams

    with ThreadPoolExecutor(streams, "peer-stream") as threads:
        return min(threads.map(first_missing, range(streams)))


def _pull_stream(
    address: tuple[str, int],
    credentials: Credentials,
    pool: HostPool,
    wanted: Sequence[tuple[bytes, int]],
    deadline: float,
) -> int:
    with socket.create_connection(address, STALL_SECONDS) as connection:
        wire = Wire(connection, deadline)
        tagger = wire.ask(credentials, pool.block_bytes, [key for key, _ in wanted])
        held = wire.receive_count(tagger, b"reply", len(wanted))
        tag = bytearray(TAG_BYTES)
        for key, slot in wanted[:held]:
            block = pool.slot(slot)
            wire.receive_into(block, tag)
            tagger.verify(b"block", key + checksum(block), tag)
            pool.tally.add("received_bytes", pool.block_bytes)
        return held
