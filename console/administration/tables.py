"""One page of a resource's rows, as templates/administration/_table.html draws it."""

from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page
from django.http import HttpRequest
from django.urls import reverse

from console.administration.resource import AnyKind, Resource
from console.administration.scopes import Address
from console.paging import page_of


@dataclass(frozen=True)
class Row:
    name: str
    cells: dict[str, object]  # by heading
    links: dict[str, str]
    edit_url: str | None
    delete_url: str | None


@dataclass(frozen=True)
class Table:
    resource: Resource
    noun: str
    page: Page[Any]
    rows: list[Row]
    new_url: str | None


def table_of(
    request: HttpRequest, resource: Resource, kind: AnyKind, address: Address, editable: bool = True
) -> Table:
    def url(page: str, *name: str) -> str:
        return reverse(page, args=[*address.values(), *name])

    def row_of(row: object, values: dict[str, Any]) -> Row:
        name, may_change = values["name"], editable and kind.is_changeable(row)
        return Row(
            name=name,
            cells={heading: cell(values) for heading, cell in resource.columns.items()},
            links={
                label: url(page, name)
                for label, page in resource.links.items()
                if resource.offers(values, label)
            },
            edit_url=url(f"{resource.page}-edit", name) if may_change else None,
            delete_url=url(f"{resource.page}-delete", name) if may_change else None,
        )

    page = page_of(request, kind.rows())
    rows = list(map(row_of, page, kind.described(page), strict=True))
    return Table(resource, kind.noun, page, rows, url(f"{resource.page}-new") if editable else None)
