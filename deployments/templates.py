"""Templates: named values for what a spec leaves out.

An administrator's template is copied into the spec, which then names the built-in one beneath it.
So no service depends on a template, and editing one changes none.
"""

from collections.abc import Collection, Mapping
from typing import Any

from deployments.errors import Refused
from deployments.models import Template
from deployments.spec import flatten, merge, nest

BUILT_IN = {
    "single-machine": "Each pod holds the whole model, on one GPU or on CPU cores.",
    "single-machine-multi-gpu": "Each pod splits the model over GPUs, if one is too small for it.",
}


def offered() -> list[Template]:
    built_in = (
        Template(name=name, summary=summary, spec={"template": name})
        for name, summary in BUILT_IN.items()
    )
    return [*built_in, *Template.objects.all()]


def values_of(name: object, without: Collection[str] = ()) -> dict[str, Any]:
    """What a template sets, by dotted path."""
    wanted = str(name).strip().lower()
    if name is None or wanted in BUILT_IN:
        return {}
    known = {template.name: template for template in offered()}
    if wanted not in known:
        message = f"There is no template {wanted!r}. Choose from: {', '.join(known)}."
        raise Refused.field("template", message)
    values = {"template": None} | flatten(known[wanted].spec)
    return {path: value for path, value in values.items() if path not in without}


def applied(document: Mapping[str, Any], without: Collection[str] = ()) -> Mapping[str, Any]:
    if not (values := values_of(document.get("template"), without)):
        return document
    return merge(nest(values), document) | {"template": values["template"]}
