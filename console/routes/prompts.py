from django.urls import path
from rest_framework.routers import SimpleRouter

from console.api.prompts import Prompts
from console.pages import prompts
from console.routes import SERVICE

pages = [
    path(f"{SERVICE}/playground/", prompts.playground_tab, name="playground"),
    path(f"{SERVICE}/inspector/", prompts.inspector_tab, name="inspector"),
]
api = SimpleRouter(use_regex_path=False)
api.register(SERVICE, Prompts, "api-prompts")
