"""The chart, installed: two web replicas, two workers and a beat, on PostgreSQL."""

import contextlib
import json
import re
import sys
from pathlib import Path

import httpx2
import pytest

from tests.standin.model import write_model
from tests.support.chart import helm, host_volumes, start_servers
from tests.support.cluster import EMPTY_IMAGE, admitted, host_settings, kubectl
from tests.support.install import Deployed, ask
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(1500)]

TITLE = '$(HOME) {{ .Release }}: "it\'s" #1 é'


class Release:
    def __init__(self, namespace, models):
        self.namespace, self.services = namespace, f"{namespace.name}-services"
        volumes, mounts = host_volumes(models)
        self.values = {
            "image": EMPTY_IMAGE,
            "imagePullPolicy": "Never",
            "database": {"existingSecret": "database"},
            "broker": {"url": "redis://redis:6379/0"},
            "region": {
                "title": TITLE,
                "namespace": self.services,
                "settings": host_settings(models),
            },
            "env": {
                "PATH": f"{Path(sys.executable).parent}:/usr/bin",
                "KEEPWARM_MODEL_ROOTS": str(models),
            },
            "volumes": volumes,
            "volumeMounts": mounts,
        }

    def helm(self, verb):
        options = "--namespace", self.namespace.name, "--wait", "--timeout", "10m"
        done = helm(verb, *options, "keepwarm", values=self.values)
        assert done.returncode == 0, done.stderr + self.logs()

    def run(self, *arguments):
        web = "deploy/keepwarm-web", "--container", "web"
        return self.namespace.kubectl("exec", *web, "--", "keepwarm", *arguments)

    def pods(self, part):
        return self.namespace.pods(f"--selector=app.kubernetes.io/component={part}")

    def logs(self):
        ours = "--selector=app.kubernetes.io/name=keepwarm"
        return self.namespace.kubectl(
            "logs", ours, "--all-containers", "--ignore-errors", "--tail=60"
        )

    def connect(self):
        address = self.namespace.one("service", "keepwarm")["spec"]["clusterIP"]
        self.url = f"http://{address}:8000/api/v1"
        self.api = httpx2.Client(
            base_url=f"{self.url}/workspaces/default/services/",
            headers={
                "Authorization": f"Bearer {self.run('token').strip()}",
                "Host": f"keepwarm.{self.namespace.name}.svc",
                "Connection": "close",  # or an upgrade could end the replica behind a kept one
            },
            transport=httpx2.HTTPTransport(retries=8),  # the node learns of new pods a little late
            timeout=120,
        )

    def get(self, path):
        return self.api.get(f"{self.url}/{path}").raise_for_status().json()

    def deploy(self, **spec):
        """A replica refuses until it has read the nodes, which a busy cluster may delay."""
        replies = []

        def is_settled():
            replies.append(self.api.post("", json=spec))
            return replies[-1].status_code not in (400, 503)

        with contextlib.suppress(TimeoutError):
            wait_for(is_settled, 90, 2)
        assert replies[-1].status_code == 201, replies[0].text + self.logs()

    def client_of(self, service):
        client = service.client()
        name = client.base_url.host.split(".")[0]
        found = json.loads(kubectl("get", "-n", self.services, "service", name, "-o", "json"))
        url = client.base_url.copy_with(host=found["spec"]["clusterIP"])
        return admitted(client.with_options(base_url=url))


@pytest.fixture
def release(namespace, tmp_path):
    start_servers(namespace)
    url = "--from-literal=url=postgres://keepwarm@postgres/postgres"
    namespace.kubectl("create", "secret", "generic", "database", url)
    release = Release(namespace, tmp_path / "models")
    yield release
    helm("uninstall", "--namespace", namespace.name, "keepwarm")
    kubectl("delete", "namespace", release.services, "--wait=false", "--ignore-not-found")


def signs_in_across_replicas(release, password):
    first, second = (f"http://{pod['status']['podIP']}:8000" for pod in release.pods("web"))

    def cookies(reply):
        return {"Cookie": "; ".join(f"{name}={text}" for name, text in reply.cookies.items())}

    options = {"trust_env": False, "timeout": 120}
    form = httpx2.get(f"{first}/sign-in/", **options)
    csrf = re.search(r'"csrfmiddlewaretoken" value="(\w+)"', form.text)[1]
    typed = {"username": "admin", "password": password, "csrfmiddlewaretoken": csrf}
    sent = httpx2.post(f"{second}/sign-in/", data=typed, headers=cookies(form), **options)
    return httpx2.get(f"{first}/tokens/", headers=cookies(sent), **options).status_code == 200


def test_its_console_deploys_a_service_and_still_runs_it_after_an_upgrade(release, tmp_path):
    release.helm("install")
    release.connect()
    assert [len(release.pods(part)) for part in ("web", "worker", "beat")] == [2, 2, 1]
    (region,) = release.get("regions/")["results"]
    assert (region["runtime"], region["title"]) == ("kubernetes", TITLE)
    check = release.get("regions/cluster/check/")
    assert not [each for each in check["findings"] if each["verdict"] == "missing"]

    assert not signs_in_across_replicas(release, "admin")
    password = re.search(r"Password: +(\S+)", release.run("reset-password"))[1]
    assert signs_in_across_replicas(release, password)

    write_model(model := tmp_path / "models" / "tiny")
    release.deploy(name="bot", model=str(model))
    service = Deployed(release, "bot")
    service.wait("Running", 400)
    assert ask(release.client_of(service), "bot")

    key = release.namespace.file_in("keepwarm-key", "secret-key")
    workers = {pod["metadata"]["uid"] for pod in release.pods("worker")}
    release.values["region"]["settings"]["trusted_proxies"] = ["10.9.0.0/16"]
    release.values["web"] = release.values["worker"] = {"replicas": 1}
    release.helm("upgrade")
    # Until it is gone, an old replica may still be sent a call.
    web = "--selector=app.kubernetes.io/component=web"
    wait_for(lambda: len(release.namespace.get("pods", web)) == 1, 200, 1)
    assert release.namespace.file_in("keepwarm-key", "secret-key") == key
    assert workers.isdisjoint(pod["metadata"]["uid"] for pod in release.pods("worker"))
    assert release.get("regions/cluster/")["settings"]["trusted_proxies"] == ["10.9.0.0/16"]
    service.wait("Running", 400)
    assert ask(release.client_of(service), "bot")  # with a new key, so the router trusts them

    release.api.delete("bot/").raise_for_status()
    wait_for(lambda: release.api.get("bot/").status_code == 404, 400, 0.5)
