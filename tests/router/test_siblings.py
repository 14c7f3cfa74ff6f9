from tests.support.routers import CHAT, answered_by, fresh_text, request
from tests.support.waiting import wait_for


def test_a_replica_avoids_the_pod_that_another_has_filled_until_that_one_is_gone(service):
    pods = service.pods("a", "b")
    first, second = service.router(pods), service.router(pods)

    def used():
        return {answered_by(second.chat(fresh_text(50))) for _ in range(6)}

    assert used() == {"a", "b"}
    first.drain(pods, "b")
    pods[0].set(seconds_per_token=600)
    with first.stream(CHAT, request(CHAT, fresh_text(5000))):
        pods[0].reset()
        wait_for(lambda: used() == {"b"})
        first.kill()
        wait_for(lambda: used() == {"a", "b"})
