"""How the console presents one kind of thing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from django.http import Http404, HttpRequest

from console.administration.inputs import Input
from console.administration.scopes import INSTALL, Address, Scope
from deployments.administration.kind import Kind, Values
from deployments.models import Region, Vpc

AnyKind = Kind[Any, Any, Any]


@dataclass(frozen=True, kw_only=True)
class Resource:
    kind: type[AnyKind]
    slug: str
    title: str
    about: str
    icon: str
    columns: Mapping[str, Callable[[Values], object]]
    inputs: tuple[Input, ...]
    deleting: str = ""  # what to know before confirming
    scope: Scope = INSTALL
    key: str = "name"  # its parameter in REST paths
    links: Mapping[str, str] = field(default_factory=dict)  # pages below a row, by their labels
    offers: Callable[[Values, str], bool] = lambda row, link: True
    own_page: str = ""  # the page that lists them, if it is not under Administration
    after_saving: str = ""  # a row's page to show then, instead of the list
    on_cluster: Mapping[str, Any] = field(default_factory=dict)  # the fields that differ there

    @property
    def path(self) -> str:
        return f"{self.scope.prefix}{self.slug}"

    @property
    def page(self) -> str:
        return f"administration-{self.slug}"

    def within(self, place: object) -> Resource:
        """As it is in the kind of region that `place` is, or lies in."""
        region = place.region if isinstance(place, Vpc) else place
        is_cluster = isinstance(region, Region) and region.is_cluster
        return replace(self, **self.on_cluster) if is_cluster and self.on_cluster else self

    def open(
        self, request: HttpRequest, address: Address, name: str | None = None, write: bool = False
    ) -> tuple[AnyKind, Any]:
        """The kind in its place, and the row named. Who may not see them gets 404 before 403."""
        parent = self.scope.find(request, address)
        kind, row = self.within(parent).kind(parent), None
        if name is not None and not (name.isprintable() and (row := kind.find(name))):
            raise Http404(f"There is no such {kind.noun}.")
        if write:
            self.scope.require_writer(request, address)
        return kind, row
