import contextlib
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from router.insight.config import Pair
from tests.standin.model import BLOCK
from tests.standin.replies import FORMS
from tests.support.routers import CHAT, answered_by, cached_tokens, fresh_text, request
from tests.support.waiting import wait_for

RATE = 1000  # tokens a second
LONG = 7000
LESSON = "Lesson "


def slow_service(service, *names, stream=True, **settings):
    """Pods as slow as a CPU, and a router that has seen that."""
    pods = service.pods(*names, device_blocks=4096, host_blocks=4096)
    router = service.router(pods, learns=True, **settings)
    for pod in pods:
        # A whole answer teaches nothing if it comes before its blocks reach the index.
        pod.set(prefill_tokens_per_second=RATE, seconds_per_token=0 if stream else 0.1)
    lengths = itertools.cycle((10, 400, 600))
    first, second = (json.dumps(request(CHAT, fresh_text(LONG))) for _ in range(2))

    def has_learnt():
        router.chat(LESSON + fresh_text(next(lengths)), stream=stream)
        seconds = router.admin.inspect(Pair(path=CHAT, first=first, second=second)).computed_seconds
        return seconds == pytest.approx(LONG / RATE, rel=0.4)

    wait_for(has_learnt, seconds=90)
    for pod in pods:
        pod.set(seconds_per_token=0)
    return router, pods


@pytest.fixture
def clients():
    with contextlib.ExitStack() as stack:
        yield stack


def send(clients, router, text, tenant="acme", **fields):
    """Returns once the router has the request, which is streamed unless `fields` say otherwise."""

    def known():
        state = router.admin.state()
        return state.held_requests + sum(pod.in_flight for pod in state.pods)

    before = known()
    body = request(CHAT, text, **({"stream": True} | fields))
    caller = clients.enter_context(router.connect(CHAT, body, tenant))
    wait_for(lambda: known() > before)
    return caller


def got(pod):
    texts = (json.loads(seen["body"])["messages"][0]["content"] for seen in pod.requests())
    return [text for text in texts if not text.startswith(LESSON)]


@pytest.mark.parametrize("stream", [True, False])
def test_a_cached_prompt_goes_ahead_of_cold_ones_that_came_first(service, clients, stream):
    router, (pod,) = slow_service(service, "a", stream=stream)
    warm, cold = fresh_text(1500), [fresh_text(LONG) for _ in range(3)]
    router.chat(warm, stream=stream)
    router.wait_for_blocks_of("a")
    for text in cold:
        send(clients, router, text, stream=stream)
    send(clients, router, warm, stream=stream)
    wait_for(lambda: got(pod) == [warm, cold[0], warm])
    assert router.held() == 2


def test_a_held_request_goes_to_whichever_pod_is_free_first(service, clients):
    router, _ = slow_service(service, "a", "b")
    send(clients, router, fresh_text(LONG - 2000))
    longer = send(clients, router, fresh_text(LONG))
    freed = max(router.admin.state().pods, key=lambda pod: pod.queued_tokens).name
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(router.chat, fresh_text(3000))
        wait_for(router.held)
        longer.close()
        assert answered_by(reply.result()) == freed


def test_a_client_that_leaves_while_held_never_reaches_a_pod(service, clients):
    router, (pod,) = slow_service(service, "a")
    first, last = fresh_text(LONG), fresh_text(100)
    running = send(clients, router, first)
    send(clients, router, fresh_text(LONG)).close()
    wait_for(lambda: not router.held())
    running.close()
    router.chat(last)
    assert got(pod) == [first, last]
    wait_for(router.idle)


def test_a_full_queue_refuses_the_tenant_that_fills_it_and_serves_the_other(service, clients):
    router, (pod,) = slow_service(service, "a", max_held_requests=3)
    running, *held = (send(clients, router, fresh_text(LONG)) for _ in range(4))
    for path in FORMS:
        reply = router.post(path, request(path, fresh_text(LONG + 500)))
        assert (reply.status_code, reply.json()["error"]["type"]) == (429, "rate_limit_error")
        assert 1 < int(reply.headers["Retry-After"]) <= 60
    assert router.post("/tokenize", {"prompt": "Hello"}).is_success

    text = fresh_text(LONG - 1000)
    clients.enter_context(router.connect(CHAT, request(CHAT, text, stream=True), "zenith"))
    assert held[-1].recv(12) == b"HTTP/1.1 429"
    running.close()
    assert wait_for(lambda: got(pod)[1:2]) == [text]


def test_tenants_take_turns_however_many_requests_one_has_sent(service, clients):
    router, (pod,) = slow_service(service, "a")
    running = send(clients, router, fresh_text(LONG))
    for _ in range(4):
        send(clients, router, fresh_text(LONG - 1000))
    text = fresh_text(LONG - 500)
    send(clients, router, text, "zenith")
    pod.set(prefill_tokens_per_second=20 * RATE)
    running.close()
    wait_for(lambda: len(got(pod)) == 6)
    assert got(pod).index(text) == 2


def test_held_requests_get_503_when_the_last_pod_goes(service, clients):
    router, _ = slow_service(service, "a")
    _, held = (send(clients, router, fresh_text(LONG)) for _ in range(2))
    router.push(pods=())
    assert held.recv(12) == b"HTTP/1.1 503"


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("fault", ["none", "no Redis", "no context cache"])
def test_answers_that_never_end_do_not_keep_others_from_starting(service, clients, stream, fault):
    router, (pod,) = slow_service(service, "a")
    pod.set(seconds_per_token=600, prefill_tokens_per_second=10 * RATE)
    if fault == "no Redis":
        service.redis.stop()
    elif fault == "no context cache":
        router.push(redis_url=None)
    for _ in range(24):
        clients.enter_context(router.connect(CHAT, request(CHAT, fresh_text(500), stream=stream)))
    wait_for(lambda: len(got(pod)) == 24)


@pytest.mark.parametrize("path", FORMS)
def test_a_burst_on_a_new_prefix_computes_it_once_and_then_spreads(service, path):
    router, _ = slow_service(service, "a", "b")
    document = fresh_text(2500)
    bodies = [request(path, document + fresh_text(300)) for _ in range(8)]
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda body: router.post(path, body), bodies))
    first, second, *_ = sorted(map(cached_tokens, replies))
    assert first == 0
    assert second >= 19 * BLOCK
    assert set(map(answered_by, replies)) == {"a", "b"}


def test_another_request_computes_the_prefix_when_the_first_one_leaves(service, clients):
    router, _ = slow_service(service, "a", "b")
    document = fresh_text(4000)
    first = send(clients, router, document)
    with ThreadPoolExecutor() as threads:
        replies = [threads.submit(router.chat, document + end) for end in ("Why?", "How?")]
        wait_for(lambda: router.held() == 2)
        first.close()
        assert sorted(bool(cached_tokens(reply.result())) for reply in replies) == [False, True]


def test_the_traffic_report_has_the_held_requests_and_their_wait(service, clients):
    router, (pod,) = slow_service(service, "a")
    pod.set(prefill_tokens_per_second=0.01)
    before = router.admin.traffic().held_seconds
    send(clients, router, fresh_text(LONG))
    held = send(clients, router, fresh_text(LONG))
    assert router.admin.traffic().held_requests == 1
    held.close()
    wait_for(lambda: router.admin.traffic().held_seconds > before)
