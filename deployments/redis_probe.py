"""Whether a Redis answers now."""

import contextlib

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry


def redis_answers(url: str, seconds: float) -> bool:
    """Asks once, since the client's own retries would hide a silence."""
    client = redis.Redis.from_url(url, socket_timeout=seconds, retry=Retry(NoBackoff(), 0))
    with contextlib.suppress(redis.RedisError), client:
        return bool(client.ping())
    return False
