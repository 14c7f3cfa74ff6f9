import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from deployments import actions
from deployments.history import store
from deployments.history.counts import Counts, FirstTokenTimes, Lookups, Tokens
from deployments.history.dashboard import MOST_ROWS, dashboard
from deployments.history.lifetime import OTHERS, lifetime
from deployments.history.store import EVERYTHING, Kind, Subject
from deployments.history.windows import DAY, HOUR, MINUTE, RANGES, Window
from deployments.models import Mark, Series
from tests.support.history import count_for

pytestmark = pytest.mark.usefixtures("clock")


def computed(tokens):
    return Counts(tokens=Tokens(computed=tokens))


def board(subject, range_name="1h"):
    return dashboard(subject, Window.named(range_name))


PAUSES = st.one_of(*(st.integers(0, most) for most in (20, 5 * MINUTE, 5 * HOUR, 12 * DAY)))


@settings(
    derandomize=True,
    max_examples=20,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(pauses=st.lists(PAUSES, min_size=3, max_size=25))
def test_every_step_of_every_range_has_just_what_was_counted_in_it(service, clock, pauses):
    Series.objects.all().delete()
    counted = []
    for number, pause in enumerate(pauses):
        count_for(service, computed(2**number), pod=f"pod-{number % 2}")
        counted.append((clock.now, 2**number))
        clock.now += pause
    store.tidy()

    for each in RANGES:
        shown = board(Subject.of(service), each.name)
        expected = [
            sum(tokens for at, tokens in counted if start <= at < start + each.step)
            for start in shown.window.starts
        ]
        assert [point.counts.tokens.computed for point in shown.points] == expected
        assert sum(row.counts.tokens.computed for row in shown.pods.rows) == sum(expected)
        assert shown.total.tokens.computed == sum(expected)
    assert (
        sum(each.computed for each in lifetime(service).tokens_by_pod.values())
        == 2 ** len(pauses) - 1
    )


def test_a_busy_series_keeps_a_bounded_number_of_marks_and_an_idle_one_none(service, clock):
    for pause in [6 * HOUR] * 140 + [15] * 300:
        clock.now += pause
        store.add([(Subject.of(service), computed(1))])
    steps = sum(each.seconds // each.step + 2 for each in RANGES)
    assert 100 < Mark.objects.count() < min(steps, 200)
    clock.now += 32 * DAY
    store.tidy()
    assert not Mark.objects.exists()
    assert lifetime(service).total.tokens.computed == 440


def test_pods_and_tenants_that_come_and_go_are_forgotten_but_still_count(
    service, clock, monkeypatch
):
    monkeypatch.setattr(store, "MOST_NAMED", 2)
    for number in range(5):
        clock.now += MINUTE
        count_for(service, computed(10), pod=f"pod-{number}")
        count_for(service, Counts(lookups=Lookups(memory=1)), tenant=f"tenant-{number}")
    store.tidy()
    life = lifetime(service)
    assert {name: tokens.computed for name, tokens in life.tokens_by_pod.items()} == {
        "pod-3": 10,
        "pod-4": 10,
        OTHERS: 30,
    }
    assert life.lookups_by(Kind.TENANT)[OTHERS].hits == 3
    assert board(Subject.of(service)).pods.others.tokens.computed == 30

    clock.now += 32 * DAY
    store.tidy()
    assert set(Series.objects.values_list("kind", flat=True)) == {Kind.WHOLE}
    assert lifetime(service).tokens_by_pod == {OTHERS: Tokens(computed=50)}


def test_a_deleted_service_stays_in_the_sums_of_its_workspace(workspace, service, model):
    other = actions.deploy(workspace, {"name": "other", "model": model})
    count_for(service, computed(5), pod="bot-1")
    count_for(other, computed(7), pod="other-1")
    other.delete()
    for subject in (Subject(workspace.pk), EVERYTHING):
        shown = board(subject)
        assert [(row.name, row.counts) for row in shown.services.rows] == [("bot", computed(5))]
        assert (shown.services.others, shown.total) == (computed(7), computed(12))
        assert [(row.name, row.counts) for row in shown.models.rows] == [(model, computed(12))]


def test_a_table_has_those_that_were_busiest_in_the_range(workspace, service, clock):
    count_for(service, computed(10**9), pod="busy-long-ago")
    clock.now += 2 * HOUR
    count_for(service, computed(1), pod="busy-long-ago")
    for tokens in range(10, 11 + MOST_ROWS):
        count_for(service, computed(tokens), pod=f"pod-{tokens}")
    pods = board(Subject(workspace.pk)).pods
    assert [row.counts.tokens.total for row in pods.rows] == list(range(10 + MOST_ROWS, 10, -1))
    assert pods.others.tokens.total == 11
    assert board(Subject(workspace.pk), "6h").pods.rows[0].name == "busy-long-ago"


def test_a_clock_that_is_set_back_loses_nothing(service, clock):
    for change, tokens in (0, 1), (10 * MINUTE, 2), (-10 * MINUTE, 3):
        clock.now += change
        count_for(service, computed(tokens))
    assert sum(point.counts.tokens.total for point in board(EVERYTHING).points) == 6


@pytest.mark.parametrize(
    ("counts", "median", "p95"),
    [((), None, None), ((0, 0, 10), 0.075, 0.0975), ((1, *[0] * 12, 1), 0.025, 60)],
)
def test_percentiles_are_interpolated_within_a_bucket(counts, median, p95):
    times = FirstTokenTimes(counts)
    assert (times.p50, times.p95) == pytest.approx((median, p95))
