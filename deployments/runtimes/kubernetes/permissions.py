"""What a region's account must be allowed to do."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from lightkube import Client
from lightkube.models.authorization_v1 import ResourceAttributes, SelfSubjectAccessReviewSpec
from lightkube.resources.authorization_v1 import SelfSubjectAccessReview


@dataclass(frozen=True)
class Rule:
    group: str
    resource: str  # with its subresource, as in pods/log
    verbs: tuple[str, ...]
    cluster_wide: bool = False  # else in each VPC's namespace
    optional: bool = False
    from_outside: bool = False  # only a console outside the cluster needs it


_MANAGE = ("get", "list", "create", "patch", "delete")

RULES = (
    Rule("apps", "deployments", _MANAGE),
    Rule("", "services", _MANAGE),
    Rule("", "secrets", _MANAGE),
    Rule("", "persistentvolumeclaims", _MANAGE),
    Rule("networking.k8s.io", "networkpolicies", _MANAGE),
    Rule("policy", "poddisruptionbudgets", _MANAGE),
    Rule("", "pods", ("list",)),
    Rule("", "events", ("list",)),
    Rule("", "pods/log", ("get",)),
    Rule("", "pods/portforward", ("get", "create"), from_outside=True),
    Rule("", "nodes", ("list",), cluster_wide=True),
    Rule("storage.k8s.io", "storageclasses", ("list",), cluster_wide=True),
    # Without it, the fit check cannot see what other programs' pods request.
    Rule("", "pods", ("list",), cluster_wide=True, optional=True),
)


def rules_for(in_cluster: bool) -> list[Rule]:
    return [rule for rule in RULES if not (in_cluster and rule.from_outside)]


def role_rules(rules: Iterable[Rule]) -> list[dict[str, Any]]:
    """As a Role lists them."""
    merged: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for rule in rules:
        merged.setdefault((rule.group, rule.verbs), []).append(rule.resource)
    return [
        {"apiGroups": [group], "resources": resources, "verbs": list(verbs)}
        for (group, verbs), resources in merged.items()
    ]


def lacking(client: Client, rules: Iterable[Rule], namespace: str | None = None) -> str:
    """What the account may not do, in words. Empty if it may do it all."""

    def denied_verbs(rule: Rule) -> str:
        return ", ".join(verb for verb in rule.verbs if not _may(client, rule, verb, namespace))

    rules, resources = list(rules), dict[str, list[str]]()
    with ThreadPoolExecutor(max_workers=len(RULES)) as askers:
        for rule, verbs in zip(rules, askers.map(denied_verbs, rules), strict=True):
            resources.setdefault(verbs, []).append(rule.resource)
    return "; ".join(f"{verbs} {', '.join(names)}" for verbs, names in resources.items() if verbs)


def _may(client: Client, rule: Rule, verb: str, namespace: str | None) -> bool:
    resource, _, subresource = rule.resource.partition("/")
    asked = ResourceAttributes(
        group=rule.group, resource=resource, subresource=subresource, verb=verb, namespace=namespace
    )
    review = SelfSubjectAccessReview(spec=SelfSubjectAccessReviewSpec(resourceAttributes=asked))
    status = client.create(review).status
    return bool(status and status.allowed)
