"""Keys are revoked and services deleted while their region's API is out of reach."""

import pytest
from django.core.management import CommandError, call_command

from deployments import actions, keys, snapshots
from deployments.models import AuditEntry, Region, Service, Status
from deployments.runtimes.interface import RegionTrouble
from deployments.runtimes.local.runtime import LocalRuntime
from tests.support.passes import reconciled

KEYS = "/api/v1/workspaces/default/services/bot/keys/"


class Api:
    def __init__(self):
        self.is_down, self.written = False, []

    def check(self):
        if self.is_down:
            raise RegionTrouble("The cluster's API cannot be reached.", is_refusal=False)


@pytest.fixture
def region(cached, routers, monkeypatch):
    api = Api()

    def write(_runtime, _service, snapshot):
        api.check()
        api.written.append(snapshot)

    monkeypatch.setattr(LocalRuntime, "write_snapshot", write)
    for name in ("processes", "halt"):
        monkeypatch.setattr(LocalRuntime, name, lambda *_: api.check())
    for tenant in ("kept", "leaked"):
        keys.create_key(cached, tenant)
    api.is_down = True
    return api


def tenants(router):
    return [key.tenant for key in router.pushed[-1].keys]


def revoke(api, service):
    return api.delete(f"{KEYS}{service.keys.get(tenant='leaked').pk}/")


def test_a_revocation_reaches_the_routers_at_once_and_their_file_later(
    region, cached, routers, api
):
    assert revoke(api, cached).status_code == 204
    assert list(map(tenants, routers)) == [["kept"], ["kept"]]
    assert AuditEntry.objects.filter(action="key.revoke").count() == 1

    region.is_down, before = False, len(region.written)
    assert snapshots.store(cached).version > routers[0].pushed[-1].version
    assert len(region.written) == before + 1


def test_a_router_that_cannot_be_told_is_named_and_is_told_by_a_pass(region, cached, routers, api):
    routers[1].is_down = True
    reply = revoke(api, cached)
    assert (reply.status_code, cached.keys.count()) == (503, 1)
    assert f"is revoked, but {routers[1].name} may accept it" in reply.json()["detail"]

    routers[1].is_down = False
    assert "cannot be reached" in reconciled(cached).reason
    assert tenants(routers[1]) == ["kept"]


def test_a_deleted_service_takes_no_key_while_it_waits_and_can_be_forgotten(
    region, cached, routers
):
    with pytest.raises(CommandError, match="being deleted"):
        call_command("forget", "default", "bot")
    actions.delete(cached)
    assert reconciled(cached).status == Status.DELETING
    assert list(map(tenants, routers)) == [[], []]

    with pytest.raises(CommandError, match="a cluster's"):
        call_command("forget", "default", "bot")
    Region.objects.update(runtime=Region.KUBERNETES)
    assert f"keepwarm.io/uid={cached.uid.hex}" in call_command("forget", "default", "bot")
    assert not Service.objects.exists()
