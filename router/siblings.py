"""Tells a service's other router replicas what this one has given each pod, and hears from them.

The figures only steer the choice of a pod, and the samples of prompts only complete the capacity
curve. Without them each replica goes by its own.
"""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterable

import msgspec
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.client import PubSub

from router.insight.analyst import Analyst
from router.insight.capacity import Sample
from router.mirror import RETRY_SECONDS, redis_client
from router.pod import Pod

CHANNEL = "keepwarm:1:loads"
REPORT_SECONDS = 0.025
REPEAT_SECONDS = 0.5  # while nothing changes, or no other replica is heard
EXPIRY_SECONDS = 4 * REPEAT_SECONDS


class Share(msgspec.Struct, frozen=True, array_like=True):
    running: int
    running_tokens: int
    wait: float  # from now, since the replicas' clocks may differ


class Report(msgspec.Struct, frozen=True):
    replica: str
    pods: dict[str, Share]  # by name; idle ones are left out
    samples: tuple[Sample, ...] = ()  # of its prompts since the last report


_decode = msgspec.msgpack.Decoder(Report).decode


class Siblings:
    def __init__(self, pods: Callable[[], Iterable[Pod]], analyst: Analyst) -> None:
        self._pods = pods
        self._analyst = analyst
        self._id = secrets.token_hex(8)
        self._heard: dict[str, tuple[float, Report]] = {}
        self._url: str | None = None
        self._task: asyncio.Task[None] | None = None

    def connect(self, url: str | None) -> None:
        if url != self._url:
            if self._task:
                self._task.cancel()
            self._url = url
            self._task = asyncio.create_task(self._run(redis_client(url))) if url else None

    def review(self) -> None:
        """Forgets replicas that have gone silent, and gives each pod the sum of the rest."""
        now = time.monotonic()
        self._heard = {
            key: last for key, last in self._heard.items() if now < last[0] + EXPIRY_SECONDS
        }
        for pod in self._pods():
            running, tokens, wait = 0, 0, 0.0
            for heard_at, report in self._heard.values():
                if share := report.pods.get(pod.name):
                    running += share.running
                    tokens += share.running_tokens
                    wait += max(0.0, share.wait - (now - heard_at))
            pod.others_running, pod.others_tokens, pod.others_until = running, tokens, now + wait

    async def _run(self, redis: Redis) -> None:
        async with redis:
            while True:
                try:
                    async with redis.pubsub() as reports, asyncio.TaskGroup() as tasks:
                        await reports.subscribe(CHANNEL)
                        tasks.create_task(self._listen(reports))
                        tasks.create_task(self._tell(redis))
                except* RedisError, OSError, msgspec.DecodeError:
                    pass  # the mirror reports that Redis is away
                await asyncio.sleep(RETRY_SECONDS)

    async def _listen(self, reports: PubSub) -> None:
        while True:
            message = await reports.get_message(timeout=REPEAT_SECONDS)
            if message and message["type"] == "message":
                report = _decode(message["data"])
                if report.replica != self._id:
                    self._heard[report.replica] = time.monotonic(), report
                    self.review()
                    for sample in report.samples:
                        self._analyst.hear(sample)

    async def _tell(self, redis: Redis) -> None:
        told, told_at = None, 0.0
        while True:
            now, busy = time.monotonic(), [pod for pod in self._pods() if pod.running]
            state = [(pod.name, pod.running, pod.queued_tokens) for pod in busy]
            samples = tuple(self._analyst.unshared) if self._heard else ()
            self._analyst.unshared.clear()
            if samples or state != told or now > told_at + REPEAT_SECONDS:
                shares = {p.name: Share(p.running, p.running_tokens, p.wait(now)) for p in busy}
                report = Report(self._id, shares, samples)
                await redis.publish(CHANNEL, msgspec.msgpack.encode(report))
                told, told_at = state, now
            await asyncio.sleep(REPORT_SECONDS if self._heard else REPEAT_SECONDS)
