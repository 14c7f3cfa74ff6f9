from django.urls import path
from rest_framework.routers import SimpleRouter

from console.api import networks, views
from console.pages import places

pages = [
    path("", places.home, name="home"),
    path("regions/<slug:region>/", places.home, name="region"),
]
api = SimpleRouter(use_regex_path=False)
api.register("workspaces", views.Workspaces, "api-workspace")
api.register(
    "regions/<slug:region>/vpcs/<slug:vpc>/security-groups", networks.SecurityGroups, "api-group"
)
