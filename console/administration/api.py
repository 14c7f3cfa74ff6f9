"""The five REST calls of a resource."""

import functools
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_view
from pydantic import BaseModel, Field, create_model
from pydantic.fields import FieldInfo
from rest_framework import status, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from console.administration.resource import AnyKind, Resource


class ResourceViewSet(viewsets.GenericViewSet[Any]):
    resource: Resource

    def list(self, request: Request, **address: str) -> Response:
        kind, _ = self.resource.open(request, address)
        page = self.paginate_queryset(kind.rows())
        return self.get_paginated_response(kind.described(page or ()))

    def create(self, request: Request, **address: str) -> Response:
        kind, _ = self.resource.open(request, address, write=True)
        return _show(kind, kind.create(request.data), status.HTTP_201_CREATED)

    def retrieve(self, request: Request, **address: str) -> Response:
        return _show(*self.resource.open(request, address, address[self.resource.key]))

    def partial_update(self, request: Request, **address: str) -> Response:
        kind, row = self.resource.open(request, address, address[self.resource.key], write=True)
        return _show(kind, kind.change(row, request.data))

    def destroy(self, request: Request, **address: str) -> Response:
        kind, row = self.resource.open(request, address, address[self.resource.key], write=True)
        kind.delete(row)
        return Response(status=status.HTTP_204_NO_CONTENT)


def viewset_of(resource: Resource) -> type[ResourceViewSet]:
    kind = resource.kind
    noun, settings, shown = kind.noun, kind.settings, kind.shown
    if other := resource.on_cluster.get("kind"):
        settings, shown = _either(settings, other.settings), _either(shown, other.shown)
    attributes = {
        "__doc__": resource.about,
        "resource": resource,
        "lookup_url_kwarg": resource.key,
        "lookup_value_converter": "str" if resource.key == "name" else "slug",
    }
    documented = extend_schema_view(
        list=extend_schema(summary=f"List every {noun} that you may see", responses=shown),
        create=extend_schema(summary=f"Add a {noun}", request=settings, responses={201: shown}),
        retrieve=extend_schema(summary=f"Show a {noun}", responses=shown),
        partial_update=extend_schema(
            summary=f"Change a {noun}", request=_patch_of(settings), responses=shown
        ),
        destroy=extend_schema(summary=f"Delete a {noun}", responses={204: None}),
    )
    viewset = documented(type(kind.__name__, (ResourceViewSet,), attributes))
    return extend_schema(tags=[resource.slug.replace("-", " ")])(viewset)


def _show(kind: AnyKind, row: object, code: int = status.HTTP_200_OK) -> Response:
    return Response(kind.described([row])[0], code)


def _patch_of(settings: type[BaseModel]) -> type[BaseModel]:
    """For the schema alone: the same fields, none required and none with a default."""
    fields = {name: _optional(field) for name, field in settings.model_fields.items()}
    return create_model(settings.__name__, __config__=settings.model_config, **fields)


@functools.cache
def _either[Model: BaseModel](local: type[Model], cluster: type[Model]) -> type[Model]:
    """For the schema alone: the fields of both kinds of region, each saying where it applies."""
    fields: dict[str, Any] = {}
    kinds = (("On this machine only. ", local, cluster), ("On a cluster only. ", cluster, local))
    for where, model, other in kinds:
        for name, field in model.model_fields.items():
            is_common = name in other.model_fields
            fields[name] = (field.annotation, field) if is_common else _optional(field, where)
    return create_model(local.__name__, __config__=local.model_config, **fields)


def _optional(field: FieldInfo, preface: str = "") -> Any:
    description = f"{preface}{field.description or ''}" or None
    return field.rebuild_annotation(), Field(default_factory=dict, description=description)
