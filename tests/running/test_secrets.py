"""In a real install, no secret is anywhere but in memory, or encrypted."""

import contextlib
import os
import re
import secrets
import signal
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import openai
import pytest

from deployments.home import Home
from tests.support.install import ask
from tests.support.sealed import config_of, snapshot_of

SERVICE = "workspaces/default/services/discreet/"
CALLS = ("", "export/", "events/", "revisions/", "keys/", "metrics/", "metrics/prometheus/")
PAGES = ("", "export/", "events/", "pods/", "logs/", "settings/", "keys/", "result-cache/")


@pytest.fixture
def hub_token(install):
    url, token = f"{install.url}/api/v1/workspaces/default/secrets/hub-token/", secrets.token_hex()
    install.api.put(url, json={"token": f"hf_{token}"}).raise_for_status()
    yield f"hf_{token}"
    install.api.delete(url).raise_for_status()


def on_the_machine(install):
    for folder, _, names in os.walk(install.folder):  # home, terminal and the hub's cache
        for file in (Path(folder, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                if file.is_file():
                    yield file, file.read_bytes()
    for process in install.processes():
        for part in ("cmdline", "environ"):
            with contextlib.suppress(OSError):
                yield f"{process.pid} {part}", Path(f"/proc/{process.pid}/{part}").read_bytes()


def in_the_console(install, service):
    logs = [f"{SERVICE}pods/{pod['name']}/log/" for pod in service.get()["pods"]]
    for path in (*(SERVICE + call for call in CALLS), *logs, "audit/", "tokens/"):
        yield path, install.api.get(f"{install.url}/api/v1/{path}").raise_for_status().content
    with httpx2.Client(base_url=install.url, trust_env=False, timeout=30) as browser:
        csrf = re.search(r'"csrfmiddlewaretoken" value="(\w+)"', browser.get("sign-in/").text)[1]
        typed = {"username": "admin", "password": install.password, "csrfmiddlewaretoken": csrf}
        browser.post("sign-in/", data=typed)
        for path in (*(SERVICE + page for page in PAGES), "workspaces/default/secrets/", "audit/"):
            yield path, browser.get(path).raise_for_status().content


def test_no_secret_shows_in_a_file_a_command_line_a_page_or_a_reply(install, hub_token):
    install.hub.publish("acme/secretive")
    install.hub.private["acme/secretive"] = hub_token
    service = install.deploy("discreet", model="acme/secretive", result_cache={"enabled": True})
    service.wait("Running")
    client = service.client()
    assert ask(client, "discreet")
    pod = service.pods()[0]["name"]
    snapshot, home = snapshot_of(install, pod), Home.open(install.home)
    kept = {
        "hub token": hub_token,
        "API token": install.token,
        "endpoint key": client.api_key,
        "service's secret": config_of(install, pod)["secret"],
        "index's password": urlsplit(snapshot["redis_url"]).password,
        "shard's password": urlsplit(snapshot["result_cache"]["tiers"]["redis_urls"][0]).password,
        "broker's password": home.password("broker"),
        "supervisor's password": home.password("supervisor"),
    }

    # Errors are where secrets get out. Each part is also started again from its own files.
    service.crash(*(each["name"] for each in service.get()["pods"]))

    seen = dict([*in_the_console(install, service), *on_the_machine(install)])
    assert any(home.secret_key.encode() in content for content in seen.values())  # it can find one
    leaks = [(name, at) for name in kept for at in seen if kept[name].encode() in seen[at]]
    assert not leaks


def test_a_key_is_refused_by_a_router_that_its_revocation_never_reached(install):
    service = install.deploy("revoking")
    service.wait("Running")
    client = service.client()
    assert ask(client, "revoking")
    (key,) = service.get("keys/")["results"]
    (router,) = install.processes(service.pods("router")[0]["name"])
    router.send_signal(signal.SIGSTOP)
    try:
        install.api.delete(f"revoking/keys/{key['id']}/").raise_for_status()
    finally:
        router.send_signal(signal.SIGCONT)
    with pytest.raises(openai.AuthenticationError):
        ask(client, "revoking")
