"""Asks the index which peer holds the most of a prefix in its host cache."""

import itertools
import logging
import random
import time
from collections.abc import Sequence
from typing import NamedTuple, cast

import msgspec
import redis

from inference.index import PODS_KEY, PodRecord, blocks_key, id_of_key
from inference.publisher import connect

logger = logging.getLogger(__name__)

LOOKUP_SECONDS = 0.5
REDIS_REST_SECONDS = 2
PEER_REST_SECONDS = 10


class Holder(NamedTuple):
    pod: PodRecord
    blocks: int


class Finder:
    """Whatever has just cost a request time, Redis or a peer, is left alone for a while."""

    def __init__(
        self, redis_url: str, incarnation: str, namespace: str, seconds: float = LOOKUP_SECONDS
    ) -> None:
        self._redis = connect(redis_url, seconds)
        self._incarnation = incarnation
        self._namespace = namespace
        self._redis_rests_until = 0.0
        self._peer_rests_until: dict[str, float] = {}

    def find(self, block_ids: Sequence[bytes]) -> Holder | None:
        if time.monotonic() < self._redis_rests_until:
            return None
        try:
            return max(self._holders(block_ids), key=lambda holder: holder.blocks, default=None)
        except (redis.RedisError, msgspec.DecodeError) as error:
            logger.warning("Cannot look for peers, so prompts are computed: %s", error)
            self._redis_rests_until = time.monotonic() + REDIS_REST_SECONDS
            return None

    def avoid(self, pod: PodRecord) -> None:
        now = time.monotonic()
        resting = {peer: until for peer, until in self._peer_rests_until.items() if until > now}
        self._peer_rests_until = resting | {pod.incarnation: now + PEER_REST_SECONDS}

    def peers(self) -> list[PodRecord]:
        records = cast(list[bytes], self._redis.hvals(PODS_KEY))
        pods = [msgspec.msgpack.decode(record, type=PodRecord) for record in records]
        peers = [pod for pod in pods if self._may_ask(pod)]
        random.shuffle(peers)  # so that equal holders share the work
        return peers

    def held_by(self, pods: Sequence[PodRecord], keys: Sequence[bytes]) -> set[bytes]:
        """Those of the keys that any of the pods has in its host cache."""
        block_ids = [id_of_key(key) for key in keys]
        held: set[bytes] = set()
        for pod in pods:
            answers = self._redis.smismember(blocks_key(pod.incarnation, "host"), block_ids)
            held.update(itertools.compress(keys, cast(list[int], answers)))
        return held

    def _holders(self, block_ids: Sequence[bytes]) -> list[Holder]:
        # Most prompts are at no peer, and their first block shows it.
        peers = [holder.pod for holder in self._holding(self.peers(), block_ids[:1])]
        return self._holding(peers, block_ids)

    def _may_ask(self, pod: PodRecord) -> bool:
        return (
            pod.namespace == self._namespace
            and pod.incarnation != self._incarnation
            and self._peer_rests_until.get(pod.incarnation, 0) <= time.monotonic()
        )

    def _holding(self, pods: list[PodRecord], block_ids: Sequence[bytes]) -> list[Holder]:
        questions = self._redis.pipeline(transaction=False)
        for pod in pods:
            questions.smismember(blocks_key(pod.incarnation, "host"), list(block_ids))
        return [
            Holder(pod, sum(itertools.takewhile(bool, held)))
            for pod, held in zip(pods, questions.execute(), strict=True)
            if held[0]
        ]
