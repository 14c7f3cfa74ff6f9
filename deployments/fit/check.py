"""Sizes a spec's pods, and says whether they and all beside them fit."""

from collections.abc import Iterator
from dataclasses import dataclass

from deployments.fit.nearest import with_nearest
from deployments.fit.problems import Problem, mismatch, shortage
from deployments.fit.quota import QuotaLine
from deployments.fit.resources import Amount, Room
from deployments.fit.sizing import Sizing, as_served, parts_beside_pods, quota_use, size_pod
from deployments.spec import ServiceSpec
from deployments.weights.facts import ModelFacts


@dataclass(frozen=True)
class Fit:
    spec: ServiceSpec
    model: ModelFacts
    room: Room
    sizing: Sizing
    problem: Problem | None
    embedder: ModelFacts | None = None

    @property
    def parts_beside_pods(self) -> dict[str, int]:
        return parts_beside_pods(as_served(self.spec, self.model), self.embedder)

    @property
    def beside_pods(self) -> Amount:
        return Amount(memory=sum(self.parts_beside_pods.values()))

    @property
    def reserved(self) -> Amount:
        return self.sizing.pod * self.spec.replicas + self.beside_pods

    @property
    def quota_lines(self) -> list[QuotaLine]:
        """The workspace's use with this service, wherever there is a limit."""
        return self.room.quota.lines(quota_use(self.spec, self.reserved))

    @property
    def notices(self) -> Iterator[str]:
        if self.room.capacity.trouble and not self.room.obstacle:
            yield f"{self.room.capacity.trouble} This is judged by what it had before."
        cores = self.room.taken.cores + self.sizing.cores * self.spec.replicas
        if self.sizing.cores and cores > len(self.room.capacity.cores) > 0:
            yield (
                f"Pods in this resource group would ask for {cores} cores and it has "
                f"{len(self.room.capacity.cores)}, so they will share cores and run slower."
            )
        if 0 < self.sizing.context_tokens < self.sizing.device_tokens:
            yield (
                "The context cache is smaller than the device cache, so it adds "
                "sharing between pods but few hits of its own."
            )

    @property
    def has_room_to_roll(self) -> bool:
        return self.room.after(self.reserved).holds(self.sizing.pod, self.spec.replicas) > 0


def check_fit(
    spec: ServiceSpec,
    model: ModelFacts,
    room: Room,
    kept: Sizing | None = None,
    embedder: ModelFacts | None = None,
    may_resize: bool = True,
) -> Fit:
    """`kept` is the sizing of running pods. If they `may_resize`, it stays only while it fits."""
    served = as_served(spec, model)
    if kept and not mismatch(served, model, room, kept):
        if not (cause := shortage(served, room, kept, embedder)):
            return Fit(spec, model, room, kept, None, embedder)
        if not may_resize:
            advice = (
                "Make the result cache smaller, or first the pods' caches, which restarts them."
            )
            refusal = Problem("result_cache.enabled", f"{cause} {advice}")
            return Fit(spec, model, room, kept, refusal, embedder)
    sizing = size_pod(served, model, room, embedder)
    problem = mismatch(served, model, room, sizing)
    if cause := room.quota.excess({"services": 1}):
        problem = Problem("name", f"{cause} Delete a service, or ask for a larger quota.")
    if not problem and (cause := shortage(served, room, sizing, embedder)):
        problem = with_nearest(served, model, room, sizing, embedder, cause)
    return Fit(spec, model, room, sizing, problem, embedder)
