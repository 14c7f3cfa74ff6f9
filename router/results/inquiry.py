"""One request as the cache sees it: what its headers ask for, and what its reply's headers say."""

import functools
import hashlib
import math
import re

from router.errors import Refusal
from router.http.exchange import Exchange
from router.results.config import TAG
from router.results.entry import Entry
from router.routes import Route

MOST_TAGS = 16

_TAG = re.compile(TAG, re.ASCII)


class Inquiry:
    """Raises Refusal if its headers cannot be followed."""

    max_age = math.inf
    may_store = True
    tags: tuple[str, ...] = ()

    def __init__(self, exchange: Exchange, route: Route, tenant: str, raw: bytes) -> None:
        self.exchange, self.route, self.tenant, self.size = exchange, route, tenant, len(raw)
        # A quicker hash would let one of a tenant's users craft a body that passes for another's.
        self.spelling = tenant, route.path, hashlib.sha256(raw).digest()
        if control := exchange.headers.get(b"cache-control"):
            self.max_age, self.may_store = _directives(control)
        if tags := exchange.headers.get(b"x-keepwarm-cache-tags"):
            self.tags = _tags(tags)

    @property
    def wants_new(self) -> bool:
        return self.max_age <= 0

    def mark_hit(self, age: float, life_left: float, key: bytes | None, detail: str) -> None:
        self.exchange.more_headers = (
            f"cache-status: keepwarm; hit; ttl={int(life_left)}{_named(key)}; detail={detail}\r\n"
            f"age: {max(0, int(age))}\r\n"
        )

    def mark_forwarded(self, why: str, key: bytes | None = None, more: str = "") -> None:
        """`why` and `more` are in the words of RFC 9211."""
        self.exchange.more_headers = f"cache-status: keepwarm; fwd={why}{_named(key)}{more}\r\n"

    def mark_collapsed(self) -> None:
        self._add_to_mark("collapsed")

    def mark_stored(self) -> None:
        self._add_to_mark("stored")

    def accepts_age(self, entry: Entry, now: float) -> bool:
        return self.max_age > 0 and now - entry.stored_at <= self.max_age

    def _add_to_mark(self, parameter: str) -> None:
        self.exchange.more_headers = f"{self.exchange.more_headers.rstrip()}; {parameter}\r\n"


def _named(key: bytes | None) -> str:
    return f'; key="{key.hex()}"' if key else ""


@functools.lru_cache(maxsize=64)
def _directives(header: bytes) -> tuple[float, bool]:
    max_age, may_store = math.inf, True
    for directive in header.lower().split(b","):
        name, _, value = (each.strip(b' \t"') for each in directive.partition(b"="))
        if name == b"no-cache":
            max_age = 0
        elif name == b"no-store":
            may_store = False
        elif name == b"max-age":
            if not value.isdigit():
                raise Refusal(400, "Cache-Control's max-age takes whole seconds: max-age=60.")
            max_age = min(max_age, float(value))
    return max_age, may_store


@functools.lru_cache(maxsize=64)
def _tags(header: bytes) -> tuple[str, ...]:
    tags = tuple(dict.fromkeys(header.decode("latin-1").replace(",", " ").split()))
    if len(tags) > MOST_TAGS or not all(map(_TAG.fullmatch, tags)):
        raise Refusal(
            400,
            f"X-Keepwarm-Cache-Tags takes up to {MOST_TAGS} tags with commas between them, each of "
            "up to 64 ASCII letters, digits and _ . : @ / -",
        )
    return tags
