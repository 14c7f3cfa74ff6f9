"""Router replicas that are only an admin address, so that a test decides what they report."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import pytest

from deployments import actions, allocation
from deployments.models import Role, Status
from deployments.models.services import ADMIN_PORT
from router.config import SNAPSHOT_PATH, STATE_PATH, ReplicaState, Snapshot
from router.insight.config import TRAFFIC_PATH
from router.results import config

KEY = "0123456789abcdef0123456789abcdef"


class Replica(ThreadingHTTPServer):
    def __init__(self, service):
        self.pod = allocation.add_pod(service, Role.ROUTER)
        self.pod.status, self.pod.has_served = Status.RUNNING, True
        self.pod.save()
        self.name, self.pushed, self.queries, self.entries = self.pod.name, [], [], []
        self.unconfirmed = self.is_down = False
        self.before_answering = lambda: None
        self.reports()
        super().__init__((self.pod.address, ADMIN_PORT), _Handler)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def settings(self):
        return self.pushed[-1].result_cache

    def reports(self, **fields):
        empty = {"tenants": {}, "lookups": {}, "spaces": [], "adjustments": [], "semantic_hits": []}
        self.report = config.Report(**{"incarnation": "a", "redis_timeout_ms": 5, **empty} | fields)

    def answer(self, path, body):
        self.before_answering()
        if path == SNAPSHOT_PATH:
            self.pushed.append(msgspec.json.decode(body, type=Snapshot))
            self.unconfirmed = False
        if path in (SNAPSHOT_PATH, STATE_PATH):
            version = self.pushed[-1].version if self.pushed else -1
            return ReplicaState(snapshot_version=version, pods=(), unconfirmed=self.unconfirmed)
        if path == config.ENTRIES_PATH:
            self.queries.append(msgspec.json.decode(body, type=config.EntryQuery))
            return self.entries
        assert path == config.REPORT_PATH
        return self.report


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.server.is_down and self.path != TRAFFIC_PATH:
            answer = msgspec.json.encode(self.server.answer(self.path, body))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer)

    do_PUT = do_POST = do_GET

    def log_message(self, *_):
        pass


def entry(**fields):
    usual = {"key": KEY, "tenant": "acme", "route": "/v1/completions", "tags": (), "tier": "disk"}
    times = {"stored_at": 1e9, "used_at": 1e9, "expires_at": 2e9}
    return config.EntrySummary(**{**usual, **times, "size": 500, "hits": 0} | fields)


def semantic_hit(**fields):
    usual = {"at": 1e9, "tenant": "acme", "key": KEY, "similarity": 0.934}
    return config.SemanticHit(
        **{"asked": "今日天气如何", "matched": "今天天气怎么样", **usual} | fields
    )


def histogram(*counts, seconds=0):
    rest = [0] * (len(config.LOOKUP_SECONDS) + 1 - len(counts))
    return config.Histogram(counts=[*counts, *rest], seconds=seconds)


def space(tier, node, used_bytes=2**20):
    return config.Space(tier=tier, node=node, entries=3, used_bytes=used_bytes, limit_bytes=2**24)


@pytest.fixture
def cached(workspace, model):
    spec = {"router": {"replicas": 2}, "result_cache": {"enabled": True}}
    return actions.deploy(workspace, {"name": "bot", "model": model, **spec})


@pytest.fixture
def routers(cached):
    replicas = Replica(cached), Replica(cached)
    yield replicas
    for replica in replicas:
        replica.shutdown()
        replica.server_close()
