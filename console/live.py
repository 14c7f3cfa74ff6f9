"""Keeps open pages up to date without rendering what has not changed.

A page carries a version, a digest of the few facts that it depends on. Its polls send that back
(see parts/poll.html), and get 204 for as long as it holds.
"""

import hashlib
import re
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

HEADER = "X-Keepwarm-Version"


def answer(
    request: HttpRequest,
    render: Callable[[], HttpResponse],
    facts: object = None,
    max_age: float | None = None,
) -> HttpResponse:
    """Renders unless the caller has seen these `facts`, less than `max_age` seconds ago."""
    held = request.headers.get(HEADER, "")
    if (present := version(held, facts, max_age)) == held:
        return HttpResponse(status=204)
    request.META["PAGE_VERSION"] = present
    response = render()
    response[HEADER] = present
    return response


def version(held: str, facts: object, max_age: float | None = None) -> str:
    """`held` itself while it is still good."""
    digest, now = hashlib.blake2b(repr(facts).encode(), digest_size=8).hexdigest(), int(time.time())
    seen = re.fullmatch(digest + r"-(\d{1,12})", held)
    is_good = seen and (max_age is None or now - int(seen[1]) < max_age)
    return held if is_good else f"{digest}-{now}"
