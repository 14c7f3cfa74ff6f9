import pytest

from router.scheduler import Candidate, Costs, Match, pick


def pod(*, queued=0, running=0, prompt=4000, **match):
    return Candidate(prompt, Match(**match), queued, running)


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        pytest.param(pod(), pod(peer=3968), id="a pull beats computing"),
        pytest.param(pod(peer=3968), pod(host=3968), id="own host memory beats a peer's"),
        pytest.param(pod(host=3968), pod(device=3968), id="the device beats host memory"),
        pytest.param(pod(device=1024), pod(host=3968), id="a long prefix beats a near one"),
        pytest.param(pod(), pod(device=3968, queued=3000), id="a short wait beats computing"),
        pytest.param(pod(device=3968, queued=5000), pod(), id="computing beats a long wait"),
        pytest.param(pod(device=3968, running=9), pod(peer=3968), id="a crowd spills to a peer"),
        pytest.param(pod(prompt=0, running=2), pod(prompt=0, running=1), id="the least loaded"),
    ],
)
def test_the_pod_with_the_soonest_first_token_is_picked(loser, winner):
    assert pick([loser, winner], Costs()).chosen == 1
    assert pick([winner, loser], Costs()).chosen == 0


def test_a_decision_keeps_every_score():
    costs = Costs(host_token=0.25, peer_token=0.5, running_request=10)
    busy = pod(device=1000, host=400, peer=200, queued=70, running=3)
    assert pick([pod(), busy], costs).scores == (4000, 70 + 30 + 100 + 100 + 2400)
