"""Downloads a pod's model, and tells of it in the words that become the service's reason."""

from collections.abc import Callable
from pathlib import Path

from deployments.units import show_size
from deployments.weights.facts import ModelFacts

Report = Callable[[str, float | None], None]  # a step, and how much of it is done


def fetch(model: ModelFacts, report: Report, token: str | None = None) -> Path:
    # Imported late: the console reads a preparation's files without needing the hub client.
    from deployments.weights.hub import download

    def downloading(done: int, total: int) -> None:
        report(f"Downloading {model.id}: {show_size(done)} of {show_size(total)}", done / total)

    report(f"Fetching {model.id}", None)
    return download(model, downloading, token)
