"""A database with the default places, on a machine of known size. Nothing is started."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from console.models import ApiToken
from deployments import actions
from deployments.defaults import create_default_places
from deployments.fit.resources import Capacity, Gpu
from deployments.models import Workspace
from deployments.runtimes.local import machine
from deployments.units import GIB
from tests.standin.model import write_model


@pytest.fixture
def workspace(db, settings, monkeypatch):
    monkeypatch.setattr(machine, "capacity", lambda: Capacity((0, 1, 2, 3), 16 * GIB, 16 * GIB))
    create_default_places(settings.HOME.network)
    return Workspace.objects.get()


@pytest.fixture
def gpus(workspace, monkeypatch):
    """A larger machine, whose last GPU is smaller than the others."""
    cards = tuple(Gpu(f"GPU-{n}", "Card", size * GIB) for n, size in enumerate((24, 24, 24, 16)))
    monkeypatch.setattr(machine, "capacity", lambda: Capacity((0, 1), 512 * GIB, 512 * GIB, cards))
    return [card.uuid for card in cards]


@pytest.fixture
def model(settings, tmp_path):
    settings.KEEPWARM_MODEL_ROOTS = [tmp_path / "models"]
    write_model(tmp_path / "models" / "tiny")
    return str(tmp_path / "models" / "tiny")


@pytest.fixture
def service(workspace, model):
    return actions.deploy(workspace, {"name": "bot", "model": model})


@pytest.fixture
def member(workspace):
    def create(role):
        user = User.objects.create_user(role)
        if role != "outsider":
            workspace.memberships.create(user=user, role=role)
        return user

    return create


class ApiClient(Client):
    def __init__(self, user):
        super().__init__(headers={"Authorization": f"Bearer {ApiToken.issue(user)}"})

    def send(self, method, path, body=None):
        return getattr(self, method)(path, body or {}, content_type="application/json")


@pytest.fixture
def api(member):
    return ApiClient(member("developer"))


@pytest.fixture
def as_administrator(workspace):
    """For pages and the API alike."""
    user = User.objects.create_superuser("root")
    client = ApiClient(user)
    client.force_login(user)
    return client


@pytest.fixture
def signed_in(client, member):
    client.force_login(member("admin"))
    return client
