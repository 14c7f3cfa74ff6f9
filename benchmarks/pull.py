"""Measures a peer pull beside a bare loopback socket that moves the same bytes.

Holder and puller are separate processes, each with shared memory that is already paged in, as a
host cache is. The bare socket has as many connections and threads as the pull, and moves each one's
part in a single call. The sides take turns, and every transfer's bytes are checked afterwards.
"""

import argparse
import mmap
import multiprocessing
import os
import secrets
import socket
import statistics
import struct
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

from benchmarks.pods import own_address
from inference.peers import pull
from inference.peers.pool import HostPool, checksum
from inference.peers.server import PeerServer
from inference.peers.wire import KEY_BYTES, Credentials

REPEATS = {10**8: 9, 10**9: 3}  # by the bytes to move
SIDES = BARE, FIRST, AGAIN = "Bare socket", "Pull, first time", "Pull, repeated"
TIMEOUT_SECONDS = 60
_STORED_SECONDS = 0.5  # between storing the blocks and their first pull

_RANGE = struct.Struct("!QQ")

Address = tuple[str, int]


def _key(slot: int) -> bytes:
    return slot.to_bytes(KEY_BYTES)


def _memory(blocks: int, block_bytes: int) -> memoryview:
    return memoryview(mmap.mmap(-1, blocks * block_bytes, mmap.MAP_SHARED | mmap.MAP_POPULATE))


def _hold(orders: Connection, credentials: Credentials, blocks: int, block_bytes: int) -> None:
    """Given a number of blocks, it stores them anew and answers with their digest."""
    memory = _memory(blocks, block_bytes)
    pool, noise = HostPool(memory, block_bytes), os.urandom(block_bytes + blocks)
    for slot in range(blocks):
        pool.slot(slot)[:] = noise[slot : slot + block_bytes]
        pool.hold(_key(slot), slot)
    host, peer_port, bare_port = own_address()
    PeerServer((host, peer_port), credentials, pool)
    listener = socket.create_server((host, bare_port))

    def send_bare() -> None:
        while True:
            with listener.accept()[0] as connection:
                start, end = _RANGE.unpack(connection.recv(_RANGE.size, socket.MSG_WAITALL))
                connection.sendall(memory[start:end])

    for _ in range(pull.MAX_STREAMS):
        threading.Thread(target=send_bare, daemon=True).start()
    orders.send(((host, peer_port), (host, bare_port)))
    while count := orders.recv():
        for slot in range(count):
            pool.release(_key(slot))
            pool.hold(_key(slot), slot)
        time.sleep(_STORED_SECONDS)
        orders.send(checksum(memory[: count * block_bytes]))


def _receive_bare(address: Address, memory: memoryview, connections: int) -> None:
    def receive(part: int) -> None:
        start, end = (len(memory) * edge // connections for edge in (part, part + 1))
        with socket.create_connection(address) as connection:
            connection.sendall(_RANGE.pack(start, end))
            connection.recv_into(memory[start:end], 0, socket.MSG_WAITALL)

    with ThreadPoolExecutor(connections) as threads:
        list(threads.map(receive, range(connections)))


class Puller:
    def __init__(
        self, holder: Connection, credentials: Credentials, memory: memoryview, block_bytes: int
    ) -> None:
        self._holder, self._credentials, self._memory = holder, credentials, memory
        self._pool = HostPool(memory, block_bytes)
        self._peer, self._bare = holder.recv()

    def round(self, blocks: int, connections: int) -> dict[str, float]:
        """Each side's gigabytes a second."""
        memory = self._memory[: blocks * self._pool.block_bytes]
        wanted = [(_key(slot), slot) for slot in range(blocks)]
        pull.MAX_STREAMS = connections
        self._holder.send(blocks)
        digest, rates = self._holder.recv(), {}
        for side in SIDES:
            for slot in range(blocks):
                self._pool.slot(slot)[:8] = bytes(8)
            began = time.monotonic()
            if side == BARE:
                _receive_bare(self._bare, memory, connections)
            else:
                deadline = began + TIMEOUT_SECONDS
                pull.pull(self._peer, self._credentials, self._pool, wanted, deadline)
            rates[side] = len(memory) / (time.monotonic() - began) / 1e9
            if checksum(memory) != digest:
                raise SystemExit(f"{side}: the bytes that arrived are not the holder's.")
        return rates


def _row(size: int, connections: int, rounds: list[dict[str, float]]) -> str:
    rates = defaultdict(list)
    for each in rounds:
        for side, rate in each.items():
            rates[side].append(rate)
    median = {side: statistics.median(values) for side, values in rates.items()}
    cells = [f"{median[s]:.2f} ({min(rates[s]):.2f}-{max(rates[s]):.2f})" for s in SIDES]
    cells += [f"{median[side] / median[BARE]:.0%}" for side in (FIRST, AGAIN)]
    return f"| {size // 10**6:,} | {connections} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench pull", description=__doc__)
    parser.add_argument(
        "--block-kib", type=int, default=2304, help="(default 2304: 16 tokens of Qwen3-8B)"
    )
    block_bytes = parser.parse_args().block_kib * 1024
    most_blocks = -(-max(REPEATS) // block_bytes)
    most_connections = min(pull.MAX_STREAMS, len(os.sched_getaffinity(0)))
    credentials = Credentials(secrets.token_hex(16), "bench")
    ours, theirs = multiprocessing.Pipe()
    arguments = theirs, credentials, most_blocks, block_bytes
    multiprocessing.Process(target=_hold, args=arguments, daemon=True).start()
    theirs.close()
    puller = Puller(ours, credentials, _memory(most_blocks, block_bytes), block_bytes)

    print("| MB | Connections |", " | ".join(f"{s}, GB/s" for s in SIDES), "| First | Repeated |")
    print("|---" * 7 + "|")
    for size, repeats in REPEATS.items():
        for connections in sorted({1, most_connections}):
            rounds = [puller.round(-(-size // block_bytes), connections) for _ in range(repeats)]
            print(_row(size, connections, rounds), flush=True)


if __name__ == "__main__":
    main()
