"""The list, the form and the deletion of a resource."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path, reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from console.access import require_administrator, user_of
from console.administration import scopes, scripts
from console.administration.inputs import Input
from console.administration.resource import AnyKind, Resource
from console.administration.resources import MEMBERS, REGIONS, USERS
from console.administration.scopes import Address
from console.administration.tables import table_of
from deployments.administration.regions import why_not_local
from deployments.errors import Conflict, FieldErrors, Refused, SetupError
from deployments.models import Region


def urls_of(resource: Resource) -> list[URLPattern]:
    base = resource.path if resource.own_page else f"administration/{resource.path}"
    views: dict[str, tuple[str, Callable[..., HttpResponse]]] = {
        "-new": ("new/", form),
        "-edit": ("<str:name>/edit/", form),
        "-delete": ("<str:name>/delete/", delete),
    }
    if not resource.own_page:
        views[""] = "", listing
    return [
        path(f"{base}/{end}", view, {"resource": resource}, name=resource.page + suffix)
        for suffix, (end, view) in views.items()
    ]


@require_GET
def listing(request: HttpRequest, resource: Resource, **address: str) -> HttpResponse:
    kind, _ = _open(request, resource, address)
    resource = resource.within(kind.parent)
    context = _frame(resource, kind, address) | {
        "table": table_of(request, resource, kind, address)
    }
    return render(request, "administration/list.html", context)


@require_http_methods(["GET", "POST"])
def form(
    request: HttpRequest, resource: Resource, name: str | None = None, **address: str
) -> HttpResponse:
    kind, row = _open(request, resource, address, name)
    resource = resource.within(_region_for(request, row) if resource is REGIONS else kind.parent)
    fields = kind.settings.model_fields
    inputs = [each for each in resource.inputs if not (row and _is_fixed(each, kind))]
    defaults = {key: None if f.is_required() else f.default for key, f in fields.items()}
    chosen = {each.name for each in inputs if each.control == "choice"} & request.GET.keys()
    values = defaults | (kind.values(row) if row else {key: request.GET[key] for key in chosen})
    texts = {each.name: each.text_of(values[each.name]) for each in inputs}
    errors: FieldErrors = {}
    if request.method == "POST":
        try:
            document = {each.name: each.value_in(request.POST) for each in inputs}
            saved = kind.change(row, document) if row else kind.create(document)
        except Refused as refusal:
            errors = dict(refusal.errors)
        except (Conflict, SetupError) as error:
            errors = {"": [str(error)]}
        else:
            done = f"{'Saved' if row else 'Added'} {kind.noun} {kind.values(saved)['name']}."
            if not resource.after_saving:
                return _back(request, resource, address, name, done)
            messages.success(request, done)
            return redirect(resource.after_saving, saved.name)
        texts = {each.name: each.typed_in(request.POST) for each in inputs}
    controls = [
        {
            "input": each,
            "text": texts[each.name],
            "choices": each.choices(kind.parent),
            "errors": each.errors_in(errors),
            "hint": fields[each.name].description,
        }
        for each in inputs
    ]
    context = _frame(resource, kind, address) | {
        "name": values["name"] if row else None,
        "controls": controls,
        "problems": [text for said in errors.values() for text in said],
        "account_script": scripts.new_account,
        "could_be_cluster": resource is REGIONS and not row,
    }
    return render(request, "administration/form.html", context)


@require_POST
def delete(request: HttpRequest, resource: Resource, name: str, **address: str) -> HttpResponse:
    kind, row = _open(request, resource, address, name)
    try:
        kind.delete(row)
    except Conflict as conflict:
        messages.error(request, f"Nothing was changed. {conflict}")
        return redirect(_list_url(resource, address))
    return _back(request, resource, address, name, f"Removed {kind.noun} {name}.")


def _open(
    request: HttpRequest, resource: Resource, address: Address, name: str | None = None
) -> tuple[AnyKind, Any]:
    if not resource.own_page:
        require_administrator(request)
    return resource.open(request, address, name, write=True)


def _is_fixed(control: Input, kind: AnyKind) -> bool:
    return control.only_at_first or control.name in kind.fixed


def _region_for(request: HttpRequest, row: Region | None) -> Region:
    """The one being edited, or else one of the kind that is being added."""
    is_cluster = request.GET.get("runtime") == Region.KUBERNETES or why_not_local()
    return row or Region(runtime=Region.KUBERNETES if is_cluster else Region.LOCAL)


def _back(
    request: HttpRequest, resource: Resource, address: Address, name: str | None, message: str
) -> HttpResponse:
    messages.success(request, message)
    if resource in (USERS, MEMBERS) and name == user_of(request).username:
        return redirect("home")  # they may have given up their right to the list
    return redirect(_list_url(resource, address))


def _list_url(resource: Resource, address: Address) -> str:
    return reverse(resource.own_page or resource.page, kwargs=dict(address))


def _frame(resource: Resource, kind: AnyKind, address: Address) -> dict[str, Any]:
    frame = {"resource": resource, "noun": kind.noun, "list_url": _list_url(resource, address)}
    if resource.scope is scopes.MEMBERS:
        return frame | {"section": resource.own_page, "workspace": kind.parent}
    crumbs = {"Administration": reverse("administration")}
    if "region" in address:
        crumbs[f"Region {address['region']}"] = reverse("administration-regions")
    if "vpc" in address:
        vpcs = reverse("administration-vpcs", args=[address["region"]])
        crumbs[f"VPC {kind.parent} ({kind.parent.extent})"] = vpcs
    return frame | {"section": "administration", "crumbs": crumbs}
