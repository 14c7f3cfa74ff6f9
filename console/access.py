"""Finds what a request names, for pages and API alike. Outsiders are told nothing exists."""

from typing import cast

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from deployments.models import Service, Workspace


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)  # sign-in is required before any view runs


def find_workspace(request: HttpRequest, name: str) -> Workspace:
    """Any request that may change something needs a role that may."""
    user = user_of(request)
    workspace = get_object_or_404(
        Workspace.objects.visible_to(user).select_related("region"), name=name
    )
    if request.method not in ("GET", "HEAD", "OPTIONS") and not workspace.is_writable_by(user):
        raise PermissionDenied(f"You may only view workspace {workspace}.")
    return workspace


def find_service(request: HttpRequest, workspace: str, name: str) -> Service:
    return get_object_or_404(find_workspace(request, workspace).services, name=name)
