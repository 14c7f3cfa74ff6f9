"""The figures, and the targets that they meet or miss."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field

KEEPWARM, LITELLM, CEILING = "Keepwarm", "LiteLLM", "Bare Granian"
Samples = dict[str, list[float]]


@dataclass
class Figures:
    # By the request's size in KB, then by side.
    rates: dict[int, Samples] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )
    cpu_rates: dict[int, Samples] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )
    # By measure: its target in milliseconds, if it has one, and its value in each repeat.
    times: dict[tuple[str, float | None], list[float]] = field(
        default_factory=lambda: defaultdict(list)
    )


def report(figures: Figures) -> str:
    sides = KEEPWARM, LITELLM, CEILING
    rows = [["L1 hits", *sides, "x LiteLLM (target 10)", "x Granian (target 0.5)"], ["---"] * 6]
    for unit, rates in (("second", figures.rates), ("CPU second", figures.cpu_rates)):
        for size, row in rates.items():
            ours, theirs, ceiling = (statistics.median(row[side]) for side in sides)
            cells = [_spread(row[side], ",.0f") for side in sides]
            cells += [f"{ours / theirs:.0f}, {_verdict(ours >= 10 * theirs)}"]
            cells += [f"{ours / ceiling:.2f}, {_verdict(ours >= ceiling / 2)}"]
            rows.append([f"{size} KB, a {unit}", *cells])
    rows += [[], ["One 1 KB request at a time", "ms", "Target"], ["---"] * 3]
    for (measure, target), values in figures.times.items():
        met = target and f"under {target:g}, {_verdict(statistics.median(values) < target)}"
        rows.append([measure, _spread(values, ".2f"), met or ""])
    return "\n".join(f"| {' | '.join(row)} |" if row else "" for row in rows)


def _spread(values: list[float], form: str) -> str:
    middle = f"{statistics.median(values):{form}}"
    return f"{middle} ({min(values):{form}}-{max(values):{form}})" if values[1:] else middle


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"
