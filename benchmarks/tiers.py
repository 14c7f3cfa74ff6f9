"""Time to first token when a prompt is computed, and when each tier of the cache has it.

Starts Redis and two pods. On a CPU each pod gets half the cores. With `--device cuda` both share
the first GPU. They run eagerly, since two compiled engines differ in rounding even with no cache.
"""

import argparse
import contextlib
import json
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.pods import (
    SMALL_MODEL,
    Answer,
    Pod,
    model_folder,
    own_address,
    random_prompt,
    running,
)
from inference.config.command import BLOCK_TOKENS
from inference.config.pod import ContextCacheConfig, PodConfig

TIERS = ("computed", "device", "host", "peer")


def measure(holder: Pod, other: Pod, tokens: int, filler: list[int]) -> dict[str, Answer]:
    """One new prompt through every tier. `filler` is long enough to empty the device cache."""
    prompt = random_prompt(tokens)
    answers = {"computed": holder.ask(prompt)}
    holder.wait_until_shared(prompt)
    answers["device"] = holder.ask(prompt)
    answers["peer"] = other.ask(prompt)
    holder.ask(filler)
    answers["host"] = holder.ask(prompt)
    return answers


def check(answers: dict[str, Answer], tokens: int, block: int) -> None:
    cached = (tokens - 1) // block * block
    for tier, answer in answers.items():
        expected = {tier: cached, "computed": tokens - cached} if tier != "computed" else None
        if answer.tokens_from != (expected or {"computed": tokens}):
            sys.exit(f"{tokens} tokens meant to be {tier} were {answer.tokens_from}.")
        if expected and answer.logprobs != answers["device"].logprobs:
            sys.exit(f"At {tokens} tokens, the {tier} tier's logprobs are not the device tier's.")


def report(holder: Pod, other: Pod, lengths: list[int], repeats: int) -> None:
    block = BLOCK_TOKENS[holder.config.device]
    filler = random_prompt(holder.config.max_model_len - 8)
    # Also lets each pod do what it does only once, and learn how fast it computes.
    holder.ask(filler)
    other.ask(random_prompt(min(lengths)))
    print(f"Milliseconds to the first token: median (least to most) of {repeats}\n")
    print("| Tokens |", " | ".join(TIERS), "| computed / peer |")
    print("|---" * (len(TIERS) + 2) + "|")
    for tokens in lengths:
        times: dict[str, list[float]] = {tier: [] for tier in TIERS}
        declined = 0
        for _ in range(repeats):
            answers = measure(holder, other, tokens, filler)
            # A pod computes what it has measured to be slower to pull. That is still its time.
            if answers["peer"].tokens_from == {"computed": tokens}:
                declined += 1
                check({tier: a for tier, a in answers.items() if tier != "peer"}, tokens, block)
            else:
                check(answers, tokens, block)
            for tier, answer in answers.items():
                times[tier].append(answer.first_token_seconds * 1000)
        cells = [f"{statistics.median(t):.0f} ({min(t):.0f}-{max(t):.0f})" for t in times.values()]
        gain = statistics.median(times["computed"]) / statistics.median(times["peer"])
        note = f", {declined} not pulled" if declined else ""
        print(f"| {tokens} |", " | ".join(cells), f"| {gain:.1f}{note} |", flush=True)
    print("\nThe engines' counters confirm each tier, and all tiers gave the same logprobs.")


def pod_configs(options: argparse.Namespace, redis_url: str) -> Iterator[PodConfig]:
    folder = model_folder(options.model)
    shape = json.loads(Path(folder, "config.json").read_text())
    head_size = shape.get("head_dim") or shape["hidden_size"] // shape["num_attention_heads"]
    token_bytes = 2 * 2 * shape["num_hidden_layers"] * shape["num_key_value_heads"] * head_size
    block = BLOCK_TOKENS[options.device]
    longest = (max(options.tokens) // block + 2) * block
    cores = sorted(os.sched_getaffinity(0))
    halves = cores[: len(cores) // 2] or cores, cores[len(cores) // 2 :]
    secret = secrets.token_urlsafe()
    for number, half in enumerate(halves):
        host, port, peer_port = own_address()
        yield PodConfig(
            name=f"pod-{number}",
            host=host,
            port=port,
            secret=secret,
            model_path=folder,
            served_names=("model",),
            weights_id="benchmark",
            device=options.device,
            cores=tuple(half) if options.device == "cpu" else (),
            dtype="bfloat16",
            max_model_len=longest,
            device_cache_bytes=(longest + block) * token_bytes,
            args=("--enforce-eager",),
            context_cache=ContextCacheConfig(
                capacity_bytes=3 * longest * token_bytes,  # the filler, a prompt and the last one
                eviction="lru",
                redis_url=redis_url,
                peer_port=peer_port,
            ),
        )


@contextlib.contextmanager
def running_redis() -> Iterator[str]:
    host, port, _ = own_address()
    password = secrets.token_hex()
    settings = f'bind {host}\nport {port}\nsave ""\nrequirepass {password}\n'
    command = [os.environ["KEEPWARM_REDIS_SERVER"], "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as server:
        assert server.stdin
        server.stdin.write(settings.encode())
        server.stdin.close()
        try:
            yield f"redis://:{password}@{host}:{port}"
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default=SMALL_MODEL, help="a hub id or a folder")
    parser.add_argument("--device", choices=BLOCK_TOKENS, default="cpu")
    parser.add_argument("--tokens", type=int, nargs="+", default=[4000], help="prompt lengths")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if min(options.tokens) <= BLOCK_TOKENS[options.device]:
        parser.error(f"only prompts of more than {BLOCK_TOKENS[options.device]} tokens are cached")
    with (
        tempfile.TemporaryDirectory() as folder,
        running_redis() as redis_url,
        running(list(pod_configs(options, redis_url)), Path(folder)) as (holder, other),
    ):
        report(holder, other, options.tokens, options.repeats)


if __name__ == "__main__":
    main()
