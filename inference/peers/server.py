"""Serves the host cache to peers, from threads that never involve the scheduler."""

import contextlib
import itertools
import logging
import secrets
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec

from inference.peers.pool import HostPool
from inference.peers.wire import (
    KEY_BYTES,
    MAX_KEYS,
    NONCE_BYTES,
    STALL_SECONDS,
    BrokenExchange,
    Credentials,
    Tagger,
    Wire,
)

logger = logging.getLogger(__name__)

_THREADS = 32
_SEND_SECONDS = 120
# Waking for each new block would contend with the scheduler for the GIL.
SEAL_SECONDS = 0.25


class PeerServer:
    def __init__(self, address: tuple[str, int], credentials: Credentials, pool: HostPool) -> None:
        self._credentials = credentials
        self._pool = pool
        self._listener = socket.create_server(address, backlog=256)
        self._closing = threading.Event()
        self._threads = [
            threading.Thread(target=j, daemon=True) for j in (self._accept, self._seal)
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Returns once no thread reads the pool, which may then be unmapped."""
        self._closing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        self._listener.close()

    def _seal(self) -> None:
        while not self._closing.wait(SEAL_SECONDS):
            while self._pool.seal_next() and not self._closing.is_set():
                pass

    def _accept(self) -> None:
        # Further connections wait in the kernel's backlog, where they cost us nothing.
        free_threads = threading.Semaphore(_THREADS)
        with ThreadPoolExecutor(_THREADS, "peer-send") as senders:
            while free_threads.acquire() and not self._closing.is_set():
                try:
                    connection, _ = self._listener.accept()
                except OSError as error:
                    free_threads.release()
                    if not self._closing.is_set():
                        logger.warning("Cannot accept a peer: %s", error)
                        time.sleep(0.1)
                    continue
                sending = senders.submit(self._serve, connection)
                sending.add_done_callback(lambda _: free_threads.release())

    def _serve(self, connection: socket.socket) -> None:
        # The puller reports a failure, and a stranger deserves no line in the log.
        with connection, contextlib.suppress(OSError, BrokenExchange):
            wire = Wire(connection, time.monotonic() + STALL_SECONDS)
            nonce = secrets.token_bytes(NONCE_BYTES)
            wire.send(nonce)
            nonces = nonce + wire.receive(NONCE_BYTES)
            tagger = Tagger(self._credentials, self._pool.block_bytes, nonces)
            count = wire.receive_count(tagger, b"request", MAX_KEYS)
            wire.deadline += _SEND_SECONDS
            if count:
                self._send_blocks(wire, tagger, wire.receive(count * KEY_BYTES))
            else:
                listing = msgspec.msgpack.encode(self._pool.inventory()[:MAX_KEYS])
                wire.send(tagger.count(b"reply", len(listing)), listing)
                wire.send(tagger.tag(b"list", listing))

    def _send_blocks(self, wire: Wire, tagger: Tagger, asked: bytes) -> None:
        keys = (asked[at : at + KEY_BYTES] for at in range(0, len(asked), KEY_BYTES))
        held = list(itertools.takewhile(self._pool.__contains__, keys))
        wire.send(tagger.count(b"reply", len(held)))
        for key in held:
            if self._closing.is_set() or (found := self._pool.read(key)) is None:
                return
            block, checksum = found
            wire.send(block, tagger.tag(b"block", key + checksum))
            self._pool.tally.add("sent_bytes", len(block))
