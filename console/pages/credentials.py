"""API tokens, a service's keys, and a workspace's secrets."""

import os
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from console import tokens
from console.access import Role, find_workspace, user_of
from console.examples import endpoint_curl
from console.pages.services import render_service, service_page
from console.paging import page_of
from deployments import expiry, hub_tokens, keys
from deployments.errors import Conflict, Refused, SetupError
from deployments.models import Service

_LIFETIMES = {
    "1d": "In a day",
    "7d": "In 7 days",
    "30d": "In 30 days",
    "90d": "In 90 days",
    "365d": "In a year",
    "": "Never",
}


@require_http_methods(["GET", "POST"])
def token_list(request: HttpRequest) -> HttpResponse:
    user, typed = user_of(request), request.POST
    context: dict[str, Any] = {"typed": {"expires_in": "90d"}}
    if request.method == "POST":
        try:
            expires_at = expiry.after(typed.get("expires_in", ""))
            _, context["token"] = tokens.create_token(user, typed.get("name", ""), expires_at)
        except Refused as refusal:
            context = {"typed": typed, "errors": refusal.errors}
    page = page_of(request, user.api_tokens.order_by("-pk"))
    context |= {"section": "tokens", "page": page, "lifetimes": _LIFETIMES}
    return render(request, "tokens.html", context)


@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    token = get_object_or_404(user_of(request).api_tokens, pk=token_id)
    tokens.revoke_token(token)
    messages.success(request, f"Token {token} is revoked.")
    return redirect("tokens")


@require_http_methods(["GET", "POST"])
@service_page
def key_list(request: HttpRequest, service: Service) -> HttpResponse:
    typed = request.POST
    context: dict[str, Any] = {"typed": {"tenant": keys.DEFAULT_TENANT}}
    if request.method == "POST":
        try:
            _, key = keys.create_key(
                service,
                typed.get("tenant", ""),
                expiry.after(typed.get("expires_in", "")),
                _whole_number(typed.get("requests_per_minute", "")),
            )
            context |= {"key": key, "curl": endpoint_curl(service, key)}
        except Refused as refusal:
            context = {"typed": typed, "errors": refusal.errors}
        except (Conflict, SetupError) as error:
            context = {"typed": typed}
            messages.error(request, str(error))
    page = page_of(request, service.keys.order_by("-pk"))
    context |= {"page": page, "lifetimes": _LIFETIMES}
    return render_service(request, service, "keys", context)


@require_POST
@service_page
def revoke_key(request: HttpRequest, service: Service, key_id: int) -> HttpResponse:
    key = get_object_or_404(service.keys, pk=key_id)
    try:
        keys.revoke_key(key)
        messages.success(request, f"Key {key} is revoked.")
    except (Conflict, SetupError) as error:
        messages.error(request, str(error))
    return redirect("keys", service.workspace.name, service.name)


@require_http_methods(["GET", "POST"])
def secrets(request: HttpRequest, workspace: str) -> HttpResponse:
    place = find_workspace(request, workspace, Role.ADMIN)
    errors = {}
    if request.method == "POST":
        try:
            hub_tokens.set_token(place, request.POST.get("token", ""))
            messages.success(request, "The hub token is saved.")
            return redirect("workspace-secrets", workspace)
        except Refused as refusal:
            errors = refusal.errors
    context = {
        "section": "workspace-secrets",
        "workspace": place,
        "hub_token": hub_tokens.standing(place),
        "has_fallback": bool(os.environ.get("HF_TOKEN")),
        "errors": errors,
    }
    return render(request, "secrets.html", context)


@require_POST
def remove_hub_token(request: HttpRequest, workspace: str) -> HttpResponse:
    hub_tokens.remove_token(find_workspace(request, workspace, Role.ADMIN))
    messages.success(request, "The hub token is removed.")
    return redirect("workspace-secrets", workspace)


def _whole_number(typed: str) -> int | None:
    try:
        return int(typed) if typed.strip() else None
    except ValueError:
        return 0  # which is refused with the advice that suits this too
