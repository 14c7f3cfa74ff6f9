"""Measures the router with 64 pods, 5 million indexed blocks and 2,000 open streams.

The router is the real one, in a process with a core of its own. The pods are a static back end, and
their blocks reach the router through Redis and keep changing. Meanwhile chats of 4 to 128 KB, each
cached but for a new last turn, are sent one at a time, in turn to the router and straight to a pod.

A decision is one call of the dispatcher: looking the prompt's blocks up, matching them for every
pod, picking one and booking its load. Turning the request into blocks comes before, and is given
apart. The stopwatch is put around them by timed_router.py.
"""

import argparse
import http.client
import itertools
import multiprocessing
import random
import re
import resource
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from benchmarks.pods import SMALL_MODEL, model_folder
from benchmarks.router_alone.opponent import HOST
from benchmarks.router_alone.sides import CHAT_PATH, Keepwarm, Stage
from benchmarks.router_alone.workload import NUMBER, Chat, chat
from benchmarks.router_scale import index, streams, timed_router
from benchmarks.router_scale.timed_router import Timings, timings_file
from router.client import RouterUnreachable

PODS = 64
BLOCKS = 5_000_000
STREAMS = 2000
SIZES_KB = (4, 16, 64, 128)
CHATS_OF_A_SIZE = 16
MEAN_PAUSE_SECONDS = 0.004
WAIT_SECONDS = 180


def _wait(condition: Callable[[], object], failure: str) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(failure)
        time.sleep(0.2)


def _in_process(stage: Stage, target: Callable[..., None], *arguments: object) -> Connection:
    """Returns once `target` has said, on the pipe that is its last argument, that it is ready."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=target, args=(*arguments, theirs))
    process.start()
    stage.callback(ours.close)
    stage.callback(process.kill)
    theirs.close()
    _wait(ours.poll, f"{target.__module__} did not get ready.")
    ours.recv()
    return ours


def _indexed_blocks(router: Keepwarm) -> int:
    """In the host tiers, or 0 until every pod is ready."""
    try:
        pods = router.admin.state().pods
    except RouterUnreachable:
        return 0
    return sum(pod.host_blocks for pod in pods) if all(pod.healthy for pod in pods) else 0


def _take_timings(router: Keepwarm, folder: Path) -> Timings:
    path = timings_file(folder)
    path.unlink(missing_ok=True)
    router.process.send_signal(signal.SIGUSR1)
    _wait(path.exists, "The router did not hand over its timings.")
    return msgspec.json.decode(path.read_bytes(), type=Timings)


class Asker:
    def __init__(self, port: int, key: str) -> None:
        self._connection = http.client.HTTPConnection(HOST, port, timeout=WAIT_SECONDS)
        self._headers = {"x-api-key": key}
        self._numbers = itertools.count()

    def ask(self, sent: Chat) -> tuple[float, int]:
        """Seconds until the answer, of one token, is whole; and the tokens expected in caches."""
        body = sent.body.replace(NUMBER, str(next(self._numbers))).encode()
        began = time.perf_counter()
        self._connection.request("POST", CHAT_PATH, body, self._headers)
        reply = self._connection.getresponse()
        answer = reply.read()
        seconds = time.perf_counter() - began
        if not answer.endswith(b"[DONE]\n\n"):
            raise SystemExit(f"A request failed: {answer!r}")
        return seconds, int(reply.headers.get("x-keepwarm-expected-cached-tokens", 0))


def _percentiles(seconds: Sequence[float]) -> tuple[float, float]:
    cuts = statistics.quantiles(seconds, n=100)
    return cuts[49] * 1e6, cuts[98] * 1e6


def measure(stage: Stage, folder: Path, model: Path, seconds: float, chunk_rate: int) -> None:
    chats = [
        chat(model, size, stream=True, max_tokens=1, seed=seed)
        for size, seed in itertools.product(SIZES_KB, range(1, CHATS_OF_A_SIZE + 1))
    ]
    print("Publishing the index.", file=sys.stderr)
    stage.backend(event_seconds=1 / chunk_rate, stream_events=10**9)
    redis_url, incarnations = stage.redis(), [str(port) for port in stage.pod_ports]
    _in_process(stage, index.publish, redis_url, incarnations, BLOCKS, [*map(stage.blocks, chats)])
    print("Loading it into the router.", file=sys.stderr)
    router = stage.router(redis_url, timed_router.__name__)
    _wait(lambda: _indexed_blocks(router) >= BLOCKS, "The router did not load the index.")
    print("Opening the streams.", file=sys.stderr)
    streamed = chat(model, 1, stream=True)
    readers = _in_process(stage, streams.keep_open, router.port, stage.key, streamed, STREAMS)

    print("Measuring.", file=sys.stderr)
    routed, direct = Asker(router.port, stage.key), Asker(stage.pod_ports[0], stage.key)
    for sent in chats:  # the router has seen a chat's earlier turns when it routed them
        routed.ask(sent)
    _take_timings(router, folder)
    readers.send(None)
    readers.recv()
    draw, through, straight, hits = random.Random(0), [], [], 0
    began, cpu_before = time.monotonic(), sum(router.process.cpu_times()[:2])
    while time.monotonic() < began + seconds:
        sent = draw.choice(chats)
        time.sleep(draw.expovariate(1 / MEAN_PAUSE_SECONDS))
        taken, cached = routed.ask(sent)
        through.append(taken)
        hits += cached == len(sent.shared_tokens)
        time.sleep(draw.expovariate(1 / MEAN_PAUSE_SECONDS))
        straight.append(direct.ask(sent)[0])
    readers.send(None)
    chunks, elapsed = readers.recv(), time.monotonic() - began
    busy = (sum(router.process.cpu_times()[:2]) - cpu_before) / elapsed

    running = sum(pod.in_flight for pod in router.admin.state().pods)
    if running < STREAMS or min(chunks) < seconds * chunk_rate / 4:
        raise SystemExit(f"{running} streams are open, and the slowest got {min(chunks)} chunks.")
    if (blocks := _indexed_blocks(router)) < BLOCKS or hits < 0.9 * len(through):
        raise SystemExit(f"{blocks} blocks are indexed, and {hits} of {len(through)} chats hit.")
    status = Path(f"/proc/{router.process.pid}/status").read_text()
    memory = {name: int(kib) // 1024 for name, kib in re.findall(r"(Vm\w+):\s*(\d+)", status)}
    print(f"{PODS} pods, {blocks:,} host blocks and {running:,} streams.")
    print(f"{sum(chunks) / elapsed:,.0f} chunks a second; the router was {busy:.0%} busy.")
    lengths = [len(sent.tokens) for sent in chats]
    print(f"{len(through):,} chats of {min(lengths):,} to {max(lengths):,} tokens; {hits:,} hit.")
    print(f"Resident memory: {memory['VmRSS']} MiB, and {memory['VmHWM']} MiB at most.\n")
    _print_table(_take_timings(router, folder), through, straight)


def _print_table(timings: Timings, through: list[float], straight: list[float]) -> None:
    rows = {}
    for label, samples in sorted(timings.items()):
        clock, processor = zip(*samples, strict=True)
        rows[label] = _percentiles(clock)
        rows[f"{label}, processor time"] = _percentiles(processor)
    ours = rows["A whole request through the router"] = _percentiles(through)
    bare = rows["The same, straight to a pod"] = _percentiles(straight)
    rows["Added by the router"] = ours[0] - bare[0], ours[1] - bare[1]
    print("| | p50, µs | p99, µs |\n|---|---|---|")
    for label, (median, high) in rows.items():
        print(f"| {label} | {median:,.0f} | {high:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench router_scale", description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="of measuring (default 20)")
    parser.add_argument(
        "--chunk-rate", type=int, default=10, help="of each stream, a second (default 10)"
    )
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    model = Path(model_folder(SMALL_MODEL))
    with (
        tempfile.TemporaryDirectory() as name,
        Stage(Path(name), model, [chat(model, 1)], PODS) as stage,
    ):
        measure(stage, Path(name), model, options.seconds, options.chunk_rate)


if __name__ == "__main__":
    main()
