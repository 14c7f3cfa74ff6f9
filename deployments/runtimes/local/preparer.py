"""Starts a service's preparations, and reads how far they are."""

import sys

import msgspec
from django.conf import settings

from deployments import hub_tokens
from deployments.disk import write_private
from deployments.models import Role, Service
from deployments.runtimes.interface import Preparation
from deployments.runtimes.local import preparation
from deployments.runtimes.local.program import Launch, Program
from deployments.runtimes.local.sealed import seal
from deployments.runtimes.local.supervisor import Supervisor

# No pod has one of these names, since those hold a hyphen.
PREPARATIONS = {Role.INFERENCE: "preparation", Role.EMBEDDER: "embedder"}
_MOST_RUNS = 3


def order_for(service: Service, role: Role) -> preparation.Order | None:
    model = service.model if role == Role.INFERENCE else service.embedder
    if not model:
        return None
    device = service.sizing.device if role == Role.INFERENCE else "cpu"
    # An engine that someone built is for the pods' device, and may not run on another.
    chosen = settings.KEEPWARM_ENGINE_PYTHON if device == service.sizing.device else None
    return preparation.Order(
        model=model.model_dump_json(),
        device=device,
        cache=str(settings.KEEPWARM_CACHE),
        chosen_python=str(chosen) if chosen else None,
        workspace=service.workspace_id,
        generation=service.generation,
    )


def advance(supervisor: Supervisor, program: Program, order: preparation.Order) -> Preparation:
    order_file, encoded = program.folder / preparation.ORDER_FILE, msgspec.json.encode(order)
    is_ordered = order_file.exists() and order_file.read_bytes() == encoded
    state = preparation.state_in(program.folder)
    # A worker that is killed while it starts the program can leave its file and no process.
    if (
        is_ordered
        and program.supervisor_file.exists()
        and (state.python or program in supervisor.running())
    ):
        if not state.python and program.last_run().number > _MOST_RUNS:
            return Preparation(error=f"Preparing keeps failing; see {program.log_path}.")
        return Preparation(state.step, state.progress, state.error, bool(state.python))
    if supervisor.stop(program):
        (program.folder / preparation.STATE_FILE).unlink(missing_ok=True)
        write_private(order_file, encoded)
        command = [sys.executable, "-m", preparation.__name__]
        # Not in the order, or a new token would have every running service prepared again.
        token = seal(settings.HOME, (hub_tokens.token_of(order.workspace) or "").encode())
        launch = Launch(command, inherits_environment=True, runs_once=True, sealed_input=token)
        supervisor.start(program, launch)
    return Preparation(preparation.State().step)
