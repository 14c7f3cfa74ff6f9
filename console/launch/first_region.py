"""The region that KEEPWARM_FIRST_REGION describes, for a console that has no machine to offer."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from django.contrib.auth.models import User
from django.db import transaction

from console import environment
from deployments.administration.kind import Values
from deployments.administration.regions import Regions
from deployments.defaults import DEFAULT
from deployments.errors import Refused, SetupError
from deployments.models import Region, Workspace
from deployments.spec.documents import merge

_VARIABLE = "KEEPWARM_FIRST_REGION"


def create(administrator: User) -> None:
    if environment.text(_VARIABLE) and not Region.objects.exists():
        with _described() as document:
            Workspace.objects.create(name=DEFAULT, region=Regions(administrator).create(document))


def update(administrator: User) -> None:
    """Settings that the variable leaves out stay as an administrator has set them."""
    regions = Regions(administrator)
    with _described() as document:
        if region := regions.find(str(document.get("name"))):
            given = {"settings": document.get("settings", {})}
            regions.change(region, merge({"settings": region.cluster_settings}, given))


@contextmanager
def _described() -> Iterator[Values]:
    try:
        with transaction.atomic():
            yield msgspec.json.decode(environment.text(_VARIABLE), type=Values)
    except msgspec.DecodeError as error:
        raise SetupError(f"{_VARIABLE} must be a JSON object: {error}.") from None
    except Refused as refusal:
        raise SetupError("\n  ".join([f"{_VARIABLE} is refused.", *refusal.lines])) from None
