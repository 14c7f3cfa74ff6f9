import pytest

from tests.support.fake_cluster import kubeconfig


class Calls:
    """The REST API, as an administrator."""

    def __init__(self, client):
        self.client = client

    def __call__(self, method, path, body=None, status=None):
        reply = self.client.send(method, f"/api/v1/{path}", body)
        assert reply.status_code == (status or {"post": 201, "delete": 204}.get(method, 200)), (
            reply.text
        )
        return reply.json() if reply.content else None

    def refused(self, method, path, body):
        return {field: " ".join(said) for field, said in self(method, path, body, 400).items()}

    def conflict(self, method, path, body=None):
        return self(method, path, body, 409)["detail"]


@pytest.fixture
def rest(as_administrator):
    return Calls(as_administrator)


@pytest.fixture
def cluster(rest, fake_cluster):
    """Region cloud, with no node yet, and workspace team in it."""
    rest("post", "regions/", {"name": "cloud", "runtime": "kubernetes", "kubeconfig": kubeconfig()})
    rest("post", "workspaces/", {"name": "team", "region": "cloud"})
    fake_cluster.forget()
    return fake_cluster
