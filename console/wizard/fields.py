"""A step's questions as the page shows them: with answers, choices, notes and errors."""

from dataclasses import dataclass
from typing import get_args

from console.models import Draft
from console.wizard.answers import Review, answers_of, departs_from_default
from console.wizard.steps import Question, Step
from deployments import catalogue
from deployments.fit.check import Fit
from deployments.ledger import Division, whole_of
from deployments.models import CatalogueEntry, Region, SecurityGroup
from deployments.planning import FIXED_FIELDS
from deployments.spec import PARSER_CHOICES, Dtype
from deployments.units import show_size

_HELP_ON_A_CLUSTER = {
    "resource_group": "The nodes that the pods may run on. Each pod must fit one of them.",
    "network.vpc": "The namespace that the service lives in.",
    "network.vswitch": "The zone that its pods run in.",
    "network.public": "Reachable from outside the cluster. The security group still decides who "
    "calls.",
}
_RESULT_CACHE_CHOICES = {
    "result_cache.images": {
        "content": "The same bytes",
        "perceptual": "The same look (perceptual)",
    },
    "result_cache.consistency": {"eventual": "Eventual", "strong": "Strong"},
    "result_cache.sensitive_action": {"skip": "Is not stored", "mask": "Is masked, then stored"},
    "result_cache.sensitive_kinds": {
        "email": "E-mail address",
        "phone": "Phone number",
        "bank_card": "Bank card",
        "chinese_id": "Chinese ID number",
    },
}


@dataclass(frozen=True)
class Field:
    question: Question
    value: str
    choices: dict[str, str]
    note: str
    errors: list[str]
    fixed: bool
    unusual: bool  # not the default
    help: str

    @property
    def chosen(self) -> list[str]:
        return self.value.split()


def fields_of(draft: Draft, step: Step, review: Review, insist: bool) -> dict[str, Field]:
    """Until `insist`, an empty answer is not yet called an error."""
    answers, unusual = answers_of(draft), departs_from_default(draft)
    choices, notes = _choices(draft, answers), _notes(review.fit)
    helps = _HELP_ON_A_CLUSTER if draft.workspace.region.is_cluster else {}
    return {
        question.key: Field(
            question=question,
            value=answers[question.path],
            choices=choices.get(question.path, {}),
            note=notes.get(question.path, ""),
            errors=review.errors.get(question.path, []) if insist or answers[question.path] else [],
            fixed=bool(draft.edits) and question.path in FIXED_FIELDS,
            unusual=question.path in unusual,
            help=helps.get(question.path, question.help),
        )
        for question in step.questions
    }


def catalogue_for(region: Region) -> list[tuple[str, list[CatalogueEntry]]]:
    """By family: administrators' own first, and then, where there is no GPU, the smallest."""
    families: dict[str, list[CatalogueEntry]] = {}
    for entry in catalogue.entries():
        families.setdefault(entry.family, []).append(entry)
    has_gpus = bool(whole_of(region).gpus)

    def rank(family: str) -> tuple[bool, int]:
        sizes = [entry.known.weight_bytes for entry in families[family] if entry.known]
        return bool(sizes), 0 if has_gpus else max(sizes, default=0)

    return [(family, families[family]) for family in sorted(families, key=rank)]


def _choices(draft: Draft, answers: dict[str, str]) -> dict[str, dict[str, str]]:
    region = draft.workspace.region
    vpc = region.vpcs.filter(name=answers["network.vpc"]).first()
    keeps_model = draft.edits and draft.edits.spec.model == answers["model"]
    entry = (
        draft.edits.model if draft.edits and keeps_model else catalogue.entry_for(answers["model"])
    )
    division = Division(region)
    return {
        "resource_group": {g.name: f"{g} ({division.capacity(g)})" for g in division.groups},
        "engine.dtype": {"auto": "Automatic", **{name: name for name in get_args(Dtype)}},
        **{
            f"engine.{kind}": {"": f"Automatic ({getattr(entry, kind, None) or 'none'})"}
            | {name: name for name in names}
            for kind, names in PARSER_CHOICES.items()
        },
        "context_cache.eviction": {
            "lru": "Least recently used (LRU)",
            "conversation": "Keep conversations that come back",
        },
        **_RESULT_CACHE_CHOICES,
        "network.vpc": {v.name: f"{v} ({v.extent})" for v in region.vpcs.all()},
        "network.vswitch": {
            s.name: f"{s} ({s.extent})" for s in (vpc.vswitches.all() if vpc else ())
        },
        "network.security_group": {
            group.name: f"{group} (admits {_describe_sources(group, region)})"
            for group in (vpc.security_groups.all() if vpc else ())
        },
    }


def _describe_sources(group: SecurityGroup, region: Region) -> str:
    machine = "the nodes" if region.is_cluster else "this machine"
    names = {SecurityGroup.MACHINE: machine, SecurityGroup.VPC: "the VPC"}
    return ", ".join(names.get(source, source) for source in group.sources) or "no one"


def _notes(fit: Fit | None) -> dict[str, str]:
    if not fit:
        return {}
    pod, model = fit.sizing, fit.model
    return {
        "revision": f"Pinned to {model.revision[:12]}" if fit.spec.revision else "",
        "gpus_per_pod": f"{pod.gpus} for each pod",
        "cores_per_pod": f"{pod.cores} of {fit.room.most_cores} for each pod",
        "engine.max_model_len": f"{pod.max_model_len:,} of the model's {model.max_tokens:,} tokens",
        "engine.device_cache": f"{show_size(pod.device_cache)}: {pod.device_tokens:,} tokens",
        "engine.dtype": f"Runs in {pod.dtype}",
        "context_cache.capacity": f"{show_size(pod.context_cache)}: {pod.context_tokens:,} tokens",
    }
