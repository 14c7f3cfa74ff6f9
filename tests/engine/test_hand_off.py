import pytest

from benchmarks.pods import random_prompt, running
from tests.support.pods import BLOCK, pod_config
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.engine, pytest.mark.timeout(600)]


@pytest.mark.parametrize("eviction", ["lru", "conversation"])
def test_a_new_pod_starts_with_the_hot_prefixes_and_inherits_the_rest(pair, tmp_path, eviction):
    giver = pair.pods[0]
    hot, once = random_prompt(3 * BLOCK + 1), random_prompt(3 * BLOCK + 1)
    giver.ask(hot)
    giver.wait_until_shared(hot)
    on_device = giver.ask(hot)
    giver.ask(once)
    giver.wait_until_shared(once)

    config = pod_config(
        "heir", pair.secret, pair.redis_url, core=1, host_blocks=12, eviction=eviction
    )
    with running([config], tmp_path) as (heir,):
        warm = heir.ask(hot)
        assert warm.tokens_from == {"host": 3 * BLOCK, "computed": 1}
        assert warm.logprobs == on_device.logprobs
        assert heir.announces(once, "host") == [False] * 3

        wait_for(lambda: heir.client.inherit(giver.client.info().incarnation, leaving=[]))
        heir.wait_until_shared(once)  # announced though no request has woken the engine
        inherited = heir.ask(once)
        assert inherited.tokens_from == {"host": 3 * BLOCK, "computed": 1}
        assert inherited.logprobs == giver.ask(once).logprobs
    assert "Traceback" not in heir.log_path.read_text()
