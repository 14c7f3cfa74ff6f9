"""Judges Keepwarm's runs against the opponent's, by the medians of the repeats that both have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from benchmarks.ttft.figures import Figures, figures, median, ratio, was_foreseen
from benchmarks.ttft.plan import KEEPWARM, OPPONENT
from benchmarks.ttft.results import Run
from benchmarks.ttft.workloads import CONTROL, RESTART, WORKLOADS

WITH_REUSE = tuple(workload for workload in WORKLOADS if workload != CONTROL)
# The control is steady too, but a router that expected nothing would pass on it.
STEADY = ("chat", "documents")
TOLERANCE = 0.1

_GUARDED = {"p90": "p90 TTFT", "between_tokens": "Time between tokens", "throughput": "Throughput"}


@dataclass(frozen=True)
class Target:
    measure: str
    goal: str
    found: str
    verdict: Literal["met", "missed", "not run"]


@dataclass(frozen=True)
class _Match:
    """Both sides' runs of one workload."""

    ours: list[Figures]
    theirs: list[Figures]

    def share(self, figure: str) -> float:
        """Keepwarm's median over the opponent's."""
        ours, theirs = ([getattr(run, figure) for run in side] for side in (self.ours, self.theirs))
        return ratio(median(ours), median(theirs))


def targets(runs: Sequence[Run]) -> list[Target]:
    matches = {workload: _match(runs, workload) for workload in WORKLOADS}

    def judged(measure: str, goal: str, found: str, met: bool, on: Sequence[str]) -> Target:
        if missing := [workload for workload in on if not matches[workload].ours]:
            partly = f"{found} without {', '.join(missing)}" if len(missing) < len(on) else ""
            return Target(measure, goal, partly, "not run")
        # Or a side could win by refusing its slowest requests.
        if failed := sum(run.failed for workload in on for run in matches[workload].ours):
            return Target(measure, goal, f"{found}, with {failed} failed", "missed")
        return Target(measure, goal, found, "met" if met else "missed")

    gains = {w: 1 / matches[w].share("returning_mean") for w in WITH_REUSE if matches[w].ours}
    overall = math.prod(gains.values()) ** ratio(1, len(gains))
    returning, restart = "Mean TTFT of returning requests", gains.get(RESTART, math.nan)
    found = [
        judged(
            f"{returning}, geometric mean", "2x lower", f"{overall:.2f}x", overall >= 2, WITH_REUSE
        ),
        judged(f"{returning}, {RESTART}", "5x lower", f"{restart:.2f}x", restart >= 5, [RESTART]),
    ]
    for workload in WITH_REUSE:
        share = matches[workload].share("mean")
        measure = f"Mean TTFT of all requests, {workload}"
        found.append(judged(measure, "lower", f"{share - 1:+.1%}", share < 1, [workload]))
    for figure, label in _GUARDED.items():
        for workload, match in matches.items():
            change = match.share(figure) - 1
            met = (-change if figure == "throughput" else change) <= TOLERANCE
            goal = f"at most {TOLERANCE:.0%} worse"
            found.append(judged(f"{label}, {workload}", goal, f"{change:+.1%}", met, [workload]))
    replies = [
        reply
        for run in runs
        if run.side == KEEPWARM and run.workload in STEADY
        for reply in run.replies
    ]
    right = sum(map(was_foreseen, replies))
    share = ratio(right, len(replies))
    measure = f"Expected cached tokens within a block of the engine's, {' and '.join(STEADY)}"
    counted = f"{share:.1%} ({right} of {len(replies)})"
    return [*found, judged(measure, "99% of requests", counted, share >= 0.99, STEADY)]


def _match(runs: Sequence[Run], workload: str) -> _Match:
    ours, theirs = (
        {(r.repeat, r.rate): figures(r) for r in runs if (r.side, r.workload) == (side, workload)}
        for side in (KEEPWARM, OPPONENT)
    )
    # The same seed and rate give the same requests at the same times.
    repeats = ours.keys() & theirs.keys()
    return _Match([ours[repeat] for repeat in repeats], [theirs[repeat] for repeat in repeats])
