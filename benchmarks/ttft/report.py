"""The results as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple

from benchmarks.ttft.figures import figures, median, was_foreseen
from benchmarks.ttft.plan import KEEPWARM, OPPONENT, SIDES
from benchmarks.ttft.results import Run
from benchmarks.ttft.setting import LOAD
from benchmarks.ttft.targets import targets
from benchmarks.ttft.workloads import WORKLOADS

_COLUMNS = {
    "returning_mean": ("Returning, mean", ".2f"),
    "returning_median": ("Returning, median", ".2f"),
    "mean": ("All, mean", ".2f"),
    "p90": ("All, p90", ".2f"),
    "between_tokens": ("Between tokens", ".3f"),
    "throughput": ("Tokens a second", ".1f"),
    "cached_share": ("Cached", ".0%"),
}


def report(runs: Sequence[Run]) -> str:
    groups = [
        group
        for workload in WORKLOADS
        for side in SIDES
        if (group := [run for run in runs if (run.workload, run.side) == (workload, side)])
    ]
    labels = [label for label, _ in _COLUMNS.values()]
    header = ["Workload", "Side", "Runs", "Rate", "Requests", "Failed", *labels, "Foreseen"]
    parts = [
        "# Time to first token",
        "Times are seconds, and each figure is the median of the runs, with their range. The rate "
        f"is requests a second: {LOAD:.0%} of what {OPPONENT} sustained. A returning request is "
        "one whose prefix was sent before. It is foreseen if the router expected the engine's "
        "count of cached tokens to within a block.",
        _table(header, map(_row, groups)),
        *(_restart(run) for group in groups for run in group if run.restart),
        f"## Targets, against {OPPONENT}",
        _table(["Measure", "Target", "Keepwarm", ""], map(astuple, targets(runs))),
    ]
    return "\n\n".join(parts) + "\n"


def _row(runs: Sequence[Run]) -> list[object]:
    first, measured = runs[0], [figures(run) for run in runs]
    requests = sum(each.requests for each in measured)
    foreseen = sum(was_foreseen(reply) for run in runs for reply in run.replies)
    return [
        *(first.workload, first.side, f"{len(runs)} × {first.seconds} s", f"{first.rate:.2f}"),
        *(requests, sum(each.failed for each in measured)),
        *(
            _spread([getattr(each, figure) for each in measured], style)
            for figure, (_, style) in _COLUMNS.items()
        ),
        f"{foreseen / requests:.1%}" if first.side == KEEPWARM else "",
    ]


def _spread(values: Sequence[float], style: str) -> str:
    middle = format(median(values), style)
    if middle.startswith("nan"):
        return ""
    return f"{middle} ({min(values):{style}}-{max(values):{style}})" if values[1:] else middle


def _restart(run: Run) -> str:
    assert run.restart
    began, ended = run.restart.began, run.restart.ended
    late = ", after the traffic had ended" if ended > run.seconds else ""
    return (
        f"Restart {run.repeat} of {run.side} ran from {began:.0f} s to {ended:.0f} s{late}, and "
        f"left its pods on cores {' and '.join(map(str, run.restart.cores))}."
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)
