"""The demo: two pods of a small model, and one long prompt answered from each tier."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass

from deployments import actions
from deployments.defaults import DEFAULT
from deployments.errors import SetupError
from deployments.history.counts import SOURCES, Tokens
from deployments.models import Role, Service, Status, Workspace
from inference.client import PodClient, PodUnreachable

SPEC = {"name": "demo", "model": "HuggingFaceTB/SmolLM2-135M-Instruct", "replicas": 2}

_PROMPT = " ".join(
    f"Room {room} is on floor {room % 7 + 1}, and its oven is kept at {room % 50 + 60} degrees."
    for room in range(100, 280)  # about 4,000 tokens
)
_SETTLE_SECONDS = 1  # for the engine to count the request and to announce its blocks


@dataclass(frozen=True)
class Timing:
    pod: str
    seconds: float
    tokens: Tokens  # as the engine counted them

    @property
    def source(self) -> str:
        return max(SOURCES, key=lambda source: getattr(self.tokens, source))


def deploy_demo() -> Service:
    if not (workspace := Workspace.objects.filter(name=DEFAULT).first()):
        raise SetupError(f"The demo runs in workspace {DEFAULT}. Add it under Administration.")
    existing = workspace.services.filter(name=SPEC["name"]).first()
    return actions.start(existing) if existing else actions.deploy(workspace, SPEC)


def time_the_tiers(service: Service) -> Iterator[Timing]:
    """Calls the pods directly, since the router would keep to the pod that has the prompt."""
    pods = list(service.pods.filter(role=Role.INFERENCE, status=Status.RUNNING))
    if len(pods) < 2:
        raise SetupError(f"The demo needs two pods. Scale {service.name} to 2, or delete it.")
    clients = {pod.name: PodClient(pod.url, service.secret) for pod in pods[:2]}
    first, second = clients
    salt = secrets.token_hex(16)  # so that an earlier demo's blocks do not count
    try:
        for client in clients.values():  # an engine's very first request is slow
            client.first_token(service.name, "Hello", salt)
        time.sleep(_SETTLE_SECONDS)
        for name in (first, first, second):
            before = clients[name].counters()
            seconds = clients[name].first_token(service.name, _PROMPT, salt).seconds
            time.sleep(_SETTLE_SECONDS)
            after = clients[name].counters()
            counted = (getattr(after, source) - getattr(before, source) for source in SOURCES)
            yield Timing(name, seconds, Tokens(*counted))
    except PodUnreachable as error:
        raise SetupError(f"The demo's prompt got no answer. {error}") from error
