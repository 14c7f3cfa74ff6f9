from django.urls import path
from rest_framework.routers import SimpleRouter

from console.administration import check
from console.administration.api import viewset_of
from console.administration.pages import urls_of
from console.administration.resources import RESOURCES
from console.pages import places
from console.routes import WORKSPACE

pages = [
    path("", places.home, name="home"),
    path("regions/<slug:region>/", places.home, name="region"),
    path(f"{WORKSPACE}/settings/", places.workspace_settings, name="workspace-settings"),
    path("administration/", places.administration, name="administration"),
    path(
        "administration/regions/<slug:region>/check/",
        check.page,
        name="administration-regions-check",
    ),
    *(url for resource in RESOURCES for url in urls_of(resource)),
]
api = SimpleRouter(use_regex_path=False)
api.register("regions", check.Checks, "api-region")
for resource in RESOURCES:
    api.register(resource.path, viewset_of(resource), f"api-{resource.page}")
