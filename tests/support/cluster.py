"""A namespace of one test's own, in a cluster whose node is this machine and has no registry.

Its containers come from an empty image, with this machine's programs mounted into it.
"""

import base64
import contextlib
import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

import openai
import pytest
from django.conf import settings as django_settings
from huggingface_hub import constants

from deployments.defaults import furnish
from deployments.models import Region
from deployments.runtimes.kubernetes import connection
from deployments.runtimes.kubernetes.kubeconfig import read_kubeconfig
from deployments.runtimes.kubernetes.permissions import RULES
from deployments.runtimes.kubernetes.survey import survey_of
from deployments.runtimes.local.tools import engine_libraries
from tests.support.install import STANDIN
from tests.support.waiting import wait_for

KUBECONFIG_VARIABLE = "KEEPWARM_TEST_KUBECONFIG"
EMPTY_IMAGE = os.environ.get("KEEPWARM_TEST_IMAGE", "localhost/hostusr:test")
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RBAC = "rbac.authorization.k8s.io"


def kubectl(*arguments, stdin=None):
    """As the cluster's administrator."""
    command = ["kubectl", "--kubeconfig", os.environ[KUBECONFIG_VARIABLE], *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def admitted(client):
    """Once the node routes to its endpoint, and a router there has heard of its key."""

    def is_answered():
        with contextlib.suppress(openai.APIConnectionError, openai.AuthenticationError):
            return client.models.list(timeout=10).data

    wait_for(is_answered, 180, 0.25)
    return client


def host_container(program, *folders, **env):
    """Each folder is mounted itself, since a container's user may not pass through its parents."""
    python = Path(sys.base_prefix)
    paths = {"/usr", python, python.resolve(), sys.prefix, django_settings.ROOT, *folders}
    mounts = [{"path": path, "host_path": path} for path in sorted(set(map(str, paths)))]
    return {"image": EMPTY_IMAGE, "program": str(program), "mounts": mounts, "env": env}


def host_settings(models, engine=None):
    """A region's settings. `models` is the console's model root, and `engine` vLLM's Python."""
    models.mkdir(parents=True, exist_ok=True)
    redis = Path(os.environ["KEEPWARM_REDIS_SERVER"])
    cpu, cache = host_container(STANDIN, models), {}
    if engine:
        variables = {
            "PYTHONPATH": django_settings.ROOT,
            "LD_LIBRARY_PATH": engine_libraries(engine),
        }
        cpu = host_container(engine, engine.parents[1], **{k: str(v) for k, v in variables.items()})
        cache = {"host_path": constants.HF_HUB_CACHE}
    return {
        "router": host_container(sys.executable),
        "cpu": cpu,
        "redis": host_container(redis, redis.parents[1]),
        "pull_policy": "Never",
        "model_cache": cache,
        "model_roots": {str(models): str(models)},
        "public_service_type": "NodePort",
        "pod_cidrs": [os.environ.get("KEEPWARM_TEST_POD_CIDR", "10.244.0.0/16")],
    }


class Namespace:
    """With an account that may do no more than Keepwarm says it needs."""

    def __init__(self):
        self.name = f"keepwarm-test-{secrets.token_hex(4)}"

    def __enter__(self):
        account = {"kind": "ServiceAccount", "name": "console", "namespace": self.name}
        self.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "console"}},
            *self._grant("Role", account, [rule for rule in RULES if not rule.cluster_wide]),
            *self._grant("ClusterRole", account, [rule for rule in RULES if rule.cluster_wide]),
        )
        config = json.loads(kubectl("config", "view", "--flatten", "--minify", "-o", "json"))
        config["users"][0]["user"] = {"token": self.kubectl("create", "token", "console").strip()}
        self.kubeconfig = json.dumps(config)
        # Pods are refused until the namespace has its default account.
        wait_for(lambda: self.get("serviceaccounts", "--field-selector=metadata.name=default"), 120)
        return self

    def __exit__(self, *exception):
        self.kubectl(
            "delete", "--wait=false", "namespace,clusterrole,clusterrolebinding", self.name
        )

    def kubectl(self, *arguments, stdin=None):
        return kubectl("--namespace", self.name, *arguments, stdin=stdin)

    def apply(self, *manifests, options=()):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        return self.kubectl("apply", "--server-side", *options, "-f", "-", stdin=listed)

    def get(self, kinds, *options):
        return json.loads(self.kubectl("get", kinds, "-o", "json", *options))["items"]

    def pods(self, *options):
        """Those that stay. One that was deleted is listed for a while, even after it has ended."""
        found = self.get("pods", *options)
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    def one(self, kind, name):
        """None if there is none."""
        return next(iter(self.get(kind, f"--field-selector=metadata.name={name}")), None)

    def file_in(self, secret, name):
        return base64.b64decode(self.one("secret", secret)["data"][name])

    def url_of(self, endpoint):
        """This machine is the node, which routes to Services and does not know their names."""
        host = endpoint.split("/")[2].split(":")[0]
        if not host.endswith(".svc"):
            return endpoint
        return endpoint.replace(host, self.one("service", host.split(".")[0])["spec"]["clusterIP"])

    def _grant(self, kind, account, rules):
        head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": self.name}}
        rules = [
            {"apiGroups": [rule.group], "resources": [rule.resource], "verbs": rule.verbs}
            for rule in rules
            if not rule.optional
        ]
        role = {"apiGroup": RBAC, "kind": kind, "name": self.name}
        return [
            head | {"kind": kind, "rules": rules},
            head | {"kind": f"{kind}Binding", "roleRef": role, "subjects": [account]},
        ]


@pytest.fixture
def namespace():
    with Namespace() as made:
        yield made


@pytest.fixture
def cluster_workspace(db, namespace, model):
    """In a region whose engine is the stand-in."""
    region = Region(name="cluster", title="Cluster", runtime=Region.KUBERNETES)
    region.cluster_settings = host_settings(Path(model).parent)
    connection.set_credentials(region, read_kubeconfig(namespace.kubeconfig))
    region.save()
    furnish(region, namespace.name)
    wait_for(lambda: survey_of(region).hosts, 120)
    return region.workspaces.get_or_create(name="default")[0]
