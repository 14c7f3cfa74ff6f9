"""What the chart makes of its values. Nothing is installed."""

from base64 import b64decode
from importlib.metadata import version

import pytest
import yaml

from deployments.runtimes.kubernetes.permissions import rules_for
from tests.support.chart import CHART, helm

pytestmark = pytest.mark.cluster

NEEDED = {"database": {"url": "postgres://db/keepwarm"}, "broker": {"url": "redis://redis/0"}}


def render(namespace="console", **values):
    options = "--namespace", namespace, "--kube-version", "1.32.0"
    return helm("template", *options, "keepwarm", values=NEEDED | values)


def manifests(**values):
    done = render(**values)
    assert done.returncode == 0, done.stderr
    return list(filter(None, yaml.safe_load_all(done.stdout)))


@pytest.mark.parametrize("with_optional", [False, True])
def test_the_console_may_do_just_what_it_needs_to(with_optional):
    granted = {
        (role["metadata"].get("namespace"), group, resource, verb)
        for role in manifests(otherNamespaces=["lab"], rbac={"listAllPods": with_optional})
        for rule in role.get("rules", ())
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }
    assert granted == {
        (namespace, rule.group, rule.resource, verb)
        for rule in rules_for(True)
        if with_optional or not rule.optional
        for namespace in ([None] if rule.cluster_wide else ["keepwarm-services", "lab"])
        for verb in rule.verbs
    }


def test_all_of_it_passes_a_strict_dry_run_under_the_restricted_pod_standard(namespace):
    rendered = manifests(
        namespace=namespace.name,
        region={"namespace": namespace.name},
        publicUrl="https://keepwarm.example.com",
        ingress={"enabled": True, "className": "nginx", "tlsSecret": "tls"},
        imagePullSecrets=["registry"],
        tolerations=[{"operator": "Exists"}],
    )
    assert "Ingress" in {each["kind"] for each in rendered}
    namespace.kubectl(
        "label", "namespace", namespace.name, "pod-security.kubernetes.io/warn=restricted"
    )
    strictly = "--dry-run=server", "--validate=strict", "--warnings-as-errors"
    namespace.apply(*rendered, options=strictly)


def test_a_users_text_arrives_as_it_was_written():
    text = "a$(HOME)\"\n  b: {{ .Release }} #'\\"
    url = "postgres://me:p$(HOME)%40'#@db/keepwarm"
    found = manifests(env={"NOTE": text, "ON": "yes"}, database={"url": url})
    (data,) = (each["data"] for each in found if each["metadata"]["name"] == "keepwarm-settings")
    arrived = [b64decode(data[name]).decode() for name in ("NOTE", "ON", "DATABASE_URL")]
    assert arrived == [text, "yes", url]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"database": {}}, "Set either database.url or database.existingSecret."),
        ({"broker": {"url": "redis://a", "existingSecret": "b"}}, "Set either broker.url"),
        ({"database": {"url": "sqlite:///a"}}, "/database/url"),
        ({"ingress": {"enabled": True}}, "An ingress needs publicUrl."),
        ({"beat": {"replicas": 2}}, "replicas"),
        ({"wroker": {}}, "wroker"),
    ],
)
def test_wrong_values_are_refused_by_name(values, said):
    done = render(**values)
    assert done.returncode != 0
    assert said in done.stderr


def test_it_is_for_this_version_of_keepwarm():
    chart, values = (yaml.safe_load((CHART / f).read_text()) for f in ("Chart.yaml", "values.yaml"))
    assert chart["appVersion"] == values["image"].rpartition(":")[2] == version("keepwarm")
