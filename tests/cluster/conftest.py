import httpx2
import openai
import pytest

from deployments import actions, keys
from deployments.weights import hub
from tests.support.cluster import SMALL_MODEL, admitted


def pytest_collection_finish(session):
    """Outside any test's time limit. Pods read the model from this machine's cache."""
    marks = ("cluster", "engine")
    if any(all(map(item.get_closest_marker, marks)) for item in session.items):
        hub.download(hub.describe_hub_model(SMALL_MODEL, None), lambda *_: None)


@pytest.fixture
def deploy(cluster_workspace, model):
    def deploy(**spec):
        return actions.deploy(cluster_workspace, {"name": "bot", "model": model} | spec)

    return deploy


@pytest.fixture
def writes(monkeypatch):
    made, send = [], httpx2.Client.send

    def recording(client, request, **options):
        if request.method != "GET" and request.url.scheme == "https":
            made.append(f"{request.method} {request.url.path}")
        return send(client, request, **options)

    monkeypatch.setattr(httpx2.Client, "send", recording)
    return made


@pytest.fixture
def change_region(cluster_workspace):
    def change(container=None, **changes):
        region = cluster_workspace.region
        settings = region.cluster_settings
        (settings[container] if container else settings).update(changes)
        region.save()

    return change


@pytest.fixture
def client_of(namespace):
    def client_of(service):
        _, key = keys.create_key(service, "acme")
        url = namespace.url_of(service.endpoint)
        return admitted(openai.OpenAI(base_url=url, api_key=key, max_retries=0))

    return client_of
