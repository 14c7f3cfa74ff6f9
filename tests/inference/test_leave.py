"""A pod that is told to leave. tests/cluster has it hand on its cache."""

from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from inference.index import LEAVE_PATH, LEAVING_STATUS
from inference.leave import leave
from tests.standin.model import write_model
from tests.standin.pods import StandinPod
from tests.support.waiting import wait_for


@pytest.fixture
def pod(tmp_path):
    pod = StandinPod("only", write_model(tmp_path / "model"), None).launch()
    yield pod.wait()
    pod.kill()


def test_only_who_has_the_secret_can_make_it_leave(pod):
    assert httpx2.post(pod.url + LEAVE_PATH, trust_env=False).status_code == 401
    assert pod.client.healthy()


def test_it_is_no_longer_healthy_but_still_answers_and_keeps_no_connection(pod):
    pod.client.leave()
    assert not pod.client.healthy()
    assert httpx2.get(f"{pod.url}/health", trust_env=False).status_code == LEAVING_STATUS
    reply = pod.http.post("/v1/completions", json={"prompt": "Hello", "max_tokens": 2})
    assert (reply.status_code, reply.headers["connection"]) == (200, "close")


def test_it_goes_only_when_its_requests_have_ended(pod):
    pod.set(seconds_before_headers=4)
    with ThreadPoolExecutor() as beside:
        beside.submit(pod.http.post, "/v1/completions", json={"prompt": "Hi", "max_tokens": 2})
        wait_for(pod.requests, 60)
        leave(pod.config, pod.url)
        assert [request["outcome"] for request in pod.requests()] == ["answered"]
