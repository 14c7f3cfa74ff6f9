"""Fills Redis through the pods' own publisher, and then keeps the index changing."""

import itertools
import os
import random
import time
from multiprocessing.connection import Connection

from benchmarks.router_alone.backend import DEVICE_BLOCKS
from benchmarks.router_alone.opponent import HOST
from benchmarks.router_alone.workload import MODEL
from inference.index import BLOCK_ID_BYTES, TIERS, PodRecord, blocks_key
from inference.publisher import Publisher, connect

PARTIAL_HOLDERS = 8
COMMON_BLOCKS = 4  # every pod has these of each chat, as of a system prompt
CHANGE_SECONDS = 0.02
CHANGED_BLOCKS = 32


def _random_ids(count: int) -> list[bytes]:
    noise = os.urandom(count * BLOCK_ID_BYTES)
    return [noise[at : at + BLOCK_ID_BYTES] for at in range(0, len(noise), BLOCK_ID_BYTES)]


def publish(
    redis_url: str, incarnations: list[str], blocks: int, chats: list[list[bytes]], done: Connection
) -> None:
    """Besides the chats, the host tiers get `blocks` different blocks in all."""
    redis, publishers = connect(redis_url, 30), []
    for incarnation in incarnations:
        publisher = Publisher(redis_url, PodRecord("pod", incarnation, MODEL, HOST, 0, 0))
        publishers.append(publisher)
        ids = _random_ids(-(-blocks // len(incarnations)))
        publisher.add("device", ids[: DEVICE_BLOCKS // 2])
        publisher.add("host", ids)
        while redis.scard(blocks_key(incarnation, "host")) != len(ids):
            time.sleep(0.02)

    draw = random.Random(0)
    for chat in chats:
        whole, *partial = draw.sample(publishers, 1 + PARTIAL_HOLDERS)
        for tier in TIERS:
            whole.add(tier, chat)
            for publisher in partial:
                publisher.add(tier, chat[: draw.randrange(len(chat))])
    for publisher, tier in itertools.product(publishers, TIERS):
        publisher.add(tier, [block for chat in chats for block in chat[:COMMON_BLOCKS]])
    done.send(None)

    latest: dict[Publisher, list[bytes]] = {}
    for publisher in itertools.cycle(publishers):
        publisher.remove("device", latest.get(publisher, ()))
        latest[publisher] = _random_ids(CHANGED_BLOCKS)
        publisher.add("device", latest[publisher])
        time.sleep(CHANGE_SECONDS)
