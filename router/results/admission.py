"""Decides whether a request goes through the cache, and by which way."""

from typing import Any

from router.errors import Refusal
from router.parts import content_parts, remote_urls
from router.results.answers import Answer
from router.results.cache import Cache
from router.results.embeddings import Embeddings, inputs_of
from router.results.forms.manner import Manner
from router.results.inquiry import Inquiry
from router.results.keys import is_sampled
from router.routes import EMBEDDINGS_PATH, Route


async def answer(cache: Cache, inquiry: Inquiry, body: dict[str, Any]) -> bool:
    """False if the request is to be relayed as if there were no cache."""
    route, policy = inquiry.route, cache.policy
    if any(map(policy.rules.found_in, inquiry.tags)):
        raise Refusal(400, "A cache tag holds sensitive data, and tags are stored. Send its hash.")
    manner, sampled = _manner(route, body), is_sampled(route, body)
    if manner is None:
        reason = "form"
    elif sampled and not policy.ttl(sampled=True):
        reason = "sampled"
    elif policy.snapshot.media_domains and _has_remote_media(body):
        reason = "remote-media"
    else:
        trusted = await cache.can_be_trusted(inquiry)
        is_vectors = route.path == EMBEDDINGS_PATH
        cache.ledger.tenants[inquiry.tenant].bypassed += not trusted
        if trusted and is_vectors and (inputs := inputs_of(body)):
            await Embeddings(cache, inquiry, body, inputs).give()
        elif trusted or (cache.policy.rules.masks and not is_vectors):
            await Answer(cache, inquiry, body, manner, sampled=sampled).give(cached=trusted)
        else:
            return False
        return True
    inquiry.mark_forwarded("bypass", more=f"; detail={reason}")
    cache.ledger.tenants[inquiry.tenant].bypassed += 1
    return False


def _manner(route: Route, body: dict[str, Any]) -> Manner | None:
    """None for a route or a form of reply that is not cached."""
    if route.pools:
        return Manner() if body.get("encoding_format") in (None, "float", "base64") else None
    return Manner.of(body) if route.form in ("chat", "completion", "messages") else None


def _has_remote_media(body: dict[str, Any]) -> bool:
    return any(True for part in content_parts(body) for _ in remote_urls(part))
