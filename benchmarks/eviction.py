"""Replays the public traces through one cache under each eviction policy, and prints hit rates."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks.simulator.eviction import Conversations, Eviction, Lru
from benchmarks.simulator.traces import TRACE_BLOCK_TOKENS, Agents, Arrival, Conversation, Half

MILLIONS_OF_TOKENS = (1, 2, 4, 8, 16)
_AGENT_PODS, _AGENT_RATE = 8, 1.85  # the simulator's 2,000 requests, at its rate for eight pods


def hit_rate(cache: Eviction, arrivals: Sequence[Arrival]) -> float:
    """The share of prompt tokens that were held, counted up to each prompt's first gap."""
    hits = 0
    for arrival in arrivals:
        added = set(cache.use(arrival.blocks)[0])
        cache.end(arrival.blocks)
        gaps = (place for place, block in enumerate(arrival.blocks) if block in added)
        hits += next(gaps, len(arrival.blocks))
    return hits * TRACE_BLOCK_TOKENS / sum(arrival.tokens for arrival in arrivals)


def _replays(folder: Path, half: Half) -> dict[str, list[Arrival]]:
    halves: tuple[Half, Half] = ("tune", "report")
    chats = {h: Conversation(folder, h).arrivals(1, 1, TRACE_BLOCK_TOKENS) for h in halves}
    agents = Agents(folder, half).arrivals(_AGENT_PODS, _AGENT_RATE, TRACE_BLOCK_TOKENS)
    replays = {f"Conversation, {half} half": chats[half], f"Agents, {half} half": agents}
    if half == "report":
        replays["Conversation, whole"] = chats["tune"] + chats["report"]
    return replays


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench eviction", description=__doc__)
    parser.add_argument(
        "traces", type=Path, help="the folder of conversation-30min.jsonl.gz and agent-sessions/"
    )
    parser.add_argument("--half", choices=("tune", "report"), default="report")
    options = parser.parse_args()
    try:
        replays = _replays(options.traces, options.half)
    except OSError as error:
        parser.error(f"cannot read the traces: {error}")
    print(f"Simulated, on {Conversation.credit} and {Agents.credit}.\n")
    print("| Trace | Policy |", " | ".join(f"{size}M" for size in MILLIONS_OF_TOKENS), "|")
    print("|---" * (2 + len(MILLIONS_OF_TOKENS)) + "|")
    capacities = [size * 10**6 // TRACE_BLOCK_TOKENS for size in MILLIONS_OF_TOKENS]
    for name, arrivals in replays.items():
        lru = [hit_rate(Lru(blocks), arrivals) for blocks in capacities]
        ours = [hit_rate(Conversations(n, TRACE_BLOCK_TOKENS), arrivals) for n in capacities]
        cells = (f"{new:.3f} ({new / old:.3f}x)" for new, old in zip(ours, lru, strict=True))
        print(f"| {name} | `lru` |", " | ".join(f"{rate:.3f}" for rate in lru), "|")
        print("| | `conversation` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
