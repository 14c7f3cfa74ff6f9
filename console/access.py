"""Finds what a request names, for pages and API alike. Outsiders are told nothing exists."""

from typing import cast

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from deployments.models import Membership, Service, Workspace

Role = Membership.Role


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)  # sign-in is required before any view runs


def first_administrator() -> User | None:
    """For whom the commands on the console's own machine act."""
    return User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first()


def require_administrator(request: HttpRequest) -> None:
    if not user_of(request).is_superuser:
        raise PermissionDenied("Only an administrator of this Keepwarm may do this.")


def find_workspace(request: HttpRequest, name: str, least: Role | None = None) -> Workspace:
    """Unless `least` names a role, reading needs a viewer and anything else a developer."""
    user = user_of(request)
    workspace = get_object_or_404(
        Workspace.objects.visible_to(user).select_related("region"), name=name
    )
    reads = request.method in ("GET", "HEAD", "OPTIONS")
    least = least or (Role.VIEWER if reads else Role.DEVELOPER)
    if least != Role.VIEWER and not workspace.grants(user, least):
        raise PermissionDenied(f"This needs the role {least} in workspace {workspace}.")
    return workspace


def find_service(
    request: HttpRequest, workspace: str, name: str, least: Role | None = None
) -> Service:
    return get_object_or_404(find_workspace(request, workspace, least).services, name=name)


def find_audited(request: HttpRequest, workspace: str | None) -> Workspace | None:
    """The workspace whose audit log is asked for, or None for the whole log."""
    if workspace:
        return find_workspace(request, workspace, Role.ADMIN)
    require_administrator(request)
    return None
