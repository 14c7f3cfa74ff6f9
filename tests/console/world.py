"""One of everything that an address can name, and for each call a body that it would accept."""

import contextlib
import re
import socket
import uuid
from ipaddress import IPv4Network

import msgspec
import pytest
from django.contrib.auth.models import User
from django.db import transaction

from console.models import ApiToken, Draft
from deployments import actions, allocation, hub_tokens, keys, snapshots
from deployments.administration.regions import Regions
from deployments.errors import Refused
from deployments.models import Role, Status, Template, Workspace
from deployments.weights import lookup
from inference.client import PodClient, PodUnreachable
from router.client import RouterClient, RouterUnreachable, Trial
from router.config import SNAPSHOT_PATH, STATE_PATH
from router.insight.config import INSPECT_PATH
from router.results.config import ENTRIES_PATH, REPORT_PATH
from tests.console import replicas
from tests.support.fake_cluster import kubeconfig

PASSWORD = "wool and embers"
MEMBERS = ("viewer", "developer", "admin")
USERS = (*MEMBERS, "root", "outsider", "spare", "newcomer")

_KEY_ID = 10**6
_TOKEN_IDS = {name: 10**6 + number for number, name in enumerate(USERS)}
_PARAMETER = re.compile(r"<\w+:(\w+)>|\{(\w+)\}")
_CLUSTER = {"runtime": "kubernetes", "kubeconfig": kubeconfig()}
_OF_A_CLUSTER = r"v1/regions/[^/]+/$|/check/$"
_ROUTER_SAYS = {
    **{path: {"snapshot_version": 0, "pods": []} for path in (STATE_PATH, SNAPSHOT_PATH)},
    ENTRIES_PATH: [replicas.entry()],
    REPORT_PATH: {
        **{"incarnation": "a", "tenants": {}, "lookups": {}, "adjustments": []},
        **{"spaces": [replicas.space("memory", "bot-router-1")], "redis_timeout_ms": 5},
        "semantic_hits": [replicas.semantic_hit()],
    },
    INSPECT_PATH: {
        **dict.fromkeys(("first_tokens", "second_tokens", "shared_tokens", "block_size"), 32),
        **dict.fromkeys(("reusable_tokens", "stranded_tokens"), 0),
        **dict.fromkeys(("computed_seconds", "stranded_seconds")),
        **dict.fromkeys(("before", "first_after", "second_after", "place"), ""),
        "cause": "unrelated",
    },
}


def values_for(route, user):
    """For the parameters of a route, in Django's spelling or in OpenAPI's."""
    known = {
        "workspace": "spare" if re.search(r"v1/workspaces/[^/]+/$", route) else "default",
        "vpc": "spare" if re.search(r"v1/.*/vpcs/[^/]+/$", route) else "default",
        "name": "bot" if "/services/" in route else "spare",
        **dict.fromkeys(
            ("id", "pk", "key_id", "token_id"), _KEY_ID if "/keys/" in route else _TOKEN_IDS[user]
        ),
        "region": "spare" if user == "root" and re.search(_OF_A_CLUSTER, route) else "local",
        **{"pod": "bot-1", "number": 1, "slug": "review"},
        "draft_id": _draft_id(user, deployed=route.endswith("/deployed/")),
    }
    if re.search(r"/catalogue/\W*(str:)?name", route):
        known["name"] = "Qwen3-8B"
    if re.search(r"/regions/<str:name", route):
        known["name"] = "spare"
    return {name: known.get(name) for name in map("".join, _PARAMETER.findall(route))}


def url_for(route, user, **chosen):
    values = values_for(route, user) | chosen
    return _PARAMETER.sub(lambda found: str(values[found[1] or found[2]]), route)


def _draft_id(user, deployed):
    return uuid.uuid5(uuid.NAMESPACE_OID, f"{user} {deployed}")


class World:
    def __init__(self, workspace, model):
        self.model, region = model, workspace.region
        spare = Workspace.objects.create(name="spare", region=region)
        self.users = {
            name: User.objects.create_user(name, password=PASSWORD, is_superuser=name == "root")
            for name in USERS
        }
        for place in (workspace, spare):
            for name in (*MEMBERS, "spare"):
                role = name if name in MEMBERS else "viewer"
                place.memberships.create(user=self.users[name], role=role)
        self.tokens = {name: ApiToken.issue(user, "own") for name, user in self.users.items()}

        vpc = region.vpcs.get()
        *_, self.free_range, last_range = map(str, IPv4Network(vpc.cidr).subnets(2))
        vpc.vswitches.create(name="spare", cidr=last_range)
        vpc.security_groups.create(name="spare")
        region.vpcs.create(name="spare", cidr="127.1.0.0/24")
        region.resource_groups.create(name="spare")
        Regions(self.users["root"]).create({"name": "spare"} | _CLUSTER)
        Template.objects.create(name="spare", spec={"replicas": 2})
        hub_tokens.set_token(workspace, "hf_ofTheWorkspace")

        spec = {"name": "bot", "model": model, "result_cache": {"enabled": True}}
        self.service = actions.deploy(workspace, spec)
        for role in (Role.INFERENCE, Role.ROUTER):
            allocation.add_pod(self.service, role)
        self.service.pods.update(status=Status.RUNNING, has_served=True)
        keys.create_key(self.service, "acme")
        self.service.keys.update(id=_KEY_ID)
        for name, user in self.users.items():
            user.api_tokens.update(id=_TOKEN_IDS[name])
            for deployed in (None, self.service):
                draft_id = _draft_id(name, bool(deployed))
                Draft.objects.create(id=draft_id, user=user, workspace=workspace, deployed=deployed)

    def body(self, route, method):
        fresh, spec = {"name": "fresh"}, {"name": "fresh", "model": self.model}
        bodies = {
            **dict.fromkeys(("workspaces", "tokens", "clone", "security-groups"), fresh),
            **dict.fromkeys(("services", "import", "catalogue"), spec),
            "regions": fresh | _CLUSTER | {"namespace": "fresh"},
            "resource-groups": fresh,
            "users": fresh | {"password": PASSWORD},
            "members": {"name": "newcomer"},
            "templates": fresh | {"spec": {"replicas": 2}},
            "vpcs": fresh | {"cidr": "127.2.0.0/24"},
            "vswitches": fresh | {"cidr": self.free_range},
            **{end: {"tenant": "acme"} for end in ("keys", "invalidate")},
            **{end: {"token": "hf_anotherToken"} for end in ("hub-token", "secrets")},
            "password": {"current_password": PASSWORD, "new_password": "felt and kindling"},
            "playground": {"messages": [{"role": "user", "content": "Hello"}]},
            **{end: {"first": "One", "second": "Two"} for end in ("inspect", "inspector")},
            "scale": {"replicas": 2},
        }
        return {} if method == "PATCH" else bodies.get(route.split("/")[-2], {})


@contextlib.contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@pytest.fixture
def world(workspace, model, fake_cluster, monkeypatch):
    """No worker runs, routers and a cluster are faked, and other calls outward fail the test."""

    def ask_router(_, method, path, answer, *more):
        if path not in _ROUTER_SAYS:
            raise RouterUnreachable
        return msgspec.json.decode(msgspec.json.encode(_ROUTER_SAYS[path]), type=answer)

    async def chunks():
        yield b'data: {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}\n\n'

    @contextlib.asynccontextmanager
    async def trial(*_):
        yield Trial(200, "text/event-stream", None, chunks())

    def raising(error):
        def call(*_):
            raise error()

        return call

    monkeypatch.setattr(RouterClient, "_call", ask_router)
    monkeypatch.setattr(RouterClient, "trial", trial)
    monkeypatch.setattr(PodClient, "counters", raising(PodUnreachable))
    monkeypatch.setattr(snapshots, "announce_generation", lambda *_: None)
    monkeypatch.setattr(lookup, "_on_hub", raising(lambda: Refused.field("model", "Not there.")))
    monkeypatch.setattr(socket.socket, "connect", lambda _, to: pytest.fail(f"It called {to}."))
    return World(workspace, model)
