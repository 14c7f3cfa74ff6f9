"""What a service's objects say, without a cluster."""

import base64
import json

import pytest

from deployments import actions, allocation, configs
from deployments.defaults import furnish
from deployments.models import Region, Role
from deployments.runtimes.kubernetes.blueprints import blueprint_of
from deployments.runtimes.kubernetes.pod_manifests import pod_manifests
from deployments.runtimes.kubernetes.service_manifests import service_manifests
from deployments.runtimes.kubernetes.settings import settings_of
from deployments.units import GIB
from tests.support.phantom_node import see_phantom_node


@pytest.fixture
def region(db, monkeypatch, hub):
    see_phantom_node(monkeypatch)
    hub.publish("acme/tiny")
    region = Region.objects.create(name="cloud", title="Cloud", runtime=Region.KUBERNETES)
    furnish(region, "team")
    return region


def deploy(region, workspace="default", **spec):
    place, _ = region.workspaces.get_or_create(name=workspace)
    return actions.deploy(place, {"name": "bot", "model": "acme/tiny"} | spec)


def objects_of(service, role):
    pod, settings = allocation.add_pod(service, role), settings_of(service.workspace.region)
    manifests = pod_manifests(pod, blueprint_of(pod, settings, None), settings)
    return {manifest["kind"]: manifest for manifest in manifests}


def pod_spec(objects):
    return objects["Deployment"]["spec"]["template"]["spec"]


def test_a_gpu_pod_has_its_groups_place_and_the_fit_checks_sizes(region):
    toleration = {"key": "gpu", "operator": "Exists"}
    selector = {"keepwarm.io/test": "phantom"}
    region.resource_groups.update(node_selector=selector, tolerations=[toleration])
    region.vpcs.get().vswitches.update(zone="north")
    service = deploy(
        region, template="single-machine-multi-gpu", context_cache={"capacity": "8GiB"}
    )
    objects = objects_of(service, Role.INFERENCE)
    spec, reserved = pod_spec(objects), service.sizing.pod.memory

    assert (spec["nodeSelector"], spec["tolerations"]) == (selector, [toleration])
    assert '"values": ["north"]' in json.dumps(spec["affinity"])
    assert spec["containers"][0]["resources"] == {
        "requests": {"memory": str(reserved), "cpu": "2000m"},
        "limits": {"memory": str(reserved * 5 // 4), "nvidia.com/gpu": "2"},
    }
    assert "nvidia.com/gpu" not in spec["initContainers"][0]["resources"]["limits"]
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    assert volumes["shared-memory"]["emptyDir"] == {"medium": "Memory", "sizeLimit": str(10 * GIB)}
    config = json.loads(base64.b64decode(objects["Secret"]["data"]["pod.json"]))
    assert (config["gpus"], config["cores"]) == (["0", "1"], [])


@pytest.mark.parametrize("role", [Role.INFERENCE, Role.ROUTER, Role.REDIS, Role.RESULTS])
def test_the_longest_name_fits_and_secrets_stay_in_the_secret(region, role):
    service = deploy(region, name="a" * 40, result_cache={"enabled": True, "shards": 2})
    objects = objects_of(service, role)
    name = objects["Service"]["metadata"]["name"]
    assert len(name) <= 63
    assert service.pods.get().address == f"{name}.team.svc"
    shown = json.dumps([objects["Deployment"], objects["Service"]])
    for secret in (service.secret, service.redis_password, service.shard_password):
        assert secret not in shown


def test_two_workspaces_can_have_a_service_of_one_name_in_one_namespace(region):
    assert deploy(region, "one").address != deploy(region, "two").address


@pytest.mark.parametrize(
    ("sources", "callers"),
    [
        ([], None),
        (["vpc"], [{"podSelector": {}}]),
        (["machine"], [{"ipBlock": {"cidr": "192.0.2.1/32"}}]),
        (["198.51.100.0/24"], [{"ipBlock": {"cidr": "198.51.100.0/24"}}]),
    ],
)
def test_the_endpoint_is_open_to_the_security_group_alone(region, sources, callers):
    service = deploy(region)
    service.security_group.sources = sources
    manifests = service_manifests(service, settings_of(region), None, ["192.0.2.1/32"], None)
    closing, opening = (each["spec"] for each in manifests if each["kind"] == "NetworkPolicy")
    assert closing["ingress"] == [{"from": [{"podSelector": closing["podSelector"]}]}]
    assert opening["ingress"] == (
        [{"from": callers, "ports": [{"port": 18080}]}] if callers else []
    )


def test_a_changed_setting_replaces_only_the_pods_that_it_concerns(region):
    service = deploy(region)
    before = {role: configs.fingerprint(service, role) for role in Role}
    service.resource_group.region.cluster_settings = {
        "redis": {"image": "valkey:9"},
        "trusted_proxies": ["192.0.2.0/24"],
    }
    changed = {role for role in Role if configs.fingerprint(service, role) != before[role]}
    assert changed == {Role.REDIS, Role.RESULTS}


@pytest.mark.parametrize(
    "correction", [{"router": {"image": "right:1"}}, {"model_cache": {"size": "2GiB"}}]
)
def test_a_corrected_downloader_or_model_cache_reaches_new_pods(region, correction):
    def as_set(**settings):
        service.resource_group.region.cluster_settings = settings
        service.workspace.region.cluster_settings = settings
        spec = pod_spec(objects_of(service, Role.INFERENCE))
        models = next(volume for volume in spec["volumes"] if volume["name"] == "models")
        fetching = spec["initContainers"][0]["image"], models
        return configs.fingerprint(service, Role.INFERENCE), fetching

    service, first = deploy(region), {"model_cache": {"size": "1GiB"}}
    before, after = as_set(**first), as_set(**first | correction)
    assert all(old != new for old, new in zip(before, after, strict=True))
