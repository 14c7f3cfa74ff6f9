from django.urls import path
from rest_framework.routers import SimpleRouter

from console.api import views
from console.pages import services
from console.routes import SERVICE, WORKSPACE
from console.wizard import views as wizard

pages = [
    path(f"{WORKSPACE}/deploy/", wizard.scenarios, name="scenarios"),
    path(f"{WORKSPACE}/deploy/llm/", wizard.begin, name="begin"),
    path(f"{WORKSPACE}/deploy/llm/<uuid:draft_id>/deployed/", wizard.deployed, name="deployed"),
    path(f"{WORKSPACE}/deploy/llm/<uuid:draft_id>/<slug:slug>/", wizard.step, name="wizard"),
    path(f"{WORKSPACE}/services/", services.listing, name="services"),
    path(f"{SERVICE}/", services.overview, name="service"),
    path(f"{SERVICE}/state/", services.state, name="service-state"),
    path(f"{SERVICE}/logs/", services.logs, name="logs"),
    path(f"{SERVICE}/edit/", wizard.begin, name="edit"),
    path(f"{SERVICE}/<slug:action>/", services.act, name="act"),
]
api = SimpleRouter(use_regex_path=False)
api.register(f"{WORKSPACE}/services", views.Services, "api-service")
api.register(f"{SERVICE}/events", views.Events, "api-event")
