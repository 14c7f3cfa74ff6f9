"""What a cluster was last seen to have. Asking never fails, and waits a few seconds at most."""

import os
import threading
import time
from dataclasses import dataclass, replace

from cachetools import LRUCache
from lightkube import Client
from lightkube.resources.core_v1 import Node

from deployments.models import Region
from deployments.runtimes.kubernetes.connection import CLUSTER_ERRORS, client_of, trouble_in

_FRESH_SECONDS = 5
_PATIENCE_SECONDS = 5
_RECENT_SECONDS = 60  # for this long, a cluster that has failed is not waited for again


@dataclass(frozen=True)
class Survey:
    nodes: tuple[Node, ...] = ()
    trouble: str = ""  # why it cannot be read now; the rest is then from the last time it could


class _Surveyor:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._latest = Survey(trouble="The cluster's API does not answer in time.")
        self._began = self._ended = -float("inf")
        self._reading: threading.Thread | None = None
        self._lock = threading.Lock()

    def survey(self) -> Survey:
        with self._lock:
            age = time.monotonic() - self._ended
            if age < _FRESH_SECONDS:
                return self._latest
            if not (self._reading and self._reading.is_alive()):
                self._began = time.monotonic()
                self._reading = threading.Thread(target=self._read, daemon=True)
                self._reading.start()
            reading = self._reading
        if not (self._latest.trouble and age < _RECENT_SECONDS):
            reading.join(max(0, self._began + _PATIENCE_SECONDS - time.monotonic()))
        return self._latest

    def _read(self) -> None:
        try:
            self._latest = read_survey(client_of(self._region))
        except CLUSTER_ERRORS as error:
            self._latest = replace(self._latest, trouble=trouble_in(error))
        self._ended = time.monotonic()


_surveyors: LRUCache[tuple[int, str], _Surveyor] = LRUCache(maxsize=64)
_lock = threading.Lock()


def survey_of(region: Region) -> Survey:
    key = os.getpid(), region.encrypted_kubeconfig
    with _lock:
        surveyor = _surveyors.setdefault(key, _Surveyor(region))
    return surveyor.survey()


def read_survey(client: Client) -> Survey:
    return Survey(tuple(client.list(Node)))
