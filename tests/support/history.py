"""Figures that a test decides on, at a time that it decides on."""

from types import SimpleNamespace

import pytest

from deployments.history import store, windows


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1_800_000_007)
    monkeypatch.setattr(windows, "now", lambda: clock.now)
    return clock


def count_for(service, counts, pod=None, tenant="", model=None):
    store.add(list(store.shares(service, model or service.spec.model, pod, {tenant: counts})))
