"""What holds a resource, and who may read and change what it holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from console.access import Role, find_workspace, require_administrator, user_of
from console.routes import WORKSPACE
from deployments.administration.regions import Regions
from deployments.models import Region, Vpc

Address = Mapping[str, str]  # the parameters of a request's path


@dataclass(frozen=True)
class Scope:
    prefix: str
    find: Callable[[HttpRequest, Address], Any]  # for whoever may read
    require_writer: Callable[[HttpRequest, Address], object] = lambda request, _: (
        require_administrator(request)
    )


def _administrator(request: HttpRequest, _: Address) -> User:
    require_administrator(request)
    return user_of(request)


def _region(request: HttpRequest, address: Address) -> Region:
    return get_object_or_404(Regions(user_of(request)).rows(), name=address["region"])


def _vpc(request: HttpRequest, address: Address) -> Vpc:
    return get_object_or_404(_region(request, address).vpcs, name=address["vpc"])


INSTALL = Scope("", lambda request, _: user_of(request))
ADMINISTRATORS = Scope("", _administrator)
REGION = Scope("regions/<slug:region>/", _region)
VPC = Scope("regions/<slug:region>/vpcs/<slug:vpc>/", _vpc)
MEMBERS = Scope(
    f"{WORKSPACE}/",
    lambda request, address: find_workspace(request, address["workspace"], Role.VIEWER),
    lambda request, address: find_workspace(request, address["workspace"], Role.ADMIN),
)
