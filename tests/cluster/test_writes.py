"""What a pass writes to a cluster. The pods here ask for a node that is not there."""

import json

import pytest

from deployments import actions
from deployments.models import Service, Status, Workload
from deployments.runtimes.kubernetes import launches, upkeep
from deployments.runtimes.kubernetes.kinds import KINDS, content_key
from deployments.runtimes.kubernetes.names import object_name
from tests.support.passes import reconcile_to, reconcile_until, reconciled
from tests.support.phantom_node import PHANTOM_LABELS, see_phantom_node

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(900)]


@pytest.fixture(autouse=True)
def group(cluster_workspace, monkeypatch):
    see_phantom_node(monkeypatch)
    group = cluster_workspace.region.resource_groups.get()
    group.node_selector, group.gpus = PHANTOM_LABELS, []
    group.save()
    return group


def contents(namespace):
    """Less what is new each time that an object is made."""
    found = {}
    for live in namespace.get(",".join(KINDS)):
        content, name = live[content_key(live["kind"])], live["metadata"]["name"]
        kept = {k: v for k, v in content.items() if not k.startswith(("clusterIP", "snapshot"))}
        found[live["kind"], name] = live["metadata"].get("labels"), sorted(content), kept
    return found


def test_what_is_edited_or_deleted_by_hand_is_put_back_once(deploy, namespace, writes):
    service = reconcile_to(deploy(), Status.WAITING, "No node can take it: 0/")
    before, kubectl = contents(namespace), namespace.kubectl
    snapshot = object_name(service, "bot-snapshot")

    def named(kind, stem):
        return f"{kind}/{object_name(service, stem)}"

    def patch(target, path, **change):
        kubectl("patch", target, "--type=json", "-p", json.dumps([{"path": path, **change}]))

    kubectl("set", "env", named("deployment", "bot-1"), "ADDED=1")
    kubectl("set", "image", named("deployment", "bot-1"), "main=other")
    kubectl("scale", named("deployment", "bot-router-1"), "--replicas=0")
    path = "/spec/template/spec/automountServiceAccountToken"
    patch(named("deployment", "bot-redis"), path, op="remove")
    patch(named("service", "bot"), "/spec/type", op="add", value="NodePort")
    patch(named("networkpolicy", "bot-pods"), "/spec/ingress/-", op="add", value={})
    patch(f"secret/{snapshot}", "/data/snapshot", op="add", value="b3RoZXI=")
    kubectl("label", named("service", "bot-1"), "keepwarm.io/uid-")
    kubectl("delete", named("secret", "bot-1"), named("poddisruptionbudget", "bot-router"))
    assert contents(namespace) != before
    reconcile_until(service, lambda _: contents(namespace) == before)
    reconcile_until(service, lambda _: namespace.file_in(snapshot, "snapshot") != b"other")

    kubectl("delete", ",".join(KINDS), "--all")
    reconcile_until(service, lambda _: contents(namespace) == before)

    writes.clear()
    reconciled(service)
    assert writes == []


def test_what_is_not_ours_is_never_touched(deploy, namespace):
    service = deploy()
    taken = object_name(service, "bot-1")
    namespace.kubectl("create", "service", "clusterip", taken, "--tcp=80")
    namespace.kubectl("create", "secret", "generic", "copy", "--from-literal=a=b")
    namespace.kubectl("label", "secret/copy", f"keepwarm.io/uid={service.uid.hex}")
    theirs = namespace.get(",".join(KINDS))

    reconcile_to(service, Status.WAITING, f"a Service named {taken} that Keepwarm did not make")
    reconcile_until(actions.delete(service), lambda seen: seen is None)
    assert namespace.get(",".join(KINDS)) == theirs


def test_gpu_pods_and_policies_pass_a_strict_dry_run_under_the_restricted_standard(
    deploy, namespace, group, cluster_workspace, hub
):
    namespace.kubectl(
        "label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted"
    )
    region = cluster_workspace.region
    region.cluster_settings = {
        "model_cache": {"size": "100GiB", "storage_class": "fast"},
        "pull_secrets": ["registry"],
        "trusted_proxies": ["192.0.2.0/24"],
    }
    region.save()
    group.gpus, group.tolerations = None, [{"key": "nvidia.com/gpu", "operator": "Exists"}]
    group.save()
    region.vpcs.get().vswitches.update(zone="north")
    hub.publish("acme/tiny")
    spec = {"template": "single-machine-multi-gpu", "result_cache": {"enabled": True, "shards": 2}}
    service = reconciled(deploy(model="acme/tiny", network={"public": True}, **spec))

    manifests = upkeep.shared_manifests(service, ["192.0.2.1/32"])
    manifests += [each for row in Workload.objects.all() for each in launches.manifests_of(row)]
    assert {each["kind"] for each in manifests} == set(KINDS)
    templates = [each["spec"]["template"] for each in manifests if each["kind"] == "Deployment"]
    limits = [each["spec"]["containers"][0]["resources"]["limits"] for each in templates]
    assert [each["nvidia.com/gpu"] for each in limits if "nvidia.com/gpu" in each] == ["2"]
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"pod-{n}"}, "spec": each["spec"]}
        for n, each in enumerate(templates)
    ]
    options = ("--dry-run=server", "--validate=strict", "--warnings-as-errors", "--force-conflicts")
    namespace.apply(*manifests, *pods, options=options)


def test_a_second_pass_over_a_hundred_unchanged_services_writes_nothing(deploy, namespace, writes):
    def is_all_made(seen):
        """Not after a pass that a busy cluster's API cut short."""
        return "No node can take it" in seen.reason or "Waiting for" in seen.reason

    for number in range(100):
        reconcile_until(deploy(name=f"bot{number}", context_cache={"enabled": False}), is_all_made)
    assert len(namespace.get("deployments")) == 200
    assert len(writes) > 1000

    writes.clear()
    for service in Service.objects.all():
        reconcile_until(service, is_all_made)
    assert writes == []
