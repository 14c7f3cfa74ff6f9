"""Readies a pod for its end: `python -m inference.leave POD.json`, which Kubernetes runs first.

The pod finishes its requests and hands on its cache, with no help from the console.
"""

import contextlib
import sys
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import redis

from inference.client import MOST_HEIRS, TIMEOUT_SECONDS, PodClient, PodSlow, PodUnreachable
from inference.config.pod import LEAVE_SECONDS, PodConfig
from inference.peers.finder import Finder

_HAND_OFF_SECONDS = 60
# Routers check a pod every second, and more often once it is leaving.
_QUIET_SECONDS = 2
_POLL_SECONDS = 0.25


def leave(config: PodConfig, url: str) -> None:
    """Raises PodUnreachable if the engine is not up, and so has nothing to lose."""
    pod = PodClient(url, config.secret)

    def may_go() -> bool:
        lull = pod.leave()
        # The last pod serves on until its successor does, unless no router wants it any more.
        return lull.since_request > _QUIET_SECONDS and (
            lull.since_router > _QUIET_SECONDS or bool(_heirs(config, pod))
        )

    def has_handed_off() -> bool:
        giver = pod.info().incarnation
        return all(heir.inherit(giver, ()) for heir in _heirs(config, pod))

    _wait(may_go, LEAVE_SECONDS - _HAND_OFF_SECONDS)
    _wait(has_handed_off, _HAND_OFF_SECONDS)


def _heirs(config: PodConfig, pod: PodClient) -> list[PodClient]:
    if not (cache := config.context_cache):
        return []
    info = pod.info()
    try:
        # No request waits for this, and a lookup that gave up would lose the cache.
        peers = Finder(cache.redis_url, info.incarnation, info.namespace, TIMEOUT_SECONDS).peers()
    except redis.RedisError:
        return []
    hosts = sorted(peer.peer_host for peer in peers)
    clients = (PodClient(f"http://{host}:{config.port}", config.secret) for host in hosts)
    return [client for client in clients if client.healthy()][:MOST_HEIRS]


def _wait(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(PodSlow):  # a busy pod may miss a call
            if condition():
                return
        time.sleep(_POLL_SECONDS)


def main() -> None:
    config = msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=PodConfig)
    with contextlib.suppress(PodUnreachable):
        leave(config, f"http://127.0.0.1:{config.port}")


if __name__ == "__main__":
    main()
