"""The figures, and the targets that they meet or miss."""

import itertools
import statistics
from collections import defaultdict
from dataclasses import dataclass, field

KEEPWARM, LITELLM, CEILING = "Keepwarm", "LiteLLM", "Bare Granian"
# Keepwarm parses each of these. It knows a body that has hit before by its digest.
NEW_USERS = "a new user each"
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
        for (size, row), own in itertools.product(rates.items(), (KEEPWARM, NEW_USERS)):
            samples = row[own], row[LITELLM], row[CEILING]
            ours, theirs, ceiling = map(statistics.median, samples)
            cells = [_spread(values, ",.0f") for values in samples]
            cells += [f"{ours / theirs:.0f}, {_verdict(ours >= 10 * theirs)}"]
            cells += [f"{ours / ceiling:.2f}, {_verdict(ours >= ceiling / 2)}"]
            kind = "same bytes" if own == KEEPWARM else f"{NEW_USERS} (Keepwarm only)"
            rows.append([f"{size} KB, {kind}, a {unit}", *cells])
    rows += [[], ["One request at a time, 1 KB unless stated", "ms", "Target"], ["---"] * 3]
    for (measure, target), values in figures.times.items():
        met = target and f"under {target:g}, {_verdict(statistics.median(values) < target)}"
        rows.append([measure, _spread(values, ".2f"), met or ""])
    return "\n".join(f"| {' | '.join(row)} |" if row else "" for row in rows)


def _spread(values: list[float], form: str) -> str:
    middle = f"{statistics.median(values):{form}}"
    return f"{middle} ({min(values):{form}}-{max(values):{form}})" if values[1:] else middle


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"
