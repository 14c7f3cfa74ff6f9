"""The other sides: vllm-router, under one of its policies, in front of vLLM."""

import asyncio
import contextlib
import itertools
import os
import random
from pathlib import Path

import httpx2

from benchmarks.pods import SMALL_MODEL, model_folder
from benchmarks.router_alone.opponent import VllmRouter, install_opponent
from benchmarks.ttft import setting
from benchmarks.ttft.load import Load
from benchmarks.ttft.programs import BenchmarkError, Program
from benchmarks.ttft.vllm_pod import CHAT_PATH, Features, VllmPod, pod_config
from benchmarks.ttft.workloads import Request, text

KV_AWARE, CACHE_AWARE, ROUND_ROBIN = "kv_aware", "cache_aware", "round_robin"
# cache_aware before pods with vLLM's own step scheduler, as people run it without Keepwarm.
STOCK = "cache_aware_stock"

# Where its defaults do not suit two pods on CPUs.
_TUNING: dict[str, list[object]] = {
    # A block loads from the host cache in under a hundredth of the time that computing it takes.
    KV_AWARE: ["--kv-penalty-host", 0.99],
    # By default it ignores load until one pod has 64 requests more than another.
    CACHE_AWARE: ["--balance-abs-threshold", 4],
    ROUND_ROBIN: [],
}
_PROBE_WORDS = 200  # several blocks


class Opponent:
    def __init__(self, stack: contextlib.ExitStack, folder: Path, side: str) -> None:
        policy = CACHE_AWARE if side == STOCK else side
        self._features = Features(
            host_cache=side != ROUND_ROBIN,
            events=side == KV_AWARE,
            shortest_first=side not in (STOCK, ROUND_ROBIN),
        )
        self._stack, self._folder, self._policy = stack, folder, policy
        self._model, self._numbers = model_folder(SMALL_MODEL), itertools.count(1)
        self._http = stack.enter_context(httpx2.Client(timeout=60, trust_env=False))
        self._pods = [self._start_pod(core) for core in sorted(os.sched_getaffinity(0))]
        install_opponent(folder / "opponent")
        for pod in self._pods:
            pod.wait_until_warm()
        self._router = VllmRouter(folder / "opponent", policy, [pod.url for pod in self._pods])
        flags = ["--worker-startup-check-interval", 1, *_TUNING[policy]]
        program = Program([*self._router.command, *flags], folder / "vllm-router.log", {})
        stack.callback(program.stop)
        program.wait_for("start", lambda: self._http.get(f"{self._router.url}/health").is_success)
        self.endpoint = setting.Endpoint(self._router.url + CHAT_PATH, key="")

    def restart(self) -> list[list[int]]:
        """Each new pod is ready and in the router before an old one is taken out and drained."""
        for place, old in enumerate(self._pods):
            new = self._pods[place] = self._start_pod(old.core)
            new.wait_until_warm()
            for route, pod in (("add_worker", new), ("remove_worker", old)):
                url = f"{self._router.url}/{route}"
                self._http.post(url, params={"url": pod.url}).raise_for_status()
            old.wait_until_idle()
            old.stop()
        return [[pod.core] for pod in self._pods]

    def check(self) -> None:
        """A router that is set up wrongly routes blind, and says nothing."""
        if self._policy == ROUND_ROBIN:
            return
        for pod in self._pods:
            # kv_aware must find what it did not send itself. cache_aware knows only what it sent.
            exact = self._policy == KV_AWARE
            first = setting.Endpoint(pod.url + CHAT_PATH, key="") if exact else self.endpoint
            prompt, hits = text(random.Random(), _PROBE_WORDS), self._router.hits(self._http)
            _cached_tokens(first, prompt)
            found = all(_cached_tokens(self.endpoint, f"{prompt} {n}") for n in range(setting.PODS))
            if not found or self._router.hits(self._http) == hits:
                raise BenchmarkError(f"{self._policy} does not route by cache.")

    def _start_pod(self, core: int) -> VllmPod:
        config = pod_config(f"vllm-{next(self._numbers)}", core, self._model)
        pod = VllmPod(config, self._folder, self._features)
        self._stack.callback(pod.stop)
        return pod


def _cached_tokens(endpoint: setting.Endpoint, prompt: str) -> int:
    (reply,) = asyncio.run(Load(endpoint).closed_loop([Request((prompt,), 2, returning=False)], 1))
    if reply.error:
        raise BenchmarkError(f"{endpoint.url} failed a request. {reply.error}")
    return reply.cached_tokens
