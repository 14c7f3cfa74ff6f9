"""Turns what was typed into a spec, and asks deployments what it makes of it."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from console.models import Draft
from console.wizard.steps import QUESTIONS, Question, Step
from deployments import planning, templates
from deployments.errors import FieldErrors, Refused
from deployments.fit.check import Fit
from deployments.spec import ServiceSpec, nest
from deployments.weights.catalogue import CATALOGUE

OTHER_MODEL = "other"
_OF_THE_VPC = ("network.vswitch", "network.security_group")
_DEFAULTS = ServiceSpec.model_construct(name="", model="")


@dataclass
class Review:
    errors: FieldErrors = field(default_factory=dict)
    fit: Fit | None = None


def departs_from_default(draft: Draft) -> set[str]:
    """The paths whose answers a folded section must not hide."""
    defaults = _DEFAULTS.values()
    return {p for p, text in answers_of(draft).items() if text != _as_text(p, defaults[p])}


def answers_of(draft: Draft) -> dict[str, str]:
    return _starting_answers(draft, draft.values.get("template")) | draft.values  # type: ignore[no-any-return]


def record(draft: Draft, step: Step, form: QueryDict) -> None:
    before, typed = answers_of(draft), dict[str, object]()
    for question in step.questions:
        if question.kind == "switch":
            typed[question.path] = question.path in form
        elif question.kind == "several":
            typed[question.path] = [_cleaned(text) for text in form.getlist(question.path)]
        elif question.path in form:
            typed[question.path] = _cleaned(form.get(question.path, ""))
    if typed.get("model") == OTHER_MODEL:
        typed["model"] = _cleaned(form.get("other_model", ""))
    if (shown := form.get("shown_template")) and shown != typed.get("template", shown):
        # The form still holds the former template's values, which no one has typed.
        untouched = _starting_answers(draft, shown)
        typed = {p: value for p, value in typed.items() if _as_text(p, value) != untouched[p]}
        typed["template"] = _cleaned(form.get("template", ""))
    changed = {path for path, value in typed.items() if _as_text(path, value) != before[path]}
    if "model" in changed and draft.edits and "revision" not in changed:
        typed["revision"] = ""  # it pins the former model
    if "network.vpc" in changed:
        vpc = draft.workspace.region.vpcs.filter(name=str(typed["network.vpc"])).first()
        places = (vpc.vswitches.first(), vpc.security_groups.first()) if vpc else (None, None)
        typed |= {
            path: place and place.name for path, place in zip(_OF_THE_VPC, places, strict=True)
        }
    change(draft, typed)


def change(draft: Draft, values: Mapping[str, object]) -> None:
    """Only what differs from the start is kept, so an edit leaves other fields alone."""
    merged = draft.values | {path: _as_text(path, value) for path, value in values.items()}
    start = _starting_answers(draft, merged.get("template"))
    draft.values = {path: text for path, text in merged.items() if text != start[path]}


def request_of(draft: Draft) -> dict[str, Any]:
    """What the REST API would be sent: a spec, or for an edit a patch."""
    values, errors = _typed_values(draft)
    if errors:
        raise Refused(errors)
    return nest(values)


def review(draft: Draft) -> Review:
    """Every error, and the fit with defaults in place of the answers that are wrong."""
    values, errors = _typed_values(draft)
    result = Review(errors)
    for _ in QUESTIONS:
        try:
            result.fit = _fit(draft, values, result.errors)
        except Refused as refusal:
            wrong = refusal.errors.keys() & values.keys() - {"model"}
            result.errors |= refusal.errors
            values = {path: value for path, value in values.items() if path not in wrong}
            if wrong and "model" not in refusal.errors:
                continue
        break
    if not draft.edits and "name" not in values:
        result.errors.setdefault("name", ["Give the service a name."])
    return result


def _fit(draft: Draft, values: dict[str, Any], errors: FieldErrors) -> Fit:
    if draft.edits:
        spec = planning.patched(draft.edits.spec, nest(values))
    else:
        spec = planning.spec_of({"name": "unnamed", **nest(values)})
        if "name" in values:
            planning.require_free_name(draft.workspace, spec.name)
    try:
        model = planning.model_of(draft.workspace, spec, draft.edits)
    except Refused as refusal:
        if spec.model not in CATALOGUE:
            raise
        # So that people can see whether it fits before they ask for access.
        errors |= refusal.errors
        model = CATALOGUE[spec.model].preview()
    return planning.plan(draft.workspace, spec, model, draft.edits).fit


def _typed_values(draft: Draft) -> tuple[dict[str, Any], FieldErrors]:
    answers, preset = answers_of(draft), _preset(draft, draft.values.get("template"))
    values: dict[str, Any] = {}
    errors: FieldErrors = {}
    for path, question in QUESTIONS.items():
        if path not in draft.values or any(
            answers[p].strip() != text for p, text in question.needs
        ):
            continue
        try:
            value = _from_text(question, draft.values[path])
        except ValueError as error:
            errors[path] = [f"{error}."]
            continue
        if value is not None or draft.edits or path in preset:
            values[path] = value
    return values, errors


def _starting_answers(draft: Draft, template: str | None) -> dict[str, str]:
    values = (draft.edits.spec if draft.edits else _DEFAULTS).values() | _preset(draft, template)
    return {path: _as_text(path, values[path]) for path in QUESTIONS}


def _preset(draft: Draft, template: str | None) -> dict[str, Any]:
    """What an administrator's template fills in."""
    without = ("template", *(planning.FIXED_FIELDS if draft.edits else ()))
    try:
        return templates.values_of(template, without)
    except Refused:  # it has been deleted, which the review says
        return {}


def _cleaned(text: str) -> str:
    return text.replace("\0", "").replace("\r\n", "\n")


def _as_text(path: str, value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case list() if QUESTIONS[path].kind == "lines":
            return "\n".join(value)
        case list() if QUESTIONS[path].kind == "several":
            return shlex.join(sorted(value))
        case list():
            return shlex.join(value)
    return str(value)


def _from_text(question: Question, text: str) -> object:
    if question.kind == "lines":  # a pattern's spaces count
        return [line for line in text.split("\n") if line.strip()] or None
    if not (text := text.strip()):
        return None
    if question.kind == "switch":
        return text == "true"
    if question.kind in ("words", "several"):
        return shlex.split(text.replace("\\\n", " "))
    if question.kind == "number":
        with suppress(ValueError):  # the spec's own check then names the fault
            return int(text)
    return text
