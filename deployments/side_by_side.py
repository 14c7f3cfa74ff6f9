"""Makes calls to other processes at once, so that a frozen one delays no other."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

# Shared, since starting a thread costs as much as a call. One is started only if none is idle.
_THREADS = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="call")


def side_by_side[Item, Answer](
    call: Callable[[Item], Answer], items: Iterable[Item]
) -> list[Answer]:
    """Only the first call is made on this thread, so no other may use the database."""
    listed = list(items)
    others = _THREADS.map(call, listed[1:])
    return [*map(call, listed[:1]), *others]
