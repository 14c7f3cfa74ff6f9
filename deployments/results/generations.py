"""Generations and invalidations. Change them only under the lock on the service's row."""

import time
from datetime import datetime, timedelta

from django.db.models import Max
from django.utils import timezone

from deployments.models import ResultGeneration, Service
from deployments.results.selection import Selection
from router.results.config import Invalidation

MOST_INVALIDATIONS = 10_000


def current(service: Service) -> ResultGeneration:
    stored = ResultGeneration.objects.filter(service=service).first()
    return stored or ResultGeneration(service=service)


def invalidations(service: Service) -> tuple[Invalidation, ...]:
    rows = service.invalidations.order_by("generation")
    return tuple(
        Invalidation(generation=number, tenant=tenant or None, key=key or None, tag=tag or None)
        for number, tenant, key, tag in rows.values_list("generation", "tenant", "key", "tag")
    )


def begin(service: Service) -> ResultGeneration:
    """Ends no entry, but shows a replica that has missed a change that it is behind."""
    generation = current(service)
    # From the clock, so that generations still rise after a database is restored.
    generation.number = max(generation.number + 1, time.time_ns() // 10**6)
    generation.save()
    return generation


def advance(service: Service, selection: Selection) -> int:
    """Begins a generation that has none of the selected entries."""
    generation = begin(service)
    if selection.is_everything:
        _raise_floor(generation, generation.number)
    else:
        service.invalidations.filter(**dict(selection)).delete()  # the new one covers it
        service.invalidations.create(generation=generation.number, **dict(selection))
    prune(service)
    return generation.number


def has_expired_invalidations(service: Service) -> bool:
    return service.invalidations.filter(at__lt=_expired_before(service)).exists()


def prune(service: Service) -> None:
    """Lets the floor stand in for old invalidations. It ends all that they did, and maybe more."""
    rows = service.invalidations
    expired = rows.filter(at__lt=_expired_before(service))
    latest_first = rows.order_by("-generation").values_list("generation", flat=True)
    surplus = latest_first[MOST_INVALIDATIONS : MOST_INVALIDATIONS + 1]
    if floor := max([expired.aggregate(last=Max("generation", default=0))["last"], *surplus]):
        _raise_floor(current(service), floor)


def _expired_before(service: Service) -> datetime:
    return timezone.now() - timedelta(seconds=service.spec.result_cache.ttl)


def _raise_floor(generation: ResultGeneration, floor: int) -> None:
    generation.floor = floor
    generation.save()
    generation.service.invalidations.filter(generation__lte=floor).delete()
