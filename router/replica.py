"""A replica's present state: the snapshot in force, and all that follows from it."""

import logging
from pathlib import Path

import msgspec

from router.access import Access
from router.config import ReplicaConfig, ReplicaState, Snapshot
from router.errors import Refusal
from router.fleet import Fleet

logger = logging.getLogger(__name__)

_NO_SNAPSHOT = "The router has not been given the service's settings yet."


class Replica:
    def __init__(self, config: ReplicaConfig) -> None:
        self.config = config
        self.fleet = Fleet(config.secret)
        self._settings: tuple[Snapshot, Access] | None = None

    def settings(self) -> tuple[Snapshot, Access]:
        if self._settings is None:
            raise Refusal(503, _NO_SNAPSHOT)
        return self._settings

    def load_snapshot(self) -> None:
        try:
            self.apply(Path(self.config.snapshot_path).read_bytes())
        except (OSError, ValueError) as error:
            logger.error("Refusing traffic until a snapshot is pushed: %s", error)

    def apply(self, encoded: bytes) -> None:
        """Raises ValueError, and changes nothing, if the snapshot is not valid."""
        snapshot = msgspec.json.decode(encoded, type=Snapshot)
        if self._settings and snapshot.version < self._settings[0].version:
            return
        if not snapshot.model_names:
            raise ValueError("A snapshot needs at least one model name.")
        access = Access(snapshot)
        self.fleet.configure(snapshot)
        self._settings = snapshot, access

    def state(self) -> ReplicaState:
        if self._settings is None:
            return ReplicaState(snapshot_version=-1, pods=(), problems=(_NO_SNAPSHOT,))
        return ReplicaState(
            snapshot_version=self._settings[0].version,
            pods=self.fleet.states(),
            problems=self.fleet.problems(),
            held_requests=self.fleet.traffic.held_requests,
        )
