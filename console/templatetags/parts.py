"""What pages are built from. Each tag draws the template of its name in templates/parts/."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import template
from django.core.paginator import Page
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

register = template.Library()

Choices = Mapping[Any, Any] | Iterable[Any]


@register.inclusion_tag("parts/field.html")
def field(
    name: str,
    label: str,
    value: object = None,
    error: str | Iterable[str] | None = None,
    hint: str = "",
    type: str = "text",
    choices: Choices | None = None,
    id: str = "",
    **attributes: object,
) -> dict[str, Any]:
    """`type` is an input's or "textarea". Other keywords become attributes, with - for _."""
    errors = [error] if isinstance(error, str) and error else list(error or ())
    return {
        "name": name,
        "id": id or f"field-{name}",
        "label": label,
        "value": value,
        "text": "" if value is None else str(value),
        "errors": errors,
        "hint": hint,
        "type": type if choices is None else "select",
        "choices": _pairs(choices or ()),
        "attributes": {key.replace("_", "-"): each for key, each in attributes.items()},
    }


@register.simple_block_tag
def empty_state(content: SafeString, title: str, icon: str = "info-circle") -> str:
    """The content says what to do next."""
    return render_to_string("parts/empty.html", {"title": title, "icon": icon, "next": content})


@register.simple_block_tag
def table_region(content: SafeString, label: str, classes: str = "") -> str:
    """Lets a table scroll by itself, also from the keyboard."""
    context = {"label": label, "classes": classes, "table": content}
    return render_to_string("parts/table_region.html", context)


@register.inclusion_tag("parts/paging.html", takes_context=True)
def paging(context: template.RequestContext, page: Page[Any]) -> dict[str, Any]:
    return {"page": page, "query": context.request.GET}


def _pairs(choices: Choices) -> list[tuple[str, object]]:
    items = choices.items() if isinstance(choices, Mapping) else choices
    pairs = (item if isinstance(item, tuple | list) else (item, item) for item in items)
    return [(str(value), label) for value, label in pairs]
