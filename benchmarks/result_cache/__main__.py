"""Measures the result cache beside LiteLLM's proxy with its Redis cache, and a bare Granian reply.

Needs wrk, two cores and 2 GB of disk. Each side has the same one core, and the load, Redis and a
static back end have the others. The sides take turns, and the run fails if 2% of the replies do not
come from the tier being measured. Each figure is the median of the repeats, with their range.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
import redis

from benchmarks.pods import SMALL_MODEL, model_folder
from benchmarks.result_cache import disk
from benchmarks.result_cache.load import Requests, many_hits, one_by_one, settle
from benchmarks.result_cache.opponent import install_opponent
from benchmarks.result_cache.report import LITELLM, NEW_USERS, Figures, report
from benchmarks.result_cache.sides import CacheStage, Server
from benchmarks.router_alone.workload import chat

SIZES_KB = (1, 16)
HOT_REQUESTS = 64
TIMED_REQUESTS = 500  # in each repeat
MISS = "fwd=miss"


class Benchmark:
    def __init__(self, folder: Path) -> None:
        model = Path(model_folder(SMALL_MODEL))
        self.figures = Figures()
        self._folder, self._disk = folder, folder / "results"
        self._chats = {size: chat(model, size) for size in SIZES_KB}
        self.stage = CacheStage(folder, model, list(self._chats.values()), pods=1)
        self.stage.use_key(f"sk-{self.stage.key}")  # the form that LiteLLM requires
        self._requests = Requests(self.stage.key)

    def run(self, entries: int, seconds: int, repeats: int) -> None:
        stage = self.stage
        stage.backend()
        others = [stage.litellm(self._folder / "opponent"), stage.granian()]
        redis_url, redis_process = stage.redis_process()
        client = stage.enter_context(redis.Redis.from_url(redis_url))

        sibling, on_disk = stage.replica(redis_url), [self._new() for _ in range(2 * repeats)]
        for requests in on_disk:
            one_by_one(sibling, requests, MISS)
        settle(sibling)
        disk.fill(self._disk, disk.entries_in(client), entries)
        client.flushall()
        ours, uncached = stage.replica(redis_url, self._disk), stage.replica(None)
        for server in others:
            stage.wait_for_answers(server)

        for _ in range(repeats):
            self._time_hits(ours, sibling, on_disk.pop(), entries)
            for size in SIZES_KB:
                self._time_misses(ours, uncached, size)
        for size, sent in self._chats.items():
            self._compare(
                [ours, *others], size, self._requests.new(sent, HOT_REQUESTS), seconds, repeats
            )
        for _ in range(repeats):
            disk.drop_from_page_cache(self._disk)
            times = one_by_one(ours, on_disk.pop(), "detail=disk")
            self._note("Median L3 hit, page cache dropped first", 5, median(times))
        self._freeze(ours, uncached, redis_process)

    def _time_hits(self, ours: Server, sibling: Server, on_disk: list[bytes], entries: int) -> None:
        one_by_one(sibling, requests := self._new(), MISS)
        settle(sibling)
        from_redis = one_by_one(ours, requests, "detail=redis")
        self._note("Median L1 hit", 0.5, median(one_by_one(ours, requests, "detail=memory")))
        self._note("Median L2 hit", 1, median(from_redis))
        from_disk = one_by_one(ours, on_disk, "detail=disk")
        self._note(f"Median L3 hit, {entries:,} entries", 5, median(from_disk))

    def _time_misses(self, ours: Server, uncached: Server, size: int) -> None:
        waits, costs = [], []
        for server, expected in ((uncached, ""), (ours, MISS)):
            requests = self._requests.new(self._chats[size], 4 * TIMED_REQUESTS)
            settle(ours)
            before = server.cpu_seconds()
            waits.append(median(one_by_one(server, requests, expected)))
            settle(server)
            costs.append(1000 * (server.cpu_seconds() - before) / len(requests))
        self._note(f"Median {size} KB request with the cache off", None, waits[0])
        self._note(f"Median added by a {size} KB miss", 0.5, waits[1] - waits[0])
        self._note(
            f"Router CPU added by a {size} KB miss, with its writes", 0.5, costs[1] - costs[0]
        )

    def _compare(
        self, servers: list[Server], size: int, hot: list[bytes], seconds: int, repeats: int
    ) -> None:
        for server in servers:
            for _ in range(2):
                one_by_one(server, hot)
                settle(server)
        turns = [(server.name, server, hot) for server in servers]
        turns.append((NEW_USERS, servers[0], self._requests.from_new_users(hot)))
        for _ in range(repeats):
            for name, server, requests in turns:
                # Or the requests that are under way at the end would be too large a share of its.
                longer = 2 if server.name == LITELLM else 1
                run = many_hits(server, requests, longer * seconds, self._folder)
                self.figures.rates[size][name].append(run.requests / run.seconds)
                self.figures.cpu_rates[size][name].append(run.requests / run.cpu_seconds)
                if size == 1 and server is not servers[0]:
                    times = one_by_one(server, hot, server.hit[0])
                    self._note(f"Median hit of {server.name}", None, median(times))

    def _freeze(self, ours: Server, uncached: Server, redis_process: psutil.Process) -> None:
        usual, times = median(one_by_one(uncached, self._new())), []
        for _ in range(5):
            requests = self._new(50)
            redis_process.suspend()
            times += one_by_one(ours, requests, MISS)
            redis_process.resume()
            time.sleep(0.5)
        self._note("Most added to a miss by a frozen Redis, in 5 freezes", 20, max(times) - usual)
        self._note("Median added to a miss by a frozen Redis", 20, median(times) - usual)

    def _new(self, count: int = TIMED_REQUESTS) -> list[bytes]:
        return self._requests.new(self._chats[1], count)

    def _note(self, measure: str, target_ms: float | None, ms: float) -> None:
        self.figures.times[measure, target_ms].append(ms)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench result_cache", description=__doc__)
    parser.add_argument("--seconds", type=int, default=3, help="of each run (default 3)")
    parser.add_argument("--repeats", type=int, default=3, help="(default 3)")
    parser.add_argument("--entries", type=int, default=10**6, help="on disk (default a million)")
    options = parser.parse_args()
    if options.entries < (least := 2 * options.repeats * TIMED_REQUESTS):
        parser.error(f"--entries must be at least {least:,} for that many repeats.")
    with tempfile.TemporaryDirectory() as name:
        install_opponent(Path(name) / "opponent")
        benchmark = Benchmark(Path(name))
        with benchmark.stage:
            benchmark.run(options.entries, options.seconds, options.repeats)
    print(report(benchmark.figures))


if __name__ == "__main__":
    main()
