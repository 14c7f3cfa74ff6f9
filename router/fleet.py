"""A service's pods, and the facts about them that the scheduler is shown for each request."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

from router.blocks import Matches
from router.config import PodState, Snapshot
from router.insight.analyst import Analyst
from router.insight.meter import Meter
from router.mirror import Mirror
from router.pod import Kind, Pod
from router.prompts.predictor import Form, Predictor, Prompts
from router.prompts.prefixes import Prompt
from router.prompts.registry import Predictors
from router.scheduler import Candidate, Match
from router.siblings import Siblings
from router.traffic import Traffic

REVIEW_SECONDS = 0.2

_NOTHING = Prompt(0, [], exact=False)
_MISS = Match()


class Fleet:
    def __init__(self, secret: str) -> None:
        self._secret = secret
        analyst = Analyst(lambda: len(self._mirror.table))
        self.meter = Meter(analyst)
        self.traffic = Traffic(self.meter)
        self._mirror: Mirror = Mirror(self.traffic.see_index, analyst.lose)
        self._siblings = Siblings(lambda: self._pods.values(), analyst)
        self._predictors = Predictors()
        self._pods: dict[tuple[str, str], Pod] = {}
        self._leaving: list[Pod] = []  # no longer listed, and finishing their requests
        self._context_cache = False
        self._silence_seconds = 0.0
        self._turn = 0
        jobs = self._review(), self._sweep(), analyst.run()
        self._tasks = [asyncio.create_task(job) for job in jobs]

    def configure(self, snapshot: Snapshot) -> None:
        """Raises ValueError, and changes nothing, if an address is not valid."""
        pods = {
            (address.name, address.url): self._pods.get((address.name, address.url))
            or Pod(address, self._secret, self._mirror, self._predictors)
            for address in snapshot.pods
        }
        self._mirror.connect(snapshot.redis_url)
        self._siblings.connect(snapshot.redis_url)
        context_cache = bool(snapshot.redis_url)
        for key in self._pods.keys() - pods.keys():
            self._pods[key].unwatch()
            self._leaving.append(self._pods[key])
        for address in snapshot.pods:
            key = address.name, address.url
            pods[key].draining = address.draining
            if key not in self._pods or context_cache != self._context_cache:
                pods[key].watch(context_cache=context_cache)
        self._pods, self._context_cache = pods, context_cache
        self._silence_seconds = snapshot.request_timeout_seconds
        self.traffic.limit(snapshot.max_held_requests)
        self.traffic.review(self._takers(()))

    def close(self) -> None:
        """Ends the requests that are still running, each with an error that says why."""
        for pod in (*self._pods.values(), *self._leaving):
            pod.unwatch()
            pod.upstream.close("the router was stopped before it had finished")
        self._pods = {}
        self.traffic.close()

    def states(self) -> tuple[PodState, ...]:
        return tuple(pod.state() for pod in self._pods.values())

    def problems(self) -> tuple[str, ...]:
        found = (self._mirror.problem, *(pod.problem() for pod in self._pods.values()))
        return tuple(problem for problem in found if problem)

    def predictor(self) -> Predictor | None:
        """Of a pod that is staying, if there is one."""
        pods = sorted(self._pods.values(), key=lambda pod: pod.draining)
        return next((pod.life.predictor for pod in pods if pod.life), None)

    async def predict(self, form: Form | None, body: dict[str, Any], size: int) -> Prompts:
        if not (form and self._context_cache):
            return {None: _NOTHING}
        prompts: Prompts = {}
        for predictor in {pod.life.predictor for pod in self._pods.values() if pod.life}:
            prompts[predictor] = await predictor.predict(form, body, size)
        prompts[None] = Prompt.guess(size)
        return prompts

    def candidates(self, prompts: Prompts, tried: Sequence[Pod]) -> list[Candidate]:
        pods = self._takers(tried)
        if not pods:
            return []
        self._turn += 1
        first = self._turn % len(pods)  # so that ties go round
        pods = pods[first:] + pods[:first]

        by_kind: dict[Kind, Matches] = {}
        candidates = []
        for pod in pods:
            life = pod.life
            if life and (prompt := prompts.get(life.predictor)):
                matches = by_kind.get(life.kind)
                if not matches:
                    matches = by_kind[life.kind] = self._matches(life.kind, prompt)
                match, size = matches.of(life.copy.holdings), life.info.block_size
                candidates.append(
                    Candidate(pod, prompt.tokens, match, prompt.blocks, size, prompt.exact)
                )
            else:
                candidates.append(Candidate(pod, prompts[None].tokens, _MISS, exact=False))
        return candidates

    def _takers(self, tried: Sequence[Pod]) -> list[Pod]:
        willing = [pod for pod in self._pods.values() if not pod.draining and pod not in tried]
        # A pod that is thought to be down is a better bet than none.
        return [pod for pod in willing if pod.healthy] or willing

    def _matches(self, kind: Kind, prompt: Prompt) -> Matches:
        predictor, namespace, host_blocks = kind
        table, size = self._mirror.table, predictor.block_size
        # The engine always computes the last token, and with it the block that it lies in.
        runs = table.runs(prompt.blocks[: (prompt.tokens - 1) // size])
        return Matches(table, runs, self._peer_bits(namespace), host_blocks, size)

    def _peer_bits(self, namespace: str) -> int:
        """The host tiers that can be pulled from. Pods find them through Redis."""
        bits = 0
        if not self._mirror.problem:
            for pod in self._pods.values():
                if (life := pod.life) and life.info.namespace == namespace:
                    bits |= life.copy.holdings.host_bit
        return bits

    async def _review(self) -> None:
        while True:
            await asyncio.sleep(REVIEW_SECONDS)
            for pod in (*self._pods.values(), *self._leaving):
                pod.review(time.monotonic())
                pod.audit()
                pod.upstream.end_silent(self._silence_seconds)
                if pod.hangs and any(other.healthy for other in self._takers((pod,))):
                    pod.upstream.end_movable("it does not answer its health check")
            for pod in [pod for pod in self._leaving if not pod.running]:
                pod.upstream.close("it was removed")
                self._leaving.remove(pod)
            self._siblings.review()
            self.traffic.review(self._takers(()))

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(1)
            for _ in self._mirror.table.sweep():
                await asyncio.sleep(0.001)
