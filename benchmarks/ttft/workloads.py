"""The five workloads, as pure functions of a seed. Every side gets the very same requests.

Lengths are in words, each of which is one token. Arrivals are random (Poisson, with their number
fixed), and the mix of requests is drawn evenly, so that a short run has the mix of a long one.
"""

import bisect
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

DOCUMENT_WORDS = (1000, 2000)
QUESTION_WORDS = 24
SHORT_ANSWER_TOKENS = 16

LIBRARY = 200  # documents
SKEW = 1.2  # Zipf's exponent
KNOWN_DOCUMENTS = 12  # the most popular, which are sent before the clock starts

CONVERSATIONS = 14  # under way at any time
TURNS = 8
OPENING_WORDS = (500, 1100)
TURN_WORDS = (60, 200)
CHAT_ANSWER_TOKENS = 32

BURST_REQUESTS = 6
BURST_SECONDS = 2

CONTROL_WORDS = (250, 1250)

_STRATA = 10
_WORDS = """
    the of and to in is was for on that with as by at from it an be this which or are have not but
    they one all were we when there can more if no out so said what up its about into than them
    only other new some could time these two may then do first any my now such like our over even
    most made after also did many before must through back years where much your way well down
    should because each just those people how too little state good very make world still own see
    work long get here between both life being under never day same another know while last might
    great old year off come since against go came right used take three water house light city
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Request:
    turns: tuple[str, ...]  # the user's and the assistant's by turns, ending with the user's
    answer_tokens: int
    returning: bool  # whether its document or its earlier turns were sent before


@dataclass(frozen=True)
class Traffic:
    requests: Iterator[Request]  # without end
    warm_up: Sequence[Request] = ()
    together: int = 1  # so many arrive within BURST_SECONDS


def text(draw: random.Random, words: int) -> str:
    return " ".join(draw.choices(_WORDS, k=words))


def _fractions(draw: random.Random) -> Iterator[float]:
    """Uniform from 0 to 1, with one in each tenth in every ten."""
    while True:
        for stratum in draw.sample(range(_STRATA), _STRATA):
            yield (stratum + draw.random()) / _STRATA


def _texts(draw: random.Random, words: tuple[int, int]) -> Iterator[str]:
    least, most = words
    return (text(draw, round(least + part * (most - least))) for part in _fractions(draw))


def _question(draw: random.Random, document: str, *, returning: bool) -> Request:
    turn = f"{document}\n\nQuestion: {text(draw, QUESTION_WORDS)}?"
    return Request((turn,), SHORT_ANSWER_TOKENS, returning)


def chat(draw: random.Random) -> Traffic:
    """The earlier answers are scripted, so that no prompt depends on what a side has answered."""
    openings, follow_ups = _texts(draw, OPENING_WORDS), _texts(draw, TURN_WORDS)

    def continued(turns: tuple[str, ...]) -> tuple[str, ...]:
        return *turns, text(draw, CHAT_ANSWER_TOKENS), next(follow_ups)

    under_way = []
    for number in range(CONVERSATIONS):
        turns: tuple[str, ...] = (next(openings),)
        for _ in range(number * TURNS // CONVERSATIONS):
            turns = continued(turns)
        under_way.append(turns)
    draw.shuffle(under_way)

    def requests() -> Iterator[Request]:
        while True:
            # Those who spoke last are still reading their answers.
            turns = under_way.pop(draw.randrange(CONVERSATIONS // 3))
            goes_on = len(turns) // 2 + 1 < TURNS
            under_way.append(continued(turns) if goes_on else (next(openings),))
            yield Request(under_way[-1], CHAT_ANSWER_TOKENS, returning=goes_on)

    return Traffic(requests(), [Request(turns, 1, returning=False) for turns in under_way])


def documents(draw: random.Random) -> Traffic:
    library = list(itertools.islice(_texts(draw, DOCUMENT_WORDS), LIBRARY))
    popularity = list(itertools.accumulate((rank + 1) ** -SKEW for rank in range(LIBRARY)))
    sent = set(range(KNOWN_DOCUMENTS))

    def requests() -> Iterator[Request]:
        for part in _fractions(draw):
            rank = bisect.bisect(popularity, part * popularity[-1])
            returning = rank in sent
            sent.add(rank)
            yield _question(draw, library[rank], returning=returning)

    known = reversed(library[:KNOWN_DOCUMENTS])
    return Traffic(requests(), [_question(draw, each, returning=False) for each in known])


def bursts(draw: random.Random) -> Traffic:
    requests = (
        _question(draw, document, returning=number > 0)
        for document in _texts(draw, DOCUMENT_WORDS)
        for number in range(BURST_REQUESTS)
    )
    return Traffic(requests, together=BURST_REQUESTS)


def control(draw: random.Random) -> Traffic:
    return Traffic(_question(draw, each, returning=False) for each in _texts(draw, CONTROL_WORDS))


RESTART = "restart"
CONTROL = "control"
WORKLOADS: dict[str, Callable[[random.Random], Traffic]] = {
    "chat": chat,
    "documents": documents,
    "bursts": bursts,
    CONTROL: control,
    RESTART: documents,
}


def traffic(workload: str, seed: int) -> Traffic:
    """No two workloads or seeds share a text, so what a run leaves in the caches is of no use."""
    return WORKLOADS[workload](random.Random(f"{workload} {seed}"))


def arrivals(workload: str, seed: int, rate: float, seconds: float, together: int) -> list[float]:
    """Seconds from the start, in the order of the requests."""
    draw = random.Random(f"arrivals {workload} {seed}")
    groups = max(1, round(rate * seconds / together))
    times = []
    for start in sorted(draw.uniform(0, seconds) for _ in range(groups)):
        followers = sorted(draw.uniform(0, BURST_SECONDS) for _ in range(together - 1))
        times += [start + delay for delay in (0, *followers)]
    return times


def turns(
    times: Sequence[float], seconds: float, together: int
) -> Iterator[tuple[float, list[float]]]:
    """Cuts arrivals into turns, but never within a burst: each start, and the times from it."""
    groups = zip(*[iter(times)] * together, strict=True)
    for start, own in itertools.groupby(groups, lambda group: group[0] // seconds * seconds):
        yield start, [time - start for group in own for time in group]
