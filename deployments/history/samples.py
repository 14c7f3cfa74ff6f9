"""Puts the reports of pods and routers in one form."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import asdict

from deployments.history import counts
from deployments.history.counts import Counts
from inference.client import Counters
from router.insight.config import TrafficReport
from router.results.config import Report


@dataclass(frozen=True)
class Levels:
    """How things stand now. Requests wait in a router or a pod, and tiers hold tokens."""

    running: int = 0
    waiting: int = 0
    device_held: int = 0
    device_capacity: int = 0
    host_held: int = 0
    host_capacity: int = 0

    @property
    def device_fill(self) -> float | None:
        return counts.share(self.device_held, self.device_capacity)

    @property
    def host_fill(self) -> float | None:
        return counts.share(self.host_held, self.host_capacity)


@dataclass(frozen=True)
class Sample:
    incarnation: str
    counts: Mapping[str, Counts]  # by tenant, and under "" what is no tenant's
    levels: Levels = Levels()
    adjustments: Mapping[int, str] = field(default_factory=dict)


def of_engine(read: Counters) -> Sample:
    device, host = read.device_tier, read.host_tier
    whole = Counts(
        tokens=counts.Tokens(read.device, read.host, read.peer, read.computed),
        movement=counts.Movement(
            device.evicted, host.evicted, read.received_bytes, read.sent_bytes, read.failed_pulls
        ),
        queued_seconds=read.queued_seconds,
        between_tokens=counts.BetweenTokenTimes(read.between_tokens, read.between_tokens_seconds),
    )
    tiers = (device.held, device.capacity, host.held, host.capacity)
    return Sample(read.incarnation, {"": whole}, Levels(read.running, read.waiting, *tiers))


def of_traffic(report: TrafficReport) -> Sample:
    whole = Counts(
        saved_seconds=report.saved_seconds,
        held_seconds=report.held_seconds,
        first_token_hit=counts.FirstTokenTimes(**asdict(report.first_token_hit)),
        first_token_miss=counts.FirstTokenTimes(**asdict(report.first_token_miss)),
        causes=counts.Causes(**asdict(report.causes)),
        tokens_by_capacity=report.tokens_by_capacity,
    )
    names = counts.Traffic.__struct_fields__
    tenants = {
        each.tenant: Counts(traffic=counts.Traffic(*(getattr(each, name) for name in names)))
        for each in report.tenants
    }
    return Sample(report.incarnation, tenants | {"": whole}, Levels(waiting=report.held_requests))


def of_results(report: Report) -> Sample:
    times = {
        tier: counts.LookupTimes(tuple(histogram.counts), histogram.seconds)
        for tier, histogram in report.lookups.items()
    }
    none = counts.LookupTimes()
    whole = Counts(
        memory_lookups=times.get("memory", none),
        redis_lookups=times.get("redis", none),
        disk_lookups=times.get("disk", none),
    )
    tenants = {
        tenant: Counts(lookups=counts.Lookups(**asdict(lookups)))
        for tenant, lookups in report.tenants.items()
    }
    adjustments = {each.number: each.message for each in report.adjustments}
    return Sample(report.incarnation, tenants | {"": whole}, adjustments=adjustments)
