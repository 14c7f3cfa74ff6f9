"""What would take minutes through a router, with the time passed in."""

import itertools

import pytest

from router.dispatcher import MOST_HELD_BYTES, ROOM_SECONDS, Dispatcher
from router.load import PATIENCE_SECONDS, Load
from router.queue import AGING
from router.request import Request
from router.scheduler import Candidate, Match

SECOND = 20_000  # the tokens that take about that long, by the first guess at the rates


class Asked(Request):
    tenant = "acme"
    grant = retry_seconds = None
    looks = 0

    def __init__(self, dispatcher, tokens, now=0, *, size=1, watched=True, blocks=(), holder=None):
        self.size, self._watched = size, watched
        self._candidates = [
            Candidate(load, tokens, Match((tokens - 100) * (load is holder)), blocks, 1000)
            for load in dispatcher.loads
        ]
        dispatcher.arrive(self, now)
        dispatcher.release(now)

    def candidates(self):
        self.looks += 1
        return list(self._candidates)

    def is_watched(self, candidate):
        return self._watched

    def send(self, grant):
        self.grant = grant

    def turn_away(self, retry_seconds):
        self.retry_seconds = retry_seconds


class AskedByAnother(Asked):
    tenant = "zenith"


def service(pods=1):
    dispatcher = Dispatcher(most_held=1024)
    dispatcher.loads = [Load() for _ in range(pods)]
    return dispatcher


def test_a_long_prompt_is_served_although_shorter_ones_never_stop_coming():
    dispatcher, now = service(), 0
    sent = [Asked(dispatcher, SECOND)]
    long = Asked(dispatcher, 2 * SECOND)
    while not long.grant:
        sent += [Asked(dispatcher, SECOND, now) for _ in range(2)]
        now += 1
        dispatcher.end(sent.pop(0).grant, now)
        dispatcher.release(now)
        assert now < 4 * AGING
    assert now > AGING


def test_a_long_prompt_is_served_although_another_tenant_always_has_a_short_one_waiting():
    dispatcher, now = service(), 0
    running = Asked(dispatcher, SECOND)
    long = AskedByAnother(dispatcher, 3 * SECOND)
    while not long.grant:
        waiting = Asked(dispatcher, SECOND, now)
        now += 1
        dispatcher.end(running.grant, now)
        dispatcher.release(now)
        running = waiting
        assert now < 10


def test_a_first_token_that_never_comes_does_not_keep_the_pod_closed():
    dispatcher = service()
    asked = [Asked(dispatcher, SECOND) for _ in range(3)]
    assert dispatcher.release(0) == pytest.approx(1, abs=0.1)
    assert not asked[1].grant
    dispatcher.release(1.1)
    assert asked[1].grant
    again = dispatcher.release(3)
    assert not asked[2].grant
    assert again < 2 + PATIENCE_SECONDS
    dispatcher.release(again)
    assert asked[2].grant


def test_prefills_whose_end_cannot_be_seen_are_spread_and_never_held():
    dispatcher = service(pods=2)
    asked = [Asked(dispatcher, SECOND, watched=False) for _ in range(100)]
    assert all(request.grant for request in asked)
    assert [load.running for load in dispatcher.loads] == [50, 50]


def test_a_prefix_is_not_awaited_for_ever_from_a_pod_that_hangs():
    dispatcher, blocks = service(pods=2), [b"%d" % n for n in range(17)]
    first, second = (Asked(dispatcher, SECOND, blocks=blocks) for _ in range(2))
    assert not second.grant
    dispatcher.release(dispatcher.release(2))
    assert second.grant.candidate.load is not first.grant.candidate.load


def test_a_short_shared_opening_is_not_worth_waiting_for():
    dispatcher = service(pods=2)
    for name in (b"a", b"b"):
        blocks = [b"opening", *(name + b"%d" % n for n in range(16))]
        assert Asked(dispatcher, SECOND, blocks=blocks).grant


def test_an_idle_pod_finds_work_behind_many_requests_that_wait_for_another():
    dispatcher = service(pods=2)
    busy = Asked(dispatcher, SECOND).grant.candidate.load
    (idle,) = set(dispatcher.loads) - {busy}
    other = Asked(dispatcher, SECOND)
    loyal = [Asked(dispatcher, 12 * SECOND, holder=busy) for _ in range(40)]
    cold = Asked(dispatcher, 2 * SECOND)
    dispatcher.end(other.grant, 0.01)
    while dispatcher.release(0.01) == 0.01:
        pass
    assert cold.grant.candidate.load is idle
    assert not any(request.grant and request.grant.candidate.load is idle for request in loyal)


@pytest.mark.parametrize("turn_seconds", [0.001, 0.03])
def test_a_long_queue_before_many_pods_is_gone_through_a_little_at_a_time(turn_seconds):
    dispatcher = service(pods=64)
    busy = Asked(dispatcher, 2 * SECOND).grant.candidate.load
    loyal = [Asked(dispatcher, 12 * SECOND, holder=busy) for _ in range(70)]
    assert len(dispatcher.held) > 20
    now, looks = 0.6, []
    while not looks or dispatcher.release(now) == now:
        looks.append(sum(request.looks for request in loyal))
        now += turn_seconds
        assert len(looks) < 50
    assert max(after - before for before, after in itertools.pairwise(looks)) == 3
    assert all(request.booking.made_at > 0.6 for request in dispatcher.held)


def test_held_requests_leave_many_at_a_time_once_many_pods_are_open():
    dispatcher = service(pods=64)
    asked = [Asked(dispatcher, SECOND) for _ in range(128)]
    for request in asked[:64]:
        dispatcher.end(request.grant, 0.5)
    dispatcher.release(0.5)
    assert 16 <= 64 - len(dispatcher.held) < 32


def answering(dispatcher, name, thousands, now):
    """A prompt that, if it is sent, has its first token at once."""
    blocks = [name + b"%d" % n for n in range(thousands)]
    asked = Asked(dispatcher, thousands * 1000, now, blocks=blocks)
    if asked.grant:
        dispatcher.prefilled(asked.grant, now, on_time=False)
    return asked


def small_service(pods=1):
    dispatcher = service(pods)
    for load in dispatcher.loads:
        load.device_tokens = 10_000
    return dispatcher


def test_a_prompt_that_fits_nowhere_goes_to_the_first_pod_with_room():
    for first in (0, 1):
        dispatcher = small_service(pods=2)
        running = [answering(dispatcher, name, 7, 0) for name in (b"a", b"b")]
        large = answering(dispatcher, b"c", 7, 1)
        assert not large.grant
        assert answering(dispatcher, b"d", 2, 2).grant
        dispatcher.end(running[first].grant, 3)
        dispatcher.release(3)
        assert large.grant.candidate.load is running[first].grant.candidate.load


def test_prompts_that_share_a_prefix_take_its_room_once():
    dispatcher = small_service()
    asked = [answering(dispatcher, b"a", 7, now) for now in range(5)]
    assert all(request.grant for request in asked)
    for request in asked:
        dispatcher.end(request.grant, 5)
    assert answering(dispatcher, b"b", 10, 6).grant


def test_room_is_not_awaited_for_ever():
    dispatcher, now = small_service(), 0
    _, large = (answering(dispatcher, name, 7, 0) for name in (b"a", b"b"))
    while not large.grant:
        assert now < ROOM_SECONDS + 1
        now = dispatcher.release(now)
    assert now > ROOM_SECONDS


@pytest.mark.parametrize(
    ("tokens", "size", "room"), [(SECOND, MOST_HELD_BYTES // 4, 4), (20 * SECOND, 1, 3)]
)
def test_the_queue_is_bounded_in_bytes_and_in_work(tokens, size, room):
    dispatcher = service()
    asked = [Asked(dispatcher, tokens, size=size) for _ in range(10)]
    assert len(dispatcher.held) == room
    assert all(1 <= request.retry_seconds <= 60 for request in asked[1 + room :])
