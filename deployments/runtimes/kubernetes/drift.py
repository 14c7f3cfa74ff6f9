"""Whether an object in the cluster is still what was applied. Pure functions.

Values are not compared, since the API server and its webhooks rewrite some, and a pass would
then write for ever. Whoever changes or adds a field becomes its manager, and that shows.
"""

import hashlib
from typing import Any

import msgspec

from deployments.runtimes.kubernetes.connection import FIELD_MANAGER
from deployments.runtimes.kubernetes.kinds import CLAIM, content_key
from deployments.runtimes.kubernetes.names import Manifest

_DIGEST = "keepwarm.io/digest"
# The controllers of some load balancers fill these in.
_LEFT_TO_OTHERS = {"f:loadBalancerIP", "f:loadBalancerClass"}


def stamped(manifest: Manifest) -> Manifest:
    digest = hashlib.sha256(msgspec.json.encode(manifest, order="sorted")).hexdigest()
    return manifest | {"metadata": manifest["metadata"] | {"annotations": {_DIGEST: digest}}}


def is_in_step(live: Manifest, manifest: Manifest) -> bool:
    wanted = stamped(manifest)["metadata"]["annotations"][_DIGEST]
    is_latest = live["metadata"].get("annotations", {}).get(_DIGEST) == wanted
    # A claim cannot be changed, and Kubernetes itself writes in it.
    return manifest["kind"] == CLAIM or (is_latest and is_untouched(live, manifest))


def is_untouched(live: Manifest, manifest: Manifest) -> bool:
    kind = manifest["kind"]
    if kind == "Deployment" and not live["spec"].get("replicas"):
        return False  # scaling to zero leaves no manager
    return (
        manifest["metadata"]["labels"].items() <= live["metadata"].get("labels", {}).items()
        and _has_every_field(live.get(content_key(kind)), manifest[content_key(kind)])
        and all(edit["manager"] == FIELD_MANAGER for edit in _edits(live, kind))
    )


def was_applied_by_us(live: Manifest) -> bool:
    return any(map(_is_our_apply, _managers(live)))


def undoing(live: Manifest, manifest: Manifest) -> list[dict[str, Any]]:
    """A JSON patch that ends what others have added, which an apply would leave. May be empty."""
    key = content_key(manifest["kind"])
    if not (edits := _edits(live, manifest["kind"])):
        return []
    others = [entry for entry in _managers(live) if entry not in edits]
    return [
        {"op": "test", "path": "/metadata/uid", "value": live["metadata"]["uid"]},
        {"op": "add", "path": "/metadata/managedFields", "value": others or [{}]},
        {"op": "add", "path": f"/{key}", "value": manifest[key]},
    ]


def _managers(live: Manifest) -> list[Manifest]:
    return list(live["metadata"].get("managedFields", []))


def _is_our_apply(entry: Manifest) -> bool:
    return (entry["manager"], entry["operation"]) == (FIELD_MANAGER, "Apply")


def _edits(live: Manifest, kind: str) -> list[Manifest]:
    return [
        entry
        for entry in _managers(live)
        if not _is_our_apply(entry)
        and entry.get("fieldsV1", {}).get(f"f:{content_key(kind)}", {}).keys() - _LEFT_TO_OTHERS
    ]


def _has_every_field(live: Any, wanted: Any) -> bool:
    """A removed field has no manager."""
    match wanted:
        case dict():
            return all(_has_every_field((live or {}).get(key), wanted[key]) for key in wanted)
        case list():
            return len(live or ()) >= len(wanted) and all(
                any(_has_every_field(item, each) for item in live) for each in wanted
            )
    return live is not None or wanted == ""  # the server leaves out empty text
