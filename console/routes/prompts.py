from django.urls import URLPattern
from rest_framework.routers import SimpleRouter

pages: list[URLPattern] = []
api = SimpleRouter(use_regex_path=False)
