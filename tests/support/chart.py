"""The Helm chart, and the PostgreSQL and Redis that its user brings."""

import json
import os
import subprocess
from pathlib import Path

from django.conf import settings

from tests.support.cluster import EMPTY_IMAGE, KUBECONFIG_VARIABLE, host_container

CHART = settings.ROOT / "deploy" / "chart"
NOBODY = 65534  # initdb needs a user who has a name

_POSTGRES = """
initdb --pgdata /tmp/data --username keepwarm --encoding UTF8 --no-locale --no-sync &&
echo 'host all all all trust' >/tmp/data/pg_hba.conf &&
exec postgres -D /tmp/data -h '*' -k /tmp -F
"""


def helm(*arguments, values=None):
    command = ["helm", "--kubeconfig", os.environ[KUBECONFIG_VARIABLE], *arguments]
    command += [] if values is None else [CHART, "--values", "-"]
    return subprocess.run(
        command, input=json.dumps(values), capture_output=True, text=True, timeout=900
    )


def host_volumes(*folders):
    """This machine's Python, and these folders, as a pod's volumes and a container's mounts."""
    paths = [mount["path"] for mount in host_container("", *folders)["mounts"]]
    named = {f"host-{number}": path for number, path in enumerate(paths)}
    return (
        [{"name": name, "hostPath": {"path": path}} for name, path in named.items()],
        [{"name": name, "mountPath": path, "readOnly": True} for name, path in named.items()],
    )


def start_servers(namespace):
    """Services `postgres` and `redis`, from this machine's programs."""
    redis = Path(os.environ["KEEPWARM_REDIS_SERVER"])
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    postgres = ["/bin/sh", "-c", f"PATH={programs}:$PATH\n{_POSTGRES}"]
    namespace.apply(
        *_server("postgres", 5432, postgres),
        *_server("redis", 6379, [str(redis), "--protected-mode", "no"], redis.parents[1]),
    )
    namespace.kubectl("wait", "--for=condition=Ready", "--timeout=240s", "pods", "--all")


def _server(name, port, command, *folders):
    volumes, mounts = host_volumes(*folders)
    container = {
        "name": name,
        "image": EMPTY_IMAGE,
        "command": command,
        "workingDir": "/tmp",
        "volumeMounts": mounts,
        "resources": {"requests": {"cpu": "200m"}},  # with none, busy neighbours starve it
        "readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1},
    }
    pod = {"containers": [container], "volumes": volumes, "securityContext": {"runAsUser": NOBODY}}
    service = {"selector": {"app": name}, "ports": [{"port": port}]}
    head = {"apiVersion": "v1", "metadata": {"name": name, "labels": {"app": name}}}
    return head | {"kind": "Pod", "spec": pod}, head | {"kind": "Service", "spec": service}
