from ipaddress import ip_address, ip_network

import pytest

from deployments import actions, allocation, snapshots
from deployments.models import Role

VPCS = "regions/local/vpcs/"
SWITCHES, GROUPS = f"{VPCS}lab/vswitches/", f"{VPCS}lab/security-groups/"


@pytest.fixture
def lab(rest):
    rest("post", VPCS, {"name": "lab", "cidr": " 127.9.0.0/16 "})
    rest("post", SWITCHES, {"name": "default", "cidr": "127.9.1.0/24"})
    rest("post", GROUPS, {"name": "default", "sources": ["vpc"]})


@pytest.mark.parametrize(
    ("path", "cidr", "said"),
    [
        (VPCS, "10.0.0.0/16", "inside 127.0.0.0/8"),
        (VPCS, "127.0.0.0/8", "clear of 127.0.0.0/16"),
        (VPCS, "127.0.4.0/22", "clear of 127.0.0.0/16"),
        (VPCS, "127.8.0.0/15", "overlaps VPC lab"),
        (VPCS, "127.9.4.0/24", "overlaps VPC lab"),
        (VPCS, "127.8.0.1/24", "Did you mean 127.8.0.0/24?"),
        (VPCS, "127.8.0.0", "at least 16 addresses"),
        (VPCS, "fd00::/16", "IPv4"),
        (VPCS, "127.8.0.0/33", "no address range"),
        (SWITCHES, "127.8.0.0/24", "inside VPC lab"),
        (SWITCHES, "127.8.0.0/15", "inside VPC lab"),
        (SWITCHES, "127.9.1.128/25", "overlaps vSwitch default"),
        (SWITCHES, "127.9.2.0/29", "at least 16 addresses"),
    ],
)
def test_a_range_that_cannot_work_is_refused(lab, rest, path, cidr, said):
    assert said in rest.refused("post", path, {"name": "new", "cidr": cidr})["cidr"]


def test_no_range_may_hand_out_the_homes_own_address(rest, settings, monkeypatch):
    monkeypatch.setattr(type(settings.HOME), "control_address", "127.9.4.1")
    assert "itself" in rest.refused("post", VPCS, {"name": "a", "cidr": "127.9.0.0/16"})["cidr"]
    rest("post", VPCS, {"name": "a", "cidr": "127.9.4.0/22"})


def test_a_vpc_keeps_its_vswitches_inside_it(lab, rest):
    refusal = rest.refused("patch", f"{VPCS}lab/", {"cidr": "127.9.2.0/23"})
    assert "vSwitch default (127.9.1.0/24) would lie outside" in refusal["cidr"]
    rest("patch", f"{VPCS}lab/", {"cidr": "127.9.0.0/23"})


def test_what_a_service_uses_stays_as_it_is_even_while_it_is_stopped(lab, rest, workspace, model):
    spec = {"name": "bot", "model": model, "network": {"vpc": "lab"}}
    service = actions.stop(actions.deploy(workspace, spec))
    assert ip_address(service.address) in ip_network("127.9.1.0/24")
    for path, cidr in ((f"{VPCS}lab/", "127.9.0.0/20"), (f"{SWITCHES}default/", "127.9.0.0/23")):
        assert "Service bot" in rest.refused("patch", path, {"cidr": cidr})["cidr"]
    used = (f"{SWITCHES}default/", f"{GROUPS}default/", "regions/local/resource-groups/default/")
    for path in used:
        assert "in use by service bot" in rest.conflict("delete", path)
    assert "vSwitch default" in rest.conflict("delete", f"{VPCS}lab/")

    service.delete()
    for path in (*used, f"{VPCS}lab/"):
        rest("delete", path)


def test_routers_that_cannot_be_told_are_named_and_hold_up_no_others(
    rest, workspace, model, monkeypatch
):
    def publish(service):
        if service.name == "a":
            raise OSError(28, "No space left on device")
        told.append(service.name)

    told = []
    for name in "ab":
        allocation.add_pod(actions.deploy(workspace, {"name": name, "model": model}), Role.ROUTER)
    monkeypatch.setattr(snapshots, "publish", publish)
    reply = rest("patch", f"{VPCS}default/security-groups/default/", {"sources": []}, 503)
    assert "saved, but the routers of a (No space left on device)" in reply["detail"]
    assert told == ["b"]


def test_sources_are_read_as_people_paste_them(lab, rest, as_administrator):
    typed = "Machine\r\n\r\n 10.0.0.0/8, 192.168.1.7\r\n10.0.0.0/255.0.0.0\r\n2001:DB8::/32\r\n"
    as_administrator.post(f"/administration/{GROUPS}default/edit/", {"sources": typed})
    sources = rest("get", f"{GROUPS}default/")["sources"]
    assert sources == ["machine", "10.0.0.0/8", "192.168.1.7/32", "2001:db8::/32"]
    refusal = rest.refused("patch", f"{GROUPS}default/", {"sources": ["10.0.0.1/8"]})
    assert "Did you mean 10.0.0.0/8?" in refusal["sources"]
