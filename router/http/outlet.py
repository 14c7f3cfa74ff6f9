"""Sends to clients what one turn of the loop has for them, all together at its end.

System calls in a row are cheaper than the same calls between pieces of Python.
"""

import asyncio

# More goes at once, so that a client that is behind is noticed before much piles up.
_SMALL_BYTES = 2**14

Batch = list[tuple[asyncio.Transport, bytes]]


class Outlet:
    """One client's way into the batch that they all share."""

    def __init__(self, transport: asyncio.Transport, batch: Batch) -> None:
        self._transport = transport
        self._batch = batch
        self._loop = asyncio.get_running_loop()

    @property
    def is_behind(self) -> bool:
        return self._transport.get_write_buffer_size() > 0

    def send(self, data: bytes) -> None:
        if not self._batch:
            self._loop.call_soon(self.flush)
        self._batch.append((self._transport, data))
        if len(data) > _SMALL_BYTES:
            self.flush()

    def flush(self) -> None:
        for transport, data in self._batch:
            if not transport.is_closing():
                transport.write(data)
        self._batch.clear()
