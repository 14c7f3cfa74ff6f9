"""The connection check: what a cluster lacks before services can run there."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    group: str
    resource: str  # with its subresource, as in pods/log
    verbs: tuple[str, ...]
    cluster_wide: bool = False  # else in each VPC's namespace
    optional: bool = False


_MANAGE = ("get", "list", "create", "patch", "delete")

RULES = (
    Rule("apps", "deployments", _MANAGE),
    Rule("", "pods", ("list",)),
    Rule("", "pods/log", ("get",)),
    Rule("", "pods/portforward", ("get", "create")),  # for a console outside the cluster
    Rule("", "services", _MANAGE),
    Rule("", "secrets", _MANAGE),
    Rule("", "persistentvolumeclaims", _MANAGE),
    Rule("", "events", ("list",)),
    Rule("networking.k8s.io", "networkpolicies", _MANAGE),
    Rule("policy", "poddisruptionbudgets", _MANAGE),
    Rule("", "nodes", ("list",), cluster_wide=True),
    Rule("storage.k8s.io", "storageclasses", ("list",), cluster_wide=True),
    # Without it, the fit check cannot see what other programs' pods request.
    Rule("", "pods", ("list",), cluster_wide=True, optional=True),
)
