import signal

import msgspec
import pytest
import redis

from inference.index import CHANGES_CHANNEL, PODS_KEY, Change, blocks_key
from tests.standin.model import BLOCK
from tests.support.routers import answered_by, cached_tokens, expected_tokens, fresh_text
from tests.support.waiting import wait_for


def held(router):
    return sum(pod.host_blocks for pod in router.admin.state().pods)


@pytest.fixture
def warm(service):
    """A pod that holds the seven blocks of a prompt, and a router that knows it."""
    (pod,) = service.pods("a")
    router, text = service.router([pod]), fresh_text(1000)
    router.chat(text)
    wait_for(lambda: held(router) == 7)
    return pod, router, text


def test_nothing_from_a_pods_former_life_is_trusted(service, warm):
    pod, router, text = warm
    index = redis.Redis.from_url(service.redis.url)
    former = pod.client.info().incarnation
    blocks = list(index.smembers(blocks_key(former, "host")))
    pod.kill()
    index.hpersist(PODS_KEY, former)  # however long the start takes
    pod.launch().wait()
    wait_for(lambda: router.pod("a").healthy and held(router) == 0)

    assert index.hexists(PODS_KEY, former)
    for sequence in range(10):
        late = Change(former, sequence, added={"device": blocks, "host": blocks}, removed={})
        index.publish(CHANGES_CHANNEL, msgspec.msgpack.encode(late))
    router.chat(fresh_text(200))  # its block is announced after the late messages
    assert wait_for(lambda: held(router)) == 1
    assert expected_tokens(router.chat(text)) == 0


def test_a_restarted_router_has_the_index_by_the_time_it_calls_pods_healthy(warm):
    _, router, text = warm
    router.kill()
    router.launch().wait()
    assert held(router) == 7
    assert expected_tokens(router.chat(text)) == 7 * BLOCK


def test_the_index_returns_to_an_emptied_redis_and_a_new_router_without_traffic(service, warm):
    pod, router, text = warm
    redis.Redis.from_url(service.redis.url).flushall()
    newcomer = service.router([pod])
    wait_for(lambda: held(newcomer) == 7)
    assert expected_tokens(router.chat(text)) == 7 * BLOCK
    router.chat(fresh_text(200))
    wait_for(lambda: held(router) == held(newcomer) == 8)


def test_a_change_that_the_router_missed_is_made_up_for(service, warm):
    _, router, _ = warm
    router.process.send_signal(signal.SIGSTOP)
    other = service.router([warm[0]])
    redis.Redis.from_url(service.redis.url).client_kill_filter(_type="pubsub")
    other.chat(fresh_text(200))
    wait_for(lambda: held(other) == 8)
    router.process.send_signal(signal.SIGCONT)
    wait_for(lambda: held(router) == 8)


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_requests_succeed_without_redis_and_the_problem_shows_until_it_is_back(
    service, warm, fault
):
    _, router, text = warm
    service.redis.process.send_signal(signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
    wait_for(lambda: router.chat("Hello") and "cannot reach Redis" in router.problems())
    reply = router.chat(text)
    assert expected_tokens(reply) == cached_tokens(reply) == 7 * BLOCK
    router.chat(fresh_text(200))

    if fault == "killed":
        service.redis.stop()
        service.redis.start()
    else:
        service.redis.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not router.problems() and held(router) == 8)


def test_a_service_starts_while_redis_is_down(service):
    service.redis.stop()
    router = service.router(service.pods("a"))
    assert answered_by(router.chat(fresh_text(1000))) == "a"
    assert "cannot reach Redis" in router.problems()
    service.redis.start()
    wait_for(lambda: not router.problems() and held(router) == 7)


def test_prompts_that_never_repeat_leave_only_what_the_pod_holds(service):
    (pod,) = service.pods("a", device_blocks=20, host_blocks=50)
    router = service.router([pod])
    for _ in range(60):
        router.chat(fresh_text(2000))
    wait_for(lambda: (router.pod("a").device_blocks, held(router)) == (20, 50))
    index = redis.Redis.from_url(service.redis.url)
    wait_for(lambda: sum(index.scard(key) for key in index.scan_iter(_type="set")) == 70)
