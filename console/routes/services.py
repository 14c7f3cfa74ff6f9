from django.urls import path
from rest_framework.routers import SimpleRouter

from console.api import changes, views
from console.pages import (
    importing,
    service_actions,
    service_list,
    service_settings,
    service_tabs,
    services,
)
from console.routes import SERVICE, WORKSPACE
from console.wizard import views as wizard

pages = [
    path(f"{WORKSPACE}/deploy/", wizard.scenarios, name="scenarios"),
    path(f"{WORKSPACE}/deploy/llm/", wizard.begin, name="begin"),
    path(f"{WORKSPACE}/deploy/llm/<uuid:draft_id>/deployed/", wizard.deployed, name="deployed"),
    path(f"{WORKSPACE}/deploy/llm/<uuid:draft_id>/<slug:slug>/", wizard.step, name="wizard"),
    path(f"{WORKSPACE}/import/", importing.import_spec, name="import"),
    path(f"{WORKSPACE}/services/", service_list.services, name="services"),
    path(f"{SERVICE}/", service_tabs.overview, name="service"),
    path(f"{SERVICE}/state/", services.state, name="service-state"),
    path(f"{SERVICE}/pods/", service_tabs.pods, name="pods"),
    path(f"{SERVICE}/logs/", service_tabs.logs, name="logs"),
    path(f"{SERVICE}/events/", service_tabs.events, name="events"),
    path(f"{SERVICE}/settings/", service_settings.settings, name="settings"),
    path(f"{SERVICE}/export/", service_settings.export, name="export"),
    path(f"{SERVICE}/revisions/<int:number>/", service_settings.revision, name="revision"),
    path(f"{SERVICE}/revisions/<int:number>/rollback/", service_actions.roll_back, name="rollback"),
    path(f"{SERVICE}/rolling/", service_actions.rolling, name="rolling"),
    path(f"{SERVICE}/edit/", wizard.begin, name="edit"),
    path(f"{SERVICE}/<slug:action>/", service_actions.act, name="act"),
]
api = SimpleRouter(use_regex_path=False)
api.register(f"{WORKSPACE}/services", views.Services, "api-service")
api.register(f"{WORKSPACE}/import", changes.Import, "api-import")
api.register(f"{SERVICE}/events", views.Events, "api-event")
api.register(f"{SERVICE}/revisions", changes.Revisions, "api-revision")
