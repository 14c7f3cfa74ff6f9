import contextlib
import json
import re
from datetime import datetime

import psutil

from tests.support.install import ask
from tests.support.waiting import wait_for


def test_an_engine_that_exits_during_start_ends_in_failed_with_its_cause(install):
    settings = install.model("broken") / "standin.json"
    settings.write_text(json.dumps({"fail": "the weights are <b>damaged</b>"}))
    service = install.deploy("broken", model=str(settings.parent), replicas=2)

    assert "ValueError: the weights are <b>damaged</b>" in service.wait("Failed")["reason"]
    wait_for(lambda: not any(install.processes(pod["name"]) for pod in service.get()["pods"]))
    assert service.get()["status"] == "Failed"
    assert "damaged" in service.get("pods/broken-1/log/")["runs"][0]

    settings.unlink()
    assert service.post("start/")["status"] == "Starting"
    service.wait("Running")


def test_a_pod_that_dies_is_restarted_with_back_off_while_the_other_serves(install):
    service = install.deploy("sturdy", replicas=2)
    service.wait("Running")
    client, pauses = service.client(), []

    for restarts in (1, 2):
        killed_at = datetime.now().replace(microsecond=0)
        install.kill("sturdy-1")
        assert ask(client, "sturdy")
        back = {"restarts": restarts, "status": "Running"}
        wait_for(lambda back=back: service.pods()[0].items() >= back.items(), 60)
        service.wait("Running")
        runs = service.get("pods/sturdy-1/log/")["runs"]
        began = datetime.fromisoformat(re.search(r"started (\S+ \S+)", runs[-1])[1])
        pauses.append((began - killed_at).total_seconds())

    assert len(runs) == 3
    assert pauses[0] >= 1
    assert pauses[1] >= 2
    assert sum(event.startswith("sturdy-1 exited.") for event in service.events()) == 2


def test_a_frozen_redis_shows_as_degraded_and_fails_no_request(install):
    service = install.deploy("frozen")
    service.wait("Running")
    client = service.client()
    (redis,) = install.processes("frozen-redis")

    redis.suspend()
    try:
        service.wait("Degraded", saying="redis")
        assert ask(client, "frozen")
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):  # a hang that lasts is ended
            redis.resume()
    service.wait("Running")
