"""The program that installs a service's engine and downloads its model, reporting to a file.

It runs under supervisor and not in a task, so that it outlives a worker and can be stopped.
"""

import sys
from pathlib import Path

import msgspec

from deployments.disk import write_private
from deployments.errors import SetupError
from deployments.runtimes.fetching import fetch
from deployments.runtimes.local.tools import engine_python
from deployments.runtimes.retries import with_retries
from deployments.weights.facts import ModelFacts
from inference.config.pod import Device

ORDER_FILE, STATE_FILE = "order.json", "state.json"


class Order(msgspec.Struct, frozen=True):
    model: str  # ModelFacts as JSON
    device: Device
    cache: str
    chosen_python: str | None
    workspace: int  # whose hub token comes on standard input
    generation: int  # each action tries again, and notices a newer engine or a deleted model


class State(msgspec.Struct, frozen=True):
    step: str = "Checking the engine and the model"
    progress: float | None = None
    error: str | None = None
    python: str | None = None
    model_path: str | None = None


def state_in(folder: Path) -> State:
    try:
        return msgspec.json.decode((folder / STATE_FILE).read_bytes(), type=State)
    except FileNotFoundError:
        return State()


def prepare(folder: Path, hub_token: str | None) -> None:
    if state_in(folder).python:  # by a run that outlived its supervisord. Pods may be starting.
        return
    order = msgspec.json.decode((folder / ORDER_FILE).read_bytes(), type=Order)
    model = ModelFacts.model_validate_json(order.model)

    def record(state: State) -> None:
        write_private(folder / STATE_FILE, msgspec.json.encode(state))

    def report(step: str, progress: float | None = None) -> None:
        record(State(step, progress))

    def attempt() -> State:
        chosen = Path(order.chosen_python) if order.chosen_python else None
        python = engine_python(Path(order.cache), chosen, order.device, report)
        model_path = model.id if model.is_folder else str(fetch(model, report, hub_token))
        return State(python=str(python), model_path=model_path)

    try:
        record(with_retries(attempt, report))
    except (SetupError, OSError) as error:
        record(State(error=str(error)))


if __name__ == "__main__":
    prepare(Path.cwd(), sys.stdin.read() or None)
