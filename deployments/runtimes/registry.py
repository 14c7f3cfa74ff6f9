"""Which runtime serves a region, and through it, where the console reaches a pod."""

from django.conf import settings

from deployments.models import Pod, Region
from deployments.runtimes.interface import Runtime
from deployments.runtimes.local.runtime import LocalRuntime


def runtime_of(region: Region) -> Runtime:
    if not region.is_cluster:
        return LocalRuntime(settings.HOME)
    # Loading the cluster's client would slow every command's start.
    from deployments.runtimes.kubernetes.runtime import KubernetesRuntime

    return KubernetesRuntime(region)


def url_of(pod: Pod) -> str:
    """May query the database, so call it before handing work to another thread."""
    return runtime_of(pod.service.workspace.region).reach(pod.url)
