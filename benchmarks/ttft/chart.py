"""The headline figure of each workload, as SVG."""

from collections.abc import Iterator, Sequence

from benchmarks.ttft.figures import figures, median
from benchmarks.ttft.plan import KEEPWARM, OPPONENT
from benchmarks.ttft.results import Run
from benchmarks.ttft.targets import WITH_REUSE

_SIDES = {KEEPWARM: ("Keepwarm", "#d9480f"), OPPONENT: ("vllm-router", "#adb5bd")}
_WIDTH, _TOP, _ROW, _GAP = 720, 64, 22, 16
_BARS_FROM, _LONGEST_BAR = 190, 440


def chart(runs: Sequence[Run]) -> str:
    means = {
        (workload, side): found
        for workload in WITH_REUSE
        for side in _SIDES
        if (found := _returning_means(runs, workload, side))
    }
    scale = _LONGEST_BAR / max(map(max, means.values()), default=1)
    parts = [
        _text(16, 24, "Seconds to the first token, for prompts that were sent before", bold=True),
        _text(16, 44, "The mean of a run. Bars are the median of the runs, and lines their range."),
    ]
    y = _TOP
    for workload in dict.fromkeys(workload for workload, _ in means):
        parts.append(_text(16, y + 14, workload.capitalize(), bold=True))
        for side in _SIDES:
            if found := means.get((workload, side), []):
                parts += _bar(side, found, y, scale)
                y += _ROW
        y += _GAP
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y}" '
        'font-family="sans-serif" font-size="13">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _returning_means(runs: Sequence[Run], workload: str, side: str) -> list[float]:
    found = (figures(run) for run in runs if (run.workload, run.side) == (workload, side))
    return [each.returning_mean for each in found if each.returning_mean > 0]


def _bar(side: str, seconds: Sequence[float], y: int, scale: float) -> Iterator[str]:
    name, colour = _SIDES[side]
    middle = median(seconds)
    least, most = (round(_BARS_FROM + end * scale) for end in (min(seconds), max(seconds)))
    yield _text(106, y + 14, name)
    width = round(middle * scale)
    yield f'<rect x="{_BARS_FROM}" y="{y}" width="{width}" height="18" fill="{colour}"/>'
    yield f'<path d="M{least} {y + 9}H{most}" stroke="black"/>'
    yield _text(most + 8, y + 14, f"{middle:.2f}")


def _text(x: int, y: int, words: str, *, bold: bool = False) -> str:
    return f'<text x="{x}" y="{y}" font-weight="{"bold" if bold else "normal"}">{words}</text>'
