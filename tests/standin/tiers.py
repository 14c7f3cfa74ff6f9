"""The stand-in's caches. They hold block ids and no bytes."""

import os
from collections import OrderedDict

import msgspec
import redis

from inference.index import PODS_KEY, PodRecord, blocks_key
from inference.publisher import Publisher, connect

LOOKUP_SECONDS = float(os.environ.get("STANDIN_LOOKUP_SECONDS", "0.25"))


class Tiers:
    def __init__(self, config, info, tally):
        self._info, self._tally = info, tally
        self._capacity = {"device": info.device_blocks, "host": info.host_blocks}
        self._held = {"device": OrderedDict(), "host": OrderedDict()}
        self._publisher = self._redis = None
        if cache := config.context_cache:
            record = PodRecord(
                config.name, info.incarnation, info.namespace, config.peer_host, cache.peer_port, 0
            )
            self._publisher = Publisher(cache.redis_url, record)
            self._redis = connect(cache.redis_url, LOOKUP_SECONDS)

    def at_peers(self, blocks):
        """Waits for Redis, so call it in a thread."""
        found = set()
        if not (self._redis and blocks):
            return found
        try:
            for encoded in self._redis.hvals(PODS_KEY):
                peer = msgspec.msgpack.decode(encoded, type=PodRecord)
                mine = self._info
                if peer.namespace == mine.namespace and peer.incarnation != mine.incarnation:
                    held = self._redis.smismember(blocks_key(peer.incarnation, "host"), blocks)
                    found.update(block for block, yes in zip(blocks, held, strict=True) if yes)
        except redis.RedisError:
            pass  # what cannot be found is computed
        return found

    def hits(self, blocks, at_peers):
        hits = {"device": 0, "host": 0, "p2p": 0}
        for block in blocks:
            loaded = hits["host"] + hits["p2p"]
            if block in self._held["device"] and not loaded:
                hits["device"] += 1
            elif block in self._held["host"]:
                hits["host"] += 1
            elif block in at_peers and loaded < self._capacity["host"]:
                hits["p2p"] += 1
            else:
                break
        return hits

    def store(self, blocks):
        for tier, held in self._held.items():
            kept = blocks[: self._capacity[tier]]
            for block in reversed(kept):  # so that a prefix loses its tail first
                held[block] = None
                held.move_to_end(block)
            evicted = [held.popitem(last=False)[0] for _ in range(len(held) - self._capacity[tier])]
            self._tally[f"{tier}_blocks"] = len(held)
            self._tally.add(f"{tier}_evictions", len(evicted))
            if self._publisher:
                self._publisher.remove(tier, evicted)
                self._publisher.add(tier, kept)

    def close(self):
        if self._publisher:
            self._publisher.close()
