"""What one series counted in a window, step by step."""

from dataclasses import dataclass
from datetime import UTC, datetime

from deployments.history.counts import NOTHING, Counts
from deployments.history.store import Subject
from deployments.history.windows import Window
from deployments.models import Mark, Series

_READING_SECONDS = 4  # the first reading in a step brings what was counted in about as long


@dataclass(frozen=True)
class Point:
    start: int
    seconds: int  # the last step has not had all of its own
    counts: Counts

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.start, UTC)

    @property
    def waiting_in_routers(self) -> float:
        """Requests, on average: each that waits adds a second a second."""
        return self.counts.held_seconds / self.seconds

    @property
    def waiting_in_pods(self) -> float:
        return self.counts.queued_seconds / self.seconds


@dataclass(frozen=True)
class Timeline:
    window: Window
    lifetime: Counts
    total: Counts
    points: list[Point]


def timeline(subject: Subject, window: Window) -> Timeline:
    series = Series.objects.filter(key=subject.key).first() or subject.new_series()
    step, lifetime = window.range.step, Counts.load(series.counts)
    # A mark that was made after the series was read does not belong to these totals.
    marks = Mark.objects.filter(
        series=series.pk or 0, at__range=(window.since, series.at), step__gte=step
    )
    latest_first = marks.order_by("-at").values_list("at", "counts")
    last, risen, later = window.starts[-1], dict[int, Counts](), lifetime
    for at, stored in latest_first:
        start, earlier = min(at - at % step, last), Counts.load(stored)
        amount, later = later - earlier, earlier
        risen[start] = risen[start] + amount if start in risen else amount
    points = [
        Point(
            start, min(step, max(_READING_SECONDS, window.until - start)), risen.get(start, NOTHING)
        )
        for start in window.starts
    ]
    return Timeline(window, lifetime, lifetime - later, points)
