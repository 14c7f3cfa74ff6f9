"""Takes out of a request whatever could reach another caller's data, or a host of its choice."""

import re
from typing import Any

from router.access import cache_salt
from router.body import decoded
from router.config import Snapshot
from router.errors import Refusal
from router.model_list import check_model
from router.parts import content_parts, remote_urls
from router.routes import Route

REMOVED_FIELDS = frozenset(
    {
        "kv_transfer_params",
        "ec_transfer_params",
        "vllm_xargs",
        "priority",
        "request_id",
        "session_id",
        "chat_template",
    }
)

# Narrower than any URL parser, so that the engine cannot read another host into the same text.
_WEB_URL = re.compile(r"https?://([a-z0-9.-]+)(?::\d+)?(?:[/?]|\Z)", re.IGNORECASE | re.ASCII)


def scrubbed(
    raw: bytes, route: Route, snapshot: Snapshot, secret: str, tenant: str
) -> dict[str, Any]:
    """The body for the engine. It is encoded anew, which leaves one value for a repeated key."""
    body = decoded(raw)
    if model := body.get("model"):
        check_model(model, snapshot)
    # While an update rolls, the service's name is the only one that old and new pods share.
    body["model"] = snapshot.model_names[0]

    for field in REMOVED_FIELDS.intersection(body):
        del body[field]
    if isinstance(options := body.get("chat_template_kwargs"), dict):
        options.pop("chat_template", None)
    for part in content_parts(body):
        # The engine would take it for the name of media that it has cached.
        part.pop("uuid", None)
        for url in remote_urls(part):
            _check_domain(url, snapshot.media_domains)
    if route.form or route.pools:
        body["cache_salt"] = cache_salt(secret, tenant, body.get("cache_salt"))
    if route.form == "responses":
        _keep_stateless(body)
    return body


def _check_domain(url: object, domains: tuple[str, ...]) -> None:
    match = _WEB_URL.match(url) if isinstance(url, str) else None
    if not match or match[1].lower() not in map(str.lower, domains):
        elsewhere = f", or from {', '.join(domains)}" if domains else ""
        raise Refusal(400, f"This service takes media only as data: URLs{elsewhere}.")


def _keep_stateless(body: dict[str, Any]) -> None:
    """A stored response would live on one pod, where anyone who knew its id could read it."""
    for field in ("previous_response_id", "background"):
        if body.get(field):
            raise Refusal(
                400,
                f"Responses are not stored, so {field} cannot be used. Send the whole "
                "conversation as input: the context cache spares computing it again.",
            )
    body["store"] = False
