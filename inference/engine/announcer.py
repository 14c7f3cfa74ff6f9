"""Gathers a step's changes to the device and host tiers, for the index."""

from inference.index import TIERS, Tier, id_of_key
from inference.publisher import Publisher


class Announcer:
    """Told at once, the publisher's thread would wake for each block and contend for the GIL."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self._changes: dict[Tier, dict[bytes, bool]] = {tier: {} for tier in TIERS}

    def note(self, tier: Tier, key: bytes, *, held: bool) -> None:
        self._changes[tier][id_of_key(key)] = held

    def flush(self) -> None:
        for tier, changes in self._changes.items():
            if changes:
                self._publisher.remove(tier, [id_ for id_, held in changes.items() if not held])
                self._publisher.add(tier, [id_ for id_, held in changes.items() if held])
                changes.clear()
