"""Which runtime serves a region."""

from django.conf import settings

from deployments.models import Region
from deployments.runtimes.interface import Runtime
from deployments.runtimes.local.runtime import LocalRuntime


def runtime_of(region: Region) -> Runtime:
    return LocalRuntime(settings.HOME)
