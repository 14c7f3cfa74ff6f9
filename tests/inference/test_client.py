import pytest

from benchmarks.pods import own_address
from inference.client import PodClient, PodUnreachable


def test_a_pod_that_is_not_there_is_unhealthy_and_unreachable():
    host, port, _ = own_address()
    client = PodClient(f"http://{host}:{port}", "secret")
    assert not client.healthy()
    with pytest.raises(PodUnreachable, match=host):
        client.counters()
    with pytest.raises(PodUnreachable, match=host):
        client.first_token("model", "prompt", "salt")
