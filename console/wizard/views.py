import uuid
from datetime import timedelta
from typing import Any

import yaml
from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods

from console.access import find_service, find_workspace, user_of
from console.examples import api_curl, endpoint_curl
from console.models import Draft
from console.wizard import answers
from console.wizard.fields import catalogue_for, fields_of
from console.wizard.memory import memory_bars
from console.wizard.steps import STEPS, Step, step_asking
from deployments import actions, catalogue, configs, keys, templates
from deployments.errors import Conflict, Refused, SetupError

_DRAFT_LIFE = timedelta(days=7)
_BY_SLUG = {step.slug: step for step in STEPS}


@require_GET
def scenarios(request: HttpRequest, workspace: str) -> HttpResponse:
    context = {"workspace": find_workspace(request, workspace), "section": "services"}
    return render(request, "wizard/scenarios.html", context)


@require_GET
def begin(request: HttpRequest, workspace: str, name: str | None = None) -> HttpResponse:
    Draft.objects.filter(saved_at__lt=timezone.now() - _DRAFT_LIFE).delete()
    draft = Draft.objects.create(
        user=user_of(request),
        workspace=find_workspace(request, workspace),
        edits=find_service(request, workspace, name) if name else None,
    )
    return redirect(_url(draft, _BY_SLUG.get(request.GET.get("step", ""), STEPS[0])))


@require_http_methods(["GET", "POST"])
def step(request: HttpRequest, workspace: str, draft_id: uuid.UUID, slug: str) -> HttpResponse:
    if slug not in _BY_SLUG:
        raise Http404
    current, draft = _BY_SLUG[slug], _find_draft(request, workspace, draft_id)
    if draft.deployed:
        # A second click on Deploy, or Back after the first.
        return HttpResponse(status=204) if _is_live_check(request) else _after_deploy(draft)
    if request.method == "GET":
        context = _context(request, draft, current, insist="insist" in request.GET)
        return render(request, f"wizard/{slug}.html", context)

    with transaction.atomic():
        draft = Draft.objects.select_for_update().get(pk=draft.pk)
        vpc = answers.answers_of(draft)["network.vpc"]
        answers.record(draft, current, request.POST)
        draft.save(update_fields=["values", "saved_at"])
    if _is_live_check(request):
        context = _context(request, draft, current, insist=False)
        now = answers.answers_of(draft)
        context["vpc_changed"] = current.slug == "network" and vpc != now["network.vpc"]
        shown = request.POST.get("shown_template", now["template"])
        context["template_changed"] = shown != now["template"]
        return render(request, "wizard/_check.html", context)
    return _go(request, draft, current, request.POST.get("go", "next"))


@require_GET
def deployed(request: HttpRequest, workspace: str, draft_id: uuid.UUID) -> HttpResponse:
    draft = _find_draft(request, workspace, draft_id)
    if not (service := draft.deployed) or draft.edits:
        raise Http404
    context = {"workspace": draft.workspace, "service": service, "section": "services"}
    # Made only now, so that the key reaches the page that the browser ends up showing.
    unshown = Draft.objects.filter(pk=draft.pk, key_shown=False)
    if draft.workspace.is_writable_by(user_of(request)) and unshown.update(key_shown=True):
        try:
            _, key = keys.create_key(service, keys.DEFAULT_TENANT)
            context |= {"key": key, "curl": endpoint_curl(service, key)}
        except (Conflict, SetupError) as error:
            messages.error(request, f"No key was made. {error}")
    return render(request, "wizard/deployed.html", context)


def _go(request: HttpRequest, draft: Draft, current: Step, where: str) -> HttpResponse:
    if where in _BY_SLUG:
        return redirect(_url(draft, _BY_SLUG[where]))
    review = answers.review(draft)
    if where == "nearest":
        if review.fit and review.fit.problem:
            # With every answer, or another template would take the present one's values away.
            answers.change(draft, {**answers.answers_of(draft), **review.fit.problem.nearest})
            draft.save(update_fields=["values", "saved_at"])
        return redirect(_url(draft, current))
    if where == "deploy" or current == STEPS[-1]:
        return _deploy(request, draft, review)
    if any(question.path in review.errors for question in current.questions):
        return redirect(_url(draft, current) + "?insist")
    return redirect(_url(draft, STEPS[STEPS.index(current) + 1]))


def _deploy(request: HttpRequest, draft: Draft, review: answers.Review) -> HttpResponse:
    try:
        if review.errors:
            raise Refused(review.errors)
        with transaction.atomic():
            draft = Draft.objects.select_for_update().get(pk=draft.pk)
            if not draft.deployed:
                document = answers.request_of(draft)
                draft.deployed = (
                    actions.update(draft.edits, document)
                    if draft.edits
                    else actions.deploy(draft.workspace, document)
                )
                draft.save()
    except (Refused, Conflict) as refusal:
        draft.refresh_from_db()
        if not draft.deployed:  # else the other click of a double click has taken the name
            messages.error(request, f"Nothing was changed. {refusal}")
            paths = refusal.errors if isinstance(refusal, Refused) else [""]
            first = min(map(step_asking, paths), key=STEPS.index)
            return redirect(_url(draft, first) + "?insist")
    return _after_deploy(draft)


def _after_deploy(draft: Draft) -> HttpResponse:
    if draft.edits:
        return redirect("service", draft.workspace.name, draft.edits.name)
    return redirect("deployed", draft.workspace.name, draft.pk)


def _context(request: HttpRequest, draft: Draft, current: Step, insist: bool) -> dict[str, Any]:
    review, index = answers.review(draft), STEPS.index(current)
    context = {
        "section": "services",
        "workspace": draft.workspace,
        "editing": draft.edits,
        "steps": STEPS,
        "step": current,
        "previous": STEPS[index - 1] if index else None,
        "fields": fields_of(draft, current, review, insist),
        "fit": review.fit,
        "bars": memory_bars(review.fit) if review.fit else [],
    }
    if current.slug == "model":
        context["catalogue"] = catalogue_for(draft.workspace.region)
        context["in_catalogue"] = bool(catalogue.entry_for(answers.answers_of(draft)["model"]))
    if current.slug == "resources":
        context["templates"] = [each for each in templates.offered() if each.pk]
    if current.slug == "review":
        context |= _review_context(request, draft, review)
    return context


def _review_context(request: HttpRequest, draft: Draft, review: answers.Review) -> dict[str, Any]:
    if review.errors or not (fit := review.fit):
        return {"errors": [(step_asking(p), " ".join(texts)) for p, texts in review.errors.items()]}
    document, service = answers.request_of(draft), draft.edits
    if service:
        url = reverse("api-service-detail", args=[draft.workspace.name, service.name])
    else:
        url = reverse("api-service-list", args=[draft.workspace.name])
    return {
        "curl": api_curl(request.build_absolute_uri(url), document, "PATCH" if service else "POST"),
        "yaml": yaml.safe_dump(document, sort_keys=False, allow_unicode=True),
        "replaces_pods": service and configs.replaces_pods(service, fit),
    }


def _find_draft(request: HttpRequest, workspace: str, draft_id: uuid.UUID) -> Draft:
    place = find_workspace(request, workspace)
    return get_object_or_404(Draft, pk=draft_id, user=user_of(request), workspace=place)


def _is_live_check(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def _url(draft: Draft, step: Step) -> str:
    return reverse("wizard", args=[draft.workspace.name, draft.pk, step.slug])
