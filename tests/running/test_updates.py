import json
import re

import openai
import pytest

from tests.support.install import ask, steady_traffic
from tests.support.waiting import wait_for


def names(service, role="inference"):
    return [pod["name"] for pod in service.pods(role)]


def test_an_edit_reaches_the_pods_and_scaling_keeps_them_with_no_failed_request(install):
    service = install.deploy("rolled", replicas=2)
    service.wait("Running")

    with steady_traffic(service.client(), "rolled"):
        assert service.patch(engine={"max_model_len": 2048})["status"] == "Updating"
        service.wait("Running")
        assert names(service) == ["rolled-3", "rolled-4"]
        command = service.get("pods/rolled-4/log/")["command"]
        assert command[command.index("--max-model-len") + 1] == "2048"

        assert service.patch(replicas=1)["status"] == "Scaling"
        service.wait("Running")
        service.patch(router={"max_retries": 1, "replicas": 2})
        service.wait("Running")
        assert names(service) == ["rolled-3"]
        assert names(service, "router") == ["rolled-router-1", "rolled-router-2"]

    # It took over from both old pods, and then from the one that was scaled away.
    log = json.dumps(service.get("pods/rolled-3/log/"))
    assert len(set(re.findall(r"Inherited \W+giver\W+(\w+)", log))) == 3
    events = service.events()
    assert events.index("rolled-3 is ready.") < events.index("Retiring rolled-1.")


def test_a_failed_update_stops_and_the_old_pods_go_on_serving(install):
    service = install.deploy("careful")
    good = service.wait("Running")["spec"]["model"]
    bad = install.model("bad")
    (bad / "standin.json").write_text(json.dumps({"fail": "no such layer"}))

    client = service.client()
    with steady_traffic(client, good):
        service.patch(model=str(bad))
        reason = service.wait("Degraded")["reason"]
        assert "old pods go on serving" in reason
        assert "no such layer" in reason
        wait_for(lambda: not install.processes("careful-2"))
        with pytest.raises(openai.NotFoundError):
            ask(client, str(bad))

        service.patch(model=good)
        service.wait("Running")
    assert names(service) == ["careful-1"]

    assert service.post("restart/")["status"] == "Updating"
    service.wait("Running")
    assert names(service) == ["careful-2"]
    assert ask(client, "careful")
