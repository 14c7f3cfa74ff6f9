"""What is measured, and its tables in Markdown."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby


@dataclass(frozen=True)
class Figure:
    group: str
    name: str
    value: float
    aim: float
    unit: str
    note: str = ""

    @classmethod
    def timed(
        cls, group: str, name: str, seconds: Iterable[float], aim: float, note: str = ""
    ) -> Figure:
        return cls(group, name, statistics.median(seconds) * 1000, aim * 1000, "ms", note)

    @property
    def gap(self) -> float:
        return self.value / self.aim


def by_gap(figures: Iterable[Figure], most: int) -> Iterator[str]:
    yield "| Share of its aim | Group | What | Measured | |"
    yield "|---|---|---|---|---|"
    for each in sorted(figures, key=lambda each: -each.gap)[:most]:
        measured = f"{each.value:,.1f} {each.unit}"
        yield f"| {each.gap:.0%} | {each.group} | {each.name} | {measured} | {each.note} |"


def by_group(figures: Iterable[Figure]) -> Iterator[str]:
    yield "| Group | Cases | Aim | Median | Worst | The worst | Missed |"
    yield "|---|---|---|---|---|---|---|"
    for group, found in groupby(sorted(figures, key=lambda f: f.group), lambda f: f.group):
        cases = list(found)
        worst = max(cases, key=lambda each: each.gap)
        median = statistics.median(each.value for each in cases)
        yield (
            f"| {group} | {len(cases)} | {worst.aim:,.0f} {worst.unit} | {median:,.1f} "
            f"| {worst.value:,.1f} | {worst.name} | {sum(each.gap > 1 for each in cases)} |"
        )
