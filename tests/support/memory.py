import contextlib
import resource

import psutil


@contextlib.contextmanager
def capped(pid, more_bytes):
    """Meanwhile an allocation fails if it takes the process this far beyond what it has."""
    process = psutil.Process(pid)
    before = process.rlimit(resource.RLIMIT_DATA)
    process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + more_bytes, before[1]))
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_DATA, before)
