"""Lines that a cluster's administrator runs, to let Keepwarm in."""

import json
from collections.abc import Iterable

import yaml
from django.template.loader import render_to_string

from deployments.administration.regions import USUAL_NAMESPACE
from deployments.runtimes.kubernetes.permissions import role_rules, rules_for


def new_account(namespace: str = USUAL_NAMESPACE) -> str:
    """Makes the namespace and a service account in it, and writes its kubeconfig."""
    context = {
        "namespace": namespace,
        "grant": grant(f"system:serviceaccount:{namespace}:keepwarm", [namespace]),
    }
    return render_to_string("examples/account.txt", context).strip()


def grant(user: str, namespaces: Iterable[str], in_cluster: bool = False) -> str:
    """Makes the namespaces, and gives the user what Keepwarm needs."""

    def lines(cluster_wide: bool) -> list[str]:
        rules = role_rules(r for r in rules_for(in_cluster) if r.cluster_wide == cluster_wide)
        return [yaml.safe_dump(rule, default_flow_style=True, width=200).strip() for rule in rules]

    context = {
        "user": json.dumps(user),  # on one line, whatever the cluster has said
        "name": json.dumps(f"keepwarm:{user.removeprefix('system:serviceaccount:')}"),
        "namespaces": namespaces,
        "cluster_rules": lines(cluster_wide=True),
        "rules": lines(cluster_wide=False),
    }
    return render_to_string("examples/grant.txt", context).strip()
