"""What a workspace may use, as one of its services sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from deployments.units import show_size

Use = Mapping[str, int]  # by the keys of TITLES

TITLES = {"services": "Services", "pods": "Inference pods", "memory": "RAM", "gpus": "GPUs"}


@dataclass(frozen=True)
class QuotaLine:
    resource: str
    used: int
    limit: int | None

    @property
    def title(self) -> str:
        return TITLES[self.resource]

    @property
    def is_over(self) -> bool:
        return self.limit is not None and self.used > self.limit

    @property
    def shown_use(self) -> str:
        return _shown(self.resource, self.used)

    @property
    def shown_limit(self) -> str:
        return "" if self.limit is None else f" of {_shown(self.resource, self.limit)}"

    def __str__(self) -> str:
        return self.shown_use + self.shown_limit


@dataclass(frozen=True)
class Quota:
    workspace: str = ""
    limits: Use = field(default_factory=dict)  # what is left out has none
    others: Use = field(default_factory=dict)
    own: Use = field(default_factory=dict)

    def left(self, resource: str) -> int:
        """A service may keep what it has, even under a quota that has since been lowered."""
        return max(self.limits[resource] - self.others[resource], self.own.get(resource, 0))

    def lines(self, wanted: Use) -> list[QuotaLine]:
        return [
            QuotaLine(resource, self.others[resource] + wanted[resource], limit)
            for resource, limit in self.limits.items()
        ]

    def excess(self, wanted: Use) -> str | None:
        for resource, limit in self.limits.items():
            if wanted.get(resource, 0) > self.left(resource):
                total = _shown(resource, self.others[resource] + wanted[resource])
                return (
                    f"{TITLES[resource]} in workspace {self.workspace} would come to {total}, "
                    f"and its quota is {_shown(resource, limit)}."
                )
        return None


def _shown(resource: str, amount: int) -> str:
    return show_size(amount) if resource == "memory" else f"{amount:,}"
