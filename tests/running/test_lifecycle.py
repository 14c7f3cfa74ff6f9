import json
import socket
import subprocess
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import httpx2
import openai
import pytest

from tests.support.install import ask
from tests.support.sockets import open_sockets
from tests.support.waiting import wait_for

LONG = "A long document about ovens. " * 40


def test_a_service_is_deployed_answers_and_is_stopped_started_and_deleted(install):
    service = install.deploy("bot", replicas=2)
    shown = service.wait("Running")
    roles = sorted(pod["role"] for pod in shown["pods"])
    assert roles == ["inference", "inference", "redis", "router"]
    started = [event.split()[1] for event in service.events() if event.startswith("Starting bot")]
    assert started == ["bot-redis", "bot-1", "bot-2", "bot-router-1"]
    addresses = {pod["address"] for pod in shown["pods"]} | {urlsplit(shown["endpoint"]).hostname}
    vpc = ip_network(json.loads((install.home / "home.json").read_text())["network"])
    assert len(addresses) == 5
    assert all(ip_address(address) in vpc for address in addresses)

    client = service.client()
    assert ask(client, "bot") == ask(client, shown["spec"]["model"]) != ""

    def is_cached():
        """A repeat may go to the other pod, until the first has announced its blocks."""
        messages = [{"role": "user", "content": LONG}]
        usage = client.chat.completions.create(model="bot", messages=messages).usage
        return usage.prompt_tokens_details.cached_tokens

    def counted():
        return service.get("metrics/")["prompt_tokens"]

    cached = wait_for(is_cached)
    tokens = wait_for(lambda: (now := counted())["device"] + now["peer"] == cached and now)
    assert tokens["computed"] > tokens["device"] + tokens["peer"] > 0

    assert service.post("stop/")["status"] == "Stopping"
    assert {pod["status"] for pod in service.wait("Stopped")["pods"]} == {"Stopped"}
    assert not any(install.processes(pod["name"]) for pod in shown["pods"])

    assert service.post("start/")["status"] == "Starting"
    assert service.wait("Running")["endpoint"] == shown["endpoint"]
    assert len(service.pods()) == 2
    assert ask(client, "bot", LONG)
    wait_for(lambda: counted()["computed"] > tokens["computed"])

    assert install.api.delete("bot/").json()["status"] == "Deleting"
    wait_for(lambda: install.api.get("bot/").status_code == 404)
    assert not any(install.processes(pod["name"]) for pod in shown["pods"])
    assert not list((install.home / "services").iterdir())


def test_keys_and_security_groups_are_in_force_when_their_call_returns(install):
    groups = f"{install.url}/api/v1/regions/local/vpcs/default/security-groups/"
    install.api.post(groups, json={"name": "office", "sources": ["127.0.0.7"]}).raise_for_status()
    service = install.deploy(
        "plain", context_cache={"enabled": False}, network={"security_group": "office"}
    )
    service.wait("Running")
    assert not service.pods("redis")
    assert "--kv-transfer-config" not in service.get("pods/plain-1/log/")["command"]

    client = service.client()
    with pytest.raises(openai.PermissionDeniedError):
        ask(client, "plain")
    office = httpx2.Client(transport=httpx2.HTTPTransport(local_address="127.0.0.7"))
    assert ask(client.with_options(http_client=office), "plain")
    install.api.patch(f"{groups}office/", json={"sources": ["machine"]}).raise_for_status()
    assert ask(client, "plain")
    assert install.api.delete(f"{groups}office/").status_code == 409

    (key,) = service.get("keys/")["results"]
    assert install.api.delete(f"plain/keys/{key['id']}/").status_code == 204
    with pytest.raises(openai.AuthenticationError):
        ask(client, "plain")


def test_a_public_service_waits_and_does_not_share_a_port_that_another_home_holds(install):
    service = install.deploy("public", network={"public": True})
    service.post("stop/")
    port = urlsplit(service.get()["endpoint"]).port
    service.wait("Stopped")
    with socket.create_server(("127.0.0.1", port), reuse_port=True):
        service.post("start/")
        assert f"holds port {port}" in service.wait("Waiting")["reason"]
    service.wait("Running")
    assert ask(service.client().with_options(base_url=f"http://127.0.0.1:{port}/v1"), "public")


def test_a_hub_model_is_downloaded_with_progress_and_stays_at_its_revision(install):
    commit = install.hub.publish("acme/small", {"vocab.txt": bytes(40 << 20)})
    install.hub.seconds_a_mebibyte = 0.5  # until a pass has seen it under way
    service = install.deploy("fetched", model="acme/small")
    install.hub.publish("acme/small")

    midway = wait_for(lambda: (shown := service.get())["progress"] and shown)
    install.hub.seconds_a_mebibyte = 0
    assert midway["status"] == "Creating"
    assert midway["reason"].startswith("Downloading acme/small: ")
    assert service.wait("Running")["spec"]["revision"] == commit
    assert any(word.endswith(commit) for word in service.get("pods/fetched-1/log/")["command"])
    install.wait_for_output("fetched: Running.", 60)


def test_no_file_or_socket_is_open_to_others(install):
    service = install.deploy("private")
    service.wait("Running")

    find = ["find", install.home, "-ignore_readdir_race", "-perm", "/077", "-not", "-type", "l"]
    assert subprocess.check_output(find, text=True) == ""
    listening = open_sockets(install.processes())
    assert len(listening) >= 7
    assert all(ip_address(host).is_loopback for host, _ in listening)
