"""The result cache's part of a snapshot."""

from deployments import configs
from deployments.models import Service
from deployments.results import generations
from router.results.config import ResultCacheSettings, Sensitive, TierSettings


def settings_of(service: Service) -> ResultCacheSettings | None:
    spec = service.spec.result_cache
    if not spec.enabled:
        return None
    generation = generations.current(service)
    return ResultCacheSettings(
        answers=configs.answers(service),
        generation=generation.number,
        floor=generation.floor,
        invalidations=generations.invalidations(service),
        strong=spec.consistency == "strong",
        match=spec.match,
        similarity=spec.similarity,
        embedder_url=configs.embedder_url(service),
        embedder_id=configs.embedder_id(service),
        image_distance=spec.image_distance if spec.images == "perceptual" else None,
        ttl_seconds=spec.ttl,
        sampled_ttl_seconds=spec.sampled_ttl or 0,
        max_entry_bytes=spec.max_entry,
        tiers=TierSettings(
            memory_bytes=spec.memory,
            max_memory_bytes=spec.memory or spec.max_memory,
            redis_urls=configs.result_redis_urls(service),
            redis_timeout_ms=spec.redis_timeout_ms,
            disk_bytes=spec.disk,
        ),
        sensitive=Sensitive(
            action=spec.sensitive_action,
            kinds=spec.sensitive_kinds,
            patterns=spec.sensitive_patterns,
            fields=spec.sensitive_fields,
        ),
    )
