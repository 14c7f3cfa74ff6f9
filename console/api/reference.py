"""The API's OpenAPI document, and the page that shows it."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.renderers import OpenApiJsonRenderer2, OpenApiYamlRenderer2
from drf_spectacular.views import SpectacularAPIView


@cache  # it is the same for everyone, and slow to make
def _document() -> Any:
    return SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]


class _Made(SchemaGenerator):
    def get_schema(self, request: Any = None, public: bool = False) -> Any:
        return _document()


schema = SpectacularAPIView.as_view(
    generator_class=_Made, renderer_classes=[OpenApiJsonRenderer2, OpenApiYamlRenderer2]
)


@require_GET
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "api_reference.html")
