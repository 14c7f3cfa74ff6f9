"""Calls to a deployed service that has a result cache, and to the parts behind it."""

import re
import secrets
from urllib.parse import urlsplit

import httpx2
import redis

from deployments.models.services import POD_PORT, REDIS_PORT
from tests.standin.model import write_embedder
from tests.support.sealed import config_of, snapshot_of
from tests.support.waiting import wait_for


def semantic(install, **settings):
    embedder = write_embedder(install.folder / "models" / "embedder")
    return {"enabled": True, "match": "semantic", "embedder": str(embedder)} | settings


def fresh_question():
    return f"What is in drawer {secrets.randbelow(10**12)}?"


class Caller:
    """Each call has a connection of its own, and so comes to any of the router replicas."""

    def __init__(self, service):
        self._url = service.get()["endpoint"]
        self._headers = {"Authorization": service.post("keys/", tenant="acme")["key"]}

    def post(self, path, body):
        reply = httpx2.post(
            self._url + path,
            json=body,
            headers=self._headers,
            timeout=60,
            trust_env=False,
            verify=False,
        )
        return reply.raise_for_status()

    def ask(self, text):
        """What it said, and where it came from: a tier, or None."""
        body = {"messages": [{"role": "user", "content": text}], "temperature": 0}
        reply = self.post("/chat/completions", body)
        hit = re.search(r"; hit;.*detail=(\w+)", reply.headers.get("Cache-Status", ""))
        return reply.json()["choices"][0]["message"]["content"], hit and hit[1]

    def until_from(self, text, *tiers):
        wait_for(lambda: self.ask(text)[1] in tiers)


def standin(install, pod):
    """A client for the routes under /standin/ of the pod of that name."""
    config = config_of(install, pod)
    return httpx2.Client(
        base_url=f"http://{config['host']}:{POD_PORT}/standin/",
        headers={"Authorization": f"Bearer {config['secret']}"},
        timeout=60,
        trust_env=False,
        verify=False,
    )


def shard_pods(service):
    return [pod for pod in service.pods("redis") if pod["cache"] == "result"]


def shards(install, service):
    """A client for each shard, with the password that the routers were given."""
    pods = shard_pods(service)
    snapshot = snapshot_of(install, pods[0]["name"])
    password = urlsplit(snapshot["result_cache"]["tiers"]["redis_urls"][0]).password
    return [redis.Redis(pod["address"], REDIS_PORT, password=password) for pod in pods]


def is_one_cluster(clients):
    states = [client.execute_command("CLUSTER INFO") for client in clients]
    wanted = ("ok", 16384, len(clients))
    return all(
        (s["cluster_state"], int(s["cluster_slots_ok"]), int(s["cluster_known_nodes"])) == wanted
        for s in states
    )
