"""A replica's present state: the snapshot in force, and all that follows from it."""

import contextlib
import logging

from router.access import Access
from router.config import ReplicaConfig, ReplicaState, Snapshot, read_snapshot
from router.errors import Refusal
from router.fleet import Fleet
from router.intake import Intake
from router.results.policy import Policy
from router.results.switch import Results
from router.snapshot_file import SnapshotFile

logger = logging.getLogger(__name__)

_NO_SNAPSHOT = "The router has not been given the service's settings yet."


class Replica:
    def __init__(self, config: ReplicaConfig) -> None:
        self.config = config
        self._file = SnapshotFile(config.snapshot_path, config.snapshot_key)
        self._pushed = config.pushed_path and SnapshotFile(config.pushed_path, config.snapshot_key)
        self.fleet = Fleet(config.secret)
        self.intake = Intake(self.fleet)
        self.results = Results(config, self.fleet, self.intake, self.load_snapshot)
        self._settings: tuple[Snapshot, Access] | None = None
        self._is_push_kept = True

    def settings(self) -> tuple[Snapshot, Access]:
        if self._settings is None:
            raise Refusal(503, _NO_SNAPSHOT)
        return self._settings

    def load_snapshot(self) -> None:
        """The later of the console's file and, at a start, what was last pushed."""
        try:
            if self._pushed and not self._settings:
                with contextlib.suppress(FileNotFoundError):
                    self._apply(self._pushed.read())
            self._apply(self._file.read())
        except (OSError, ValueError) as error:
            logger.error("Cannot read the snapshot, so one must be pushed: %s", error)

    def follow_file(self) -> None:
        if self._file.has_changed():
            self.load_snapshot()

    def accept_push(self, encoded: bytes) -> None:
        """Raises ValueError, and changes nothing, if the snapshot is not valid."""
        if not self._apply(encoded):
            return
        if cache := self.results.cache:
            cache.standing.confirm()
        if self._pushed:
            self._is_push_kept = False
            try:
                self._pushed.write(encoded)
            except OSError as error:
                raise Refusal(503, f"The snapshot is in force, but not kept: {error}") from error
            self._is_push_kept = True

    def _apply(self, encoded: bytes) -> bool:
        snapshot = read_snapshot(encoded)
        if self._settings and snapshot.version < self._settings[0].version:
            return False
        if self._settings and snapshot == self._settings[0]:
            return True
        if not snapshot.model_names:
            raise ValueError("A snapshot needs at least one model name.")
        access = Access(snapshot, self._settings[1] if self._settings else None)
        policy = Policy.of(snapshot, self.config.secret)
        self.fleet.configure(snapshot)
        self.results.configure(policy)
        self._settings = snapshot, access
        return True

    def state(self) -> ReplicaState:
        if self._settings is None:
            return ReplicaState(snapshot_version=-1, pods=(), problems=(_NO_SNAPSHOT,))
        cache = self.results.cache
        return ReplicaState(
            snapshot_version=self._settings[0].version,
            pods=self.fleet.states(),
            problems=(*self.fleet.problems(), *(cache.store.problems() if cache else ())),
            held_requests=self.fleet.traffic.held_requests,
            unconfirmed=not self._is_push_kept or bool(cache and not cache.standing.is_current()),
        )
