"""Which pods of one role to add and which to retire next. A pure function."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Member:
    name: str
    current: bool = True  # runs the present settings
    ready: bool = True
    failed: bool = False
    retiring: bool = False


@dataclass(frozen=True)
class Steps:
    add: int = 0
    retire: tuple[str, ...] = ()


def next_steps(members: Sequence[Member], replicas: int, room: int) -> Steps:
    """`members` come oldest first, and `room` is how many more pods would fit."""
    staying = [member for member in members if not member.retiring]
    new = sorted((m for m in staying if m.current), key=lambda member: not member.ready)
    old = sorted((m for m in staying if not m.current), key=lambda member: member.ready)
    new, surplus = new[:replicas], new[replicas:]
    if old and any(member.failed for member in new):
        return Steps()

    ready, missing = sum(member.ready for member in new), replicas - len(new)
    replaced = max(0, len(old) + ready - replicas)
    retire = [*surplus, *old[:replaced]]
    # One pod more than asked for at most, so that an update takes little extra memory.
    add = max(0, min(missing, room, replicas + 1 - len(members)))
    settled = not retire and ready == len(new) and len(staying) == len(members)
    if missing and not add and settled:
        retire = old[:1]
    return Steps(add, tuple(member.name for member in retire))


def steps_together(members: Sequence[Member], replicas: int) -> Steps:
    """For pods that cannot run beside those they replace: all the old go before any new comes."""
    leaving = [m for m in members if m.retiring or not (m.current and replicas)]
    if leaving:
        return Steps(retire=tuple(member.name for member in leaving if not member.retiring))
    return Steps(add=replicas - len(members))
