"""Routers with the result cache on, steered as the console steers them."""

import contextlib
import json
import re
from pathlib import Path

import msgspec

from router.client import announce_generation
from router.results.config import Invalidation, ResultCacheSettings, TierSettings
from tests.support.routers import CHAT, fresh_text, request
from tests.support.waiting import wait_for


class Cached:
    def __init__(self, routers, pod, redis_urls=()):
        self.routers, self.pod, self.router = routers, pod, routers[0]
        # Far longer than self-tuning would allow, since a test's machine may be busy.
        self.tiers = TierSettings(redis_urls=tuple(redis_urls), redis_timeout_ms=5000)
        self.settings = ResultCacheSettings(answers=pod.config.weights_id)
        self.reset()

    def reset(self):
        generation = self.settings.generation + 1
        self.settings = ResultCacheSettings(
            answers=self.pod.config.weights_id,
            generation=generation,
            floor=generation,
            tiers=self.tiers,
        )
        self.set()

    def set(self, *, only=None, **changes):
        self.settings = msgspec.structs.replace(self.settings, **changes)
        for router in self.routers:
            if only is None or router in only:
                router.push(result_cache=self.settings)
            else:
                router.write(result_cache=self.settings)

    def invalidate(self, *, only=None, **names):
        generation = self.settings.generation + 1
        ends = (*self.settings.invalidations, Invalidation(generation=generation, **names))
        changes = {"invalidations": ends} if names else {"floor": generation}
        self.set(only=only, generation=generation, **changes)

    def announce(self):
        wait_for(lambda: announce_generation(self.tiers.redis_urls, self.settings.generation))

    def ask(self, body, path=CHAT, tenant="acme", router=None, **headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return (router or self.router).post(path, body, tenant, named)

    def calls(self, text):
        """The bodies that the pod was sent with this in them."""
        return [json.loads(each["body"]) for each in self.pod.requests() if text in each["body"]]

    def wait_until_shared(self, body, router, path=CHAT):
        """The reply of another replica's first hit."""

        def hit():
            reply = self.ask(body, path, router=router, cache_control="no-store")
            return reply if is_hit(reply) else None

        return wait_for(hit)


def on_disk(router):
    """The bytes of its result cache's files, which may come and go meanwhile."""
    content = b""
    # The log first, since a checkpoint moves bytes from there to the database.
    for file in sorted(Path(router.config.results_folder).glob("*"), reverse=True):
        with contextlib.suppress(FileNotFoundError):
            content += file.read_bytes()
    return content


def question(text=None, path=CHAT, **fields):
    return request(path, text or fresh_text(24), **{"temperature": 0, "max_tokens": 64} | fields)


def status(reply):
    """Cache-Status's parameters. One without a value is True."""
    name, *parameters = reply.headers["Cache-Status"].split("; ")
    assert name == "keepwarm"
    pairs = (each.partition("=") for each in parameters)
    return {name: value.strip('"') or True for name, _, value in pairs}


def is_hit(reply):
    return "hit" in status(reply.raise_for_status())


def stream_data(reply):
    return [json.loads(data) for data in re.findall(r"^data: (\{.*)$", reply.text, re.MULTILINE)]


def chat_text(reply):
    if reply.headers["content-type"].startswith("text/event-stream"):
        choices = (choice for chunk in stream_data(reply) for choice in chunk["choices"])
        return "".join(choice["delta"].get("content") or "" for choice in choices)
    return reply.json()["choices"][0]["message"]["content"]
