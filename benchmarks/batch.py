"""`keepwarm batch` grouped by shared prefix, against the same command with --keep-order.

The file has shuffled questions about documents that together exceed the pods' caches. Every run
gets new texts, and the sides alternate. The time is the whole command's, and the cached share is
from the engines' counters.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.install import Install, running_install
from benchmarks.pods import SMALL_MODEL, TIER_NAMES, model_folder
from benchmarks.ttft.workloads import QUESTION_WORDS, text

SERVICE = "batch"
DOCUMENT_WORDS, ANSWER_TOKENS = 700, 4
SPEC = {
    "name": SERVICE,
    "model": SMALL_MODEL,
    "replicas": 2,
    "cores_per_pod": 1,
    # Keepwarm would choose twice this host cache. Both are small, so that a run takes seconds.
    "engine": {"max_model_len": 1024, "device_cache": "46MiB"},
    "context_cache": {"capacity": "92MiB"},
}
SIDES = {"Grouped": (), "The file's order": ("--keep-order",)}
_COUNTER_SECONDS = 30


@dataclass(frozen=True)
class Run:
    seconds: float
    prompt_tokens: int
    computed_tokens: int

    @property
    def cached_share(self) -> float:
        return 1 - self.computed_tokens / self.prompt_tokens


def write_requests(path: Path, documents: int, questions: int, shuffle: int) -> None:
    """Files with the same `shuffle` have their questions in the same order, about other texts."""
    fresh = random.Random()
    library = [text(fresh, DOCUMENT_WORDS) for _ in range(documents)]
    asked = library * questions
    random.Random(shuffle).shuffle(asked)
    with path.open("w") as file:
        for number, document in enumerate(asked):
            content = f"{document}\n\nQuestion: {text(fresh, QUESTION_WORDS)}?"
            body = {
                "model": SERVICE,
                "messages": [{"role": "user", "content": content}],
                "max_tokens": ANSWER_TOKENS,
                "ignore_eos": True,
            }
            line = {"custom_id": str(number), "method": "POST", "url": "/v1/chat/completions"}
            print(json.dumps({**line, "body": body}), file=file)


class Bench:
    def __init__(self, install: Install) -> None:
        self._install = install
        install.call("POST", "", SPEC)
        install.wait_until(SERVICE, lambda service: service["status"] == "Running")
        self.endpoint = install.call("GET", f"{SERVICE}/")["endpoint"]
        self.key = install.call("POST", f"{SERVICE}/keys/", {})["key"]

    def send(self, path: Path, *options: str) -> Run:
        before, output = self._counters(), path.with_suffix(".out")
        program = Path(sys.executable).with_name("keepwarm")
        started = time.perf_counter()
        subprocess.run(
            [str(program), "batch", str(path), "--url", self.endpoint, "-o", str(output), *options],
            env=os.environ | {"KEEPWARM_KEY": self.key},
            check=True,
        )
        seconds = time.perf_counter() - started
        answers = [
            json.loads(line)["response"]["body"] for line in output.read_bytes().splitlines()
        ]
        sent = sum(answer["usage"]["prompt_tokens"] for answer in answers)
        deadline = time.monotonic() + _COUNTER_SECONDS
        while sum((after := self._counters()).values()) != sum(before.values()) + sent:
            if time.monotonic() > deadline:
                raise RuntimeError(f"{sent} tokens were sent, but {before} became {after}.")
            time.sleep(0.5)
        return Run(seconds, sent, after["computed"] - before["computed"])

    def _counters(self) -> dict[str, int]:
        totals = self._install.call("GET", f"{SERVICE}/metrics/")["prompt_tokens"]
        return {tier: totals[tier] for tier in TIER_NAMES}


def compare(bench: Bench, folder: Path, documents: int, questions: int, repeats: int) -> None:
    write_requests(folder / "warm-up.jsonl", documents=2, questions=3, shuffle=0)
    bench.send(folder / "warm-up.jsonl")
    runs: dict[str, list[Run]] = {side: [] for side in SIDES}
    for repeat in range(repeats):
        for side in reversed(SIDES) if repeat % 2 else SIDES:
            path = folder / f"{side} {repeat}.jsonl"
            write_requests(path, documents, questions, shuffle=repeat)
            runs[side].append(run := bench.send(path, *SIDES[side]))
            print(f"{side}: {run}", flush=True)
    print(f"\n{documents} documents, {questions} questions each. Median (least to most).")
    print("| Order | Seconds | Prompt tokens cached | Computed |\n|---|---|---|---|")
    for side, each in runs.items():
        seconds = _spread([run.seconds for run in each], ".1f")
        cached = _spread([run.cached_share for run in each], ".1%")
        computed = _spread([run.computed_tokens for run in each], ",.0f")
        print(f"| {side} | {seconds} | {cached} | {computed} |")


def _spread(values: list[float], style: str) -> str:
    return f"{statistics.median(values):{style}} ({min(values):{style}}-{max(values):{style}})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=24)
    parser.add_argument("--questions", type=int, default=4, help="about each document")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    model_folder(SMALL_MODEL)
    with (
        tempfile.TemporaryDirectory() as folder,
        running_install(Path(folder), {"CUDA_VISIBLE_DEVICES": ""}) as install,
    ):
        compare(Bench(install), Path(folder), options.documents, options.questions, options.repeats)


if __name__ == "__main__":
    main()
