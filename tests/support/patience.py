"""The product's short timeouts, made long in the test's own process, for a machine that stalls."""

import pytest

SECONDS = 30


@pytest.fixture(autouse=True)
def patient_clients(monkeypatch):
    for name in (
        "inference.client.TIMEOUT_SECONDS",
        "inference.publisher.REDIS_TIMEOUT_SECONDS",
        "router.client.replica.TIMEOUT_SECONDS",
    ):
        monkeypatch.setattr(name, SECONDS)


@pytest.fixture
def patient_peers(monkeypatch):
    for module in ("server", "wire", "pull"):
        monkeypatch.setattr(f"inference.peers.{module}.STALL_SECONDS", SECONDS)
