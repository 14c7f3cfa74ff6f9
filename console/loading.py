"""Keeps the garbage collector away from what a process loads once and never lets go."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_for_good() -> Iterator[None]:
    """Going through Django's objects takes a third of a command's time, and stalls requests."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
