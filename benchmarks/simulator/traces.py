"""Public traces, made into arrivals at a chosen rate. Half is for tuning, half for reports."""

import gzip
import hashlib
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec

TRACE_BLOCK_TOKENS = 512
Half = Literal["tune", "report"]

_PODS_A_COPY = 8
_AGENT_BLOCK_TOKENS = 64
_MOST_TOKENS = 131_072
_MOST_PAUSE_SECONDS = 60
_TURNS_A_VISIT = 20
_AGENT_REQUESTS_A_POD = 250


class Arrival(msgspec.Struct, frozen=True, gc=False):
    at: float
    tokens: int
    answer_tokens: int
    blocks: list[bytes]  # the whole ones


class _Turn(msgspec.Struct):
    at: float
    tokens: int
    answer_tokens: int
    ids: list[bytes]

    def arrival(self, at: float, copy: int, block_tokens: int) -> Arrival:
        """Copies share no block."""
        mark, scale = copy.to_bytes(4), block_tokens / TRACE_BLOCK_TOKENS
        blocks = [block + mark for block in self.ids[: self.tokens // TRACE_BLOCK_TOKENS]]
        lengths = (max(1, int(tokens * scale)) for tokens in (self.tokens, self.answer_tokens))
        return Arrival(at, next(lengths), next(lengths), blocks)


def _chain(ids: Sequence[int], group: int) -> list[bytes]:
    """Names for blocks that each stand for `group` of the trace's, and for all before them."""
    names = [b""]
    for start in range(0, len(ids) - group + 1, group):
        content = names[-1] + msgspec.msgpack.encode(ids[start : start + group])
        names.append(hashlib.blake2b(content, digest_size=8).digest())
    return names[1:]


class _ConversationLine(msgspec.Struct):
    timestamp: float
    input_length: int
    output_length: int
    hash_ids: list[int]


class Conversation:
    """Played faster or slower, with a copy for every eight pods so that each has the same share."""

    credit = (
        "Moonshot AI's Mooncake conversation trace (github.com/kvcache-ai/Mooncake, Apache-2.0)"
    )

    def __init__(self, folder: Path, half: Half) -> None:
        content = gzip.decompress((folder / "conversation-30min.jsonl.gz").read_bytes())
        lines = msgspec.json.Decoder(_ConversationLine).decode_lines(content)
        middle = len(lines) // 2
        self._turns = [
            _Turn(line.timestamp, line.input_length, line.output_length, _chain(line.hash_ids, 1))
            for line in (lines[:middle] if half == "tune" else lines[middle:])
        ]

    def arrivals(self, pods: int, rate: float, block_tokens: int) -> list[Arrival]:
        turns, copies = self._turns, max(1, pods // _PODS_A_COPY)
        start, span = turns[0].at, turns[-1].at - turns[0].at + 1
        seconds = len(turns) * copies / rate
        # Each copy begins at another point and wraps round, so that their bursts do not coincide.
        arrivals = [
            turn.arrival(
                ((turn.at - start) / span + copy / copies) % 1 * seconds, copy, block_tokens
            )
            for copy in range(copies)
            for turn in turns
        ]
        return sorted(arrivals, key=lambda arrival: arrival.at)


class _AgentRequest(msgspec.Struct, rename={"tokens": "in"}):
    t: float = 0
    tokens: int = 0
    out: int = 0
    hash_ids: list[int] = []
    requests: list[_AgentRequest] = []


def _conversations(parent: _AgentRequest) -> Iterator[list[_Turn]]:
    group = TRACE_BLOCK_TOKENS // _AGENT_BLOCK_TOKENS
    turns: list[_Turn] = []
    before = 0.0
    for request in parent.requests:
        yield from _conversations(request)
        if 0 < request.tokens <= _MOST_TOKENS:
            at = turns[-1].at + min(max(0, request.t - before), _MOST_PAUSE_SECONDS) if turns else 0
            turns.append(_Turn(at, request.tokens, request.out, _chain(request.hash_ids, group)))
            before = request.t
    if turns:
        yield turns


class Agents:
    """Visits of up to 20 turns begin at random, and keep their own pace whatever the rate.

    Pauses are cut to a minute, and prompts of over 131,072 tokens are left out.
    """

    credit = "recorded coding agents (github.com/callanjfox/kv-cache-tester, Apache-2.0)"

    def __init__(self, folder: Path, half: Half) -> None:
        paths = sorted((folder / "agent-sessions").iterdir())[half == "report" :: 2]
        files = (gzip.decompress(path.read_bytes()) for path in paths)
        self._visits = [
            turns[start : start + _TURNS_A_VISIT]
            for content in files
            for turns in _conversations(msgspec.json.decode(content, type=_AgentRequest))
            for start in range(0, len(turns), _TURNS_A_VISIT)
        ]

    def arrivals(self, pods: int, rate: float, block_tokens: int) -> list[Arrival]:
        chance, count = random.Random(0), pods * _AGENT_REQUESTS_A_POD
        seconds, copy = count / rate, 0
        arrivals: list[Arrival] = []
        while len(arrivals) < count:
            visit, copy = chance.choice(self._visits), copy + 1
            start = chance.random() * seconds - visit[0].at
            # What runs past the end wraps round, so that the rate holds from the first second.
            arrivals += [t.arrival((start + t.at) % seconds, copy, block_tokens) for t in visit]
        return sorted(arrivals, key=lambda arrival: arrival.at)


Trace = Conversation | Agents
TRACES: dict[str, type[Trace]] = {"conversation": Conversation, "agents": Agents}
