"""Who may call, and how often: security group, keys, and the salt that keeps tenants apart."""

import functools
import hmac
import math
import time
from collections.abc import Iterable

import msgspec

from router.config import Snapshot, TenantKey, key_digest
from router.errors import Refusal
from router.http.exchange import Exchange
from router.proxies import Ranges, caller_of

_REMEMBERED_BYTES = 256  # of X-Forwarded-For, which a caller can make as long as a head


class Allowance:
    """A token bucket that holds one minute's requests."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._left = float(per_minute)
        self._counted_at = -math.inf

    def spend(self, now: float) -> None:
        limit = self._per_minute
        self._left = min(limit, self._left + (now - self._counted_at) * limit / 60)
        self._counted_at = now
        if self._left < 1:
            seconds = math.ceil((1 - self._left) * 60 / limit)
            message = f"This key's limit of requests a minute is {limit}. Try again in {seconds} s."
            raise Refusal(429, message, seconds)
        self._left -= 1


class Access:
    def __init__(self, snapshot: Snapshot, previous: Access | None = None) -> None:
        self._keys = {key.digest: key for key in snapshot.keys}
        spent = previous._allowances if previous else {}  # or each push would refill them
        self._allowances: dict[TenantKey, Allowance] = {
            key: spent.get(key) or Allowance(key.requests_per_minute)
            for key in snapshot.keys
            if key.requests_per_minute
        }
        self._accepted: dict[bytes, TenantKey] = {}  # spares hashing a key on each request
        # Not a method, or each former Access would stay until garbage is collected.
        group, proxies = Ranges(snapshot.allowed_sources), Ranges(snapshot.trusted_proxies)
        self._objection = functools.partial(_objection, group, proxies)
        self._known_objection = functools.lru_cache(maxsize=4096)(self._objection)

    def tenant(self, exchange: Exchange) -> str:
        forwarded_for = exchange.headers.get(b"x-forwarded-for", b"")
        judge = self._known_objection if len(forwarded_for) < _REMEMBERED_BYTES else self._objection
        if objection := judge(exchange.source, forwarded_for):
            raise Refusal(403, objection)
        for given in presented_keys(exchange):
            key = self._accepted.get(given) or self._keys.get(key_digest(given.decode("latin-1")))
            if key and (key.expires_at is None or time.time() < key.expires_at):
                self._accepted[given] = key
                exchange.tenant = key.tenant
                if key.requests_per_minute:
                    self._allowances[key].spend(time.monotonic())
                return key.tenant
        raise Refusal(401, "The key is missing, wrong or expired. Send Authorization: Bearer KEY.")


def _objection(group: Ranges, proxies: Ranges, peer: str, forwarded_for: bytes) -> str | None:
    if not (caller := caller_of(peer, forwarded_for.decode("latin-1"), proxies)):
        return "The proxy's X-Forwarded-For does not give the caller's address."
    if caller not in group:
        return f"The service's security group does not admit {caller}."
    return None


def presented_keys(exchange: Exchange) -> Iterable[bytes]:
    """Some clients fill both headers, one of them with a placeholder."""
    authorization = exchange.headers.get(b"authorization", b"")
    if authorization[:7].lower() == b"bearer ":
        authorization = authorization[7:].strip()
    return filter(None, (authorization, exchange.headers.get(b"x-api-key")))


def cache_salt(secret: str, tenant: str, client_salt: object) -> str:
    if client_salt is None:
        return _usual_salt(secret, tenant, None)
    if not isinstance(client_salt, str):
        raise Refusal(400, "cache_salt must be a string.")
    return _salt(secret, tenant, client_salt)


def _salt(secret: str, tenant: str, client_salt: str | None) -> str:
    # As JSON, no other pair of tenant and salt spells the same bytes.
    return hmac.digest(secret.encode(), msgspec.json.encode((tenant, client_salt)), "sha256").hex()


_usual_salt = functools.cache(_salt)
